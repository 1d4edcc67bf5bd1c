// What `fit` costs over a bare loop of `run` on the same batches.
//
// The two take short turns, so that a change in the machine's speed reaches both.
#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <vector>

#include <tenon/fit.hpp>

#include "harness.hpp"
#include "models.hpp"

namespace {

using namespace tenon;
using detail::seconds_now;

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// `fit` has its guard and an accuracy, and writes curves, histograms and checkpoints. An epoch has 60,000 examples.
template <auto... D>
void compare(const char* name, auto model, Index batch_size, Index turn, Index epochs) {
  constexpr Index count = 60'000;
  Graph graph;
  const auto guard = graph.as_default_graph();
  const auto x = input<float, batch, D...>("x");
  const auto label = target<int, batch>("label");
  const Tensor logits = model(x);
  const Tensor loss = softmax_cross_entropy(logits, label);
  const Update update = minimize(loss, Adam{.learning_rate = 1e-5});
  const auto data =
      dataset(harness::random_like(x, count), harness::random_like(label, count)).shuffle(1).batch(batch_size);

  auto step = compile(inputs(x, label), outputs(loss), update);
  auto next = data.begin();
  const auto bare_step = [&] {
    Array<float> result;
    step.run(std::get<0>(*next), std::get<1>(*next), result);
    if (++next == data.end()) next = data.begin();
    return seconds_now();
  };

  // A turn is timed from the end of its first step, which refills the caches.
  std::vector<double> bare;
  std::vector<double> ratios;
  double between_epochs = 0;
  double started = 0;
  double last_seen = 0;
  const auto on_step = [&](FitStatus& status) {
    const double now = seconds_now();
    if (status.position.epoch > 0 && status.position.batch == 1) between_epochs += now - last_seen;
    if (status.position.batch % (turn + 1) == 1) started = now;
    if (status.position.batch % (turn + 1) == 0) {
      const double bare_started = bare_step();
      for (Index i = 0; i < turn; ++i) bare_step();
      bare.push_back(seconds_now() - bare_started);
      ratios.push_back((now - started) / bare.back());
    }
    last_seen = seconds_now();
  };
  const auto folder = std::filesystem::temp_directory_path() / detail::join({"tenon-fit-overhead-", ::getpid()});
  fit(inputs(x, label), {{"loss", loss}, {"accuracy", accuracy(logits, label)}}, update, data,
      {.epochs = epochs, .folder = folder, .log = nullptr, .on_step = on_step});
  std::filesystem::remove_all(folder);
  const double step_seconds = median(bare) / static_cast<double>(turn);
  const double in_steps = 100 * (median(ratios) - 1);
  const double saving = between_epochs / static_cast<double>(epochs - 1) - step_seconds;
  const double in_all = in_steps + 100 * saving / (step_seconds * static_cast<double>(data.size()));
  std::printf("%s: a bare step takes %.0f us, and fit %+.1f%%; with %.1f ms between epochs, %+.1f%%\n", name,
              1e6 * step_seconds, in_steps, 1e3 * saving, in_all);
}

}  // namespace

int main() try {
  compare<784>("train_mlp_b128", [](auto x) { return models::mlp(x); }, 128, 15, 10);
  compare<28, 28, 1>("train_cnn_b64", [](auto x) { return models::cnn(x); }, 64, 7, 2);
} catch (const std::exception& error) {
  std::fprintf(stderr, "fit_overhead: %s\n", error.what());
  return 1;
}
