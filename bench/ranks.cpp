// Times the suite's train_cnn case with one thread a rank, and prints the median microseconds a step for each batch.
// Usage: mpirun -n RANKS ranks GLOBAL_BATCH...
#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

#include <tenon/mpi.hpp>

#include "harness.hpp"
#include "models.hpp"

using namespace tenon;

namespace {

/// The counts are fixed, since all the ranks must take the same steps. peers/ddp.py has the same.
double median_microseconds(const auto& step) {
  constexpr int blocks = 7;
  constexpr int steps_a_block = 5;
  for (int i = 0; i < 2 * steps_a_block; ++i) step();
  std::vector<double> times;
  for (int block = 0; block < blocks; ++block) {
    const double start = MPI_Wtime();
    for (int i = 0; i < steps_a_block; ++i) step();
    times.push_back((MPI_Wtime() - start) / steps_a_block * 1e6);
  }
  std::ranges::sort(times);
  return times[blocks / 2];
}

}  // namespace

int main(int argc, char** argv) try {
  const mpi::Communicator world;
  const auto x = input<float, batch, 28, 28, 1>("x");
  const auto label = target<int, batch>("label");
  const auto loss = softmax_cross_entropy(models::cnn(x), label);
  const Update update = minimize(loss, mpi::data_parallel(Adam{.learning_rate = 1e-5}, world));
  auto step = compile(inputs(x, label), outputs(loss), update, {.threads = 1});
  for (int i = 1; i < argc; ++i) {
    const Index share = std::stol(argv[i]) / world.size();
    const auto images = harness::random_like(x, share);
    const auto labels = harness::random_like(label, share);
    const double time = median_microseconds([&] { step(images, labels); });
    if (world.rank() == 0) std::printf("%.0f\n", time);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "ranks: %s\n", error.what());
  return 1;
}
