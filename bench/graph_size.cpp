// Building and compiling a graph must take time in proportion to its ops. The argument counts the forward ones.
#include <malloc.h>

#include "harness.hpp"

namespace {

using namespace tenon;

void build_and_compile(benchmark::State& state, bool trains) {
  for ([[maybe_unused]] auto iteration : state) {
    {
      Graph graph;
      const auto guard = graph.as_default_graph();
      const auto x = input<float, batch, 8>("x");
      Tensor h = x;
      for (int depth = 0; std::ssize(graph) < state.range(0); ++depth) {
        h = h + (h | dense<8>("fc" + std::to_string(depth)) | tanh());
      }
      const auto loss = mean(h);
      const auto function = compile(inputs(x), outputs(loss), trains ? minimize(loss, SGD{}) : Update{});
      state.PauseTiming();
    }
    // A program builds its graph once, in memory it has not touched.
    malloc_trim(0);
    state.ResumeTiming();
  }
}

}  // namespace

BENCHMARK_CAPTURE(build_and_compile, inference, false)
    ->Arg(2'000)
    ->Arg(20'000)
    ->Arg(200'000)
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(build_and_compile, training, true)
    ->Arg(2'000)
    ->Arg(20'000)
    ->Arg(200'000)
    ->Unit(benchmark::kMillisecond);
BENCHMARK_MAIN();
