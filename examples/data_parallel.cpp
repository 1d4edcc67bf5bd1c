// Trains the quick start's CNN on Fashion-MNIST, with each batch shared among the ranks.
// The same command resumes a run, on any number of ranks.
// Usage: mpirun -n RANKS data_parallel DATA_FOLDER RUN_FOLDER
#include <cstdio>

#include <tenon/fit.hpp>
#include <tenon/mpi.hpp>

#include "fashion_mnist.hpp"

using namespace tenon;

int main(int argc, char** argv) try {
  if (argc != 3) throw Error("usage: data_parallel DATA_FOLDER RUN_FOLDER");
  const auto training = fashion_mnist::examples(argv[1], "train").shuffle(1).batch(128);
  const auto test = fashion_mnist::examples(argv[1], "t10k").batch(256);

  auto image = input<std::uint8_t, batch, 28, 28>("image");
  auto label = target<int, batch>("label");
  Tensor logits = fashion_mnist::cnn(image);
  auto loss = softmax_cross_entropy(logits, label);
  const Metrics metrics{{"loss", loss}, {"accuracy", accuracy(logits, label)}};
  constexpr Index epochs = 2;
  const Adam adam{.learning_rate = cosine_decay(3e-3, epochs * training.size())};

  mpi::Communicator world;
  const Update update = minimize(loss, mpi::data_parallel(adam, world));
  const History history = fit(inputs(image, label), metrics, update, training, test,
                              {.epochs = epochs, .folder = argv[2], .if_exists = IfExists::resume});
  if (world.rank() == 0) std::printf("test accuracy %.1f%%\n", 100 * history.epochs.back().validation["accuracy"]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "data_parallel: %s\n", error.what());
  return 1;
}
