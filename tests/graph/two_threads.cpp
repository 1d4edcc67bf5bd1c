// Two threads build, train and run their own graphs at once, and each runs its own copy of a shared function.
// It is built with ThreadSanitizer, which fails the program on any race.
#include <cstdio>
#include <thread>

#include <tenon/tenon.hpp>

using namespace tenon;

namespace {

/// The loss after fitting y = slope * x in the current default graph.
float fit(float slope, const Array<float, batch, 1>& data) {
  const Scope scope("net");
  const auto defaults = arg_scope({.initializer = "normal"});
  const auto x = input<float, batch, 1>("x");
  const auto loss = mean_squared_error(x | dense<1>("fc"), x * slope);
  auto step = compile(inputs(x), outputs(), minimize(loss, SGD{0.25}));
  for (int i = 0; i < 100; ++i) step(data * 1);
  return eval(loss, feed(x, data)).item();
}

}  // namespace

int main() try {
  const Array<float, batch, 1> data = Array<float, 2, 1>{{1}, {-1}};
  const auto x = input<float, batch, 1>("x");
  const auto shared = compile(inputs(x), outputs(x | dense<1>("fc", {.initializer = constant(2)})));
  const auto work = [&](float slope) {
    auto own = shared;
    return fit(slope, data) < 1e-6 && own(data)(1, 0) == -2;
  };

  bool in_own_graph = false;
  bool in_fallback_graph = false;
  std::thread first([&] {
    Graph graph;
    const auto guard = graph.as_default_graph();
    in_own_graph = work(3);
  });
  std::thread second([&] { in_fallback_graph = work(-5); });
  first.join();
  second.join();
  return in_own_graph && in_fallback_graph ? 0 : 1;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
