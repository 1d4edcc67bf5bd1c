// Trains a small CNN on Fashion-MNIST. Ctrl-C saves and stops, and the same command then goes on.
// Usage: quickstart DATA_FOLDER RUN_FOLDER
#include <cstdio>

#include <tenon/fit.hpp>

#include "fashion_mnist.hpp"

using namespace tenon;

int main(int argc, char** argv) try {
  if (argc != 3) throw Error("usage: quickstart DATA_FOLDER RUN_FOLDER");
  const std::filesystem::path run = argv[2];
  const auto training = fashion_mnist::examples(argv[1], "train").shuffle(1).batch(64);
  const auto test = fashion_mnist::examples(argv[1], "t10k").batch(256);

  auto image = input<std::uint8_t, batch, 28, 28>("image");
  auto label = target<int, batch>("label");
  Tensor logits = fashion_mnist::cnn(image);
  std::fputs(summary(logits).text().c_str(), stdout);

  constexpr Index epochs = 3;
  auto loss = softmax_cross_entropy(logits, label);
  const Metrics metrics{{"loss", loss}, {"accuracy", accuracy(logits, label)}};
  const Adam adam{.learning_rate = cosine_decay(2e-3, epochs * training.size())};
  const History history =
      fit(inputs(image, label), metrics, minimize(loss, adam), training, test,
          {.epochs = epochs, .folder = run, .if_exists = IfExists::resume, .stop_on_interrupt = true, .log = stdout});
  if (history.ending == Ending::interrupted) return 130;

  save(run / "model.safetensors");
  std::printf("test accuracy %.1f%%\n", 100 * history.epochs.back().validation["accuracy"]);
  std::printf("model.safetensors and the events for TensorBoard are in %s\n", run.c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "quickstart: %s\n", error.what());
  return 1;
}
