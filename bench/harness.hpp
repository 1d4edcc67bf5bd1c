/// Times models through the public API, with a dynamic batch that is the benchmark's argument.
/// With TENON_PROFILE set in the environment, each case also prints its profile.
#pragma once

#include <benchmark/benchmark.h>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <string>

#include <tenon/tenon.hpp>

#include "peak_memory.hpp"

namespace harness {

using namespace tenon;

/// What the libraries take before there is a model is not counted, for Tenon as for its peers.
inline const long kibibytes_at_start = peak_kibibytes();

/// Values in the shape of `like`, with this batch size: standard normal, or for integers from 0 to 9.
template <class X>
auto random_like(const X&, Index batch_size) {
  using T = dtype_of<X>;
  typename shape_of<X>::template Typed<Array, T> values(batch_size);
  Random random(1);
  for (T& value : values) value = static_cast<T>(Floating<T> ? random.normal() : 10 * random.uniform());
  return values;
}

void time_calls(benchmark::State& state, auto function, const auto&... data) {
  auto result = function(data...);
  if (std::getenv("TENON_PROFILE") && state.max_iterations == 1) std::cout << profile(function, data...);
  for ([[maybe_unused]] auto iteration : state) {
    function.run(data..., result);
    benchmark::DoNotOptimize(result.data());
  }
  state.counters["flop"] = 2 * static_cast<double>(function.multiply_adds());
  // It is a case's own only when that case is run alone.
  state.counters["peak_kib"] = static_cast<double>(peak_kibibytes() - kibibytes_at_start);
}

/// The forward pass of `model` on inputs [batch, D...].
template <class T, auto... D>
void infer(benchmark::State& state, auto model) {
  Graph graph;
  const auto guard = graph.as_default_graph();
  const auto x = input<T, batch, D...>("x");
  time_calls(state, compile(inputs(x), outputs(model(x))), random_like(x, state.range(0)));
}

void time_steps(benchmark::State& state, const auto& x, const auto& truth, const auto& loss) {
  // The rate is small, so that the weights stay ordinary however many steps are timed.
  time_calls(state, compile(inputs(x, truth), outputs(loss), minimize(loss, Adam{.learning_rate = 1e-5})),
             random_like(x, state.range(0)), random_like(truth, state.range(0)));
}

/// A whole Adam step on the cross-entropy of `model`, which has ten classes.
template <class T, auto... D>
void train_classifier(benchmark::State& state, auto model) {
  Graph graph;
  const auto guard = graph.as_default_graph();
  const auto x = input<T, batch, D...>("x");
  const auto label = target<int, batch>("label");
  time_steps(state, x, label, softmax_cross_entropy(model(x), label));
}

/// A whole Adam step on the mean squared error of `model`.
template <auto... D>
void train_regressor(benchmark::State& state, auto model) {
  Graph graph;
  const auto guard = graph.as_default_graph();
  const auto x = input<float, batch, D...>("x");
  const auto y = model(x);
  const auto truth = target<float, batch, dim_of<decltype(y), 1>>("truth");
  time_steps(state, x, truth, mean_squared_error(y, truth));
}

/// Registers `body`, timed by the clock on the wall since it may use several threads.
inline benchmark::internal::Benchmark* add(const std::string& name,
                                           const std::function<void(benchmark::State&)>& body) {
  return benchmark::RegisterBenchmark(name.c_str(), body)->UseRealTime()->Unit(benchmark::kMicrosecond);
}

inline int run_all(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  return benchmark::RunSpecifiedBenchmarks() > 0 ? 0 : 1;
}

}  // namespace harness
