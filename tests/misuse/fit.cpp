// Mistakes with metrics and the batches of fit. `check.sh` describes the format.
#include <tenon/tenon.hpp>
// After it, so that errors have its short trail of includes.
#include <tenon/fit.hpp>

using namespace tenon;

const Tensor<float, 3> x;
const Array<float, 4, 3> floats;
const Array<int, 4, 3> integers;

void metric_for_each_example() {
  // wrong: const Metrics metrics{{"loss", x}};
  // says: metric: must be a scalar: [3]; take its mean
  const Metrics metrics{{"loss", mean(x)}};
}

void batches_of_another_dtype() {
  // wrong: evaluate(inputs(x), mean(x), dataset(integers));
  // says: dtypes differ | int32 | float
  // frames: 2
  evaluate(inputs(x), mean(x), dataset(floats));
}

void map_with_mutable_state() {
  // wrong: dataset(floats).map([count = 0](auto) mutable { return ++count; }).batch(2);
  // says: map: the function must be callable as const | map_random
  // frames: 1
  dataset(floats).map([count = 0](auto) { return count; }).batch(2);
}

void map_that_returns_a_pointer() {
  // wrong: dataset(floats).map([](const auto& row) { return row.data(); });
  // says: map: the result holds a pointer, reference or view that would dangle
  // frames: 1
  dataset(floats).map([](const auto& row) { return *row.data(); });
}
