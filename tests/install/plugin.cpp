// A shared library that trains a model in the default graph. Each copy uses the same names, at another WIDTH.
#include <tenon/tenon.hpp>

#ifndef WIDTH
#define WIDTH 50
#endif

using namespace tenon;

/// Returns the loss after a few steps, each large enough for the worker threads. Call it once on a thread.
extern "C" [[gnu::visibility("default")]] float train() {
  auto x = input<float, batch, 70>("x");
  auto loss = mean(square(x | dense<WIDTH>("hidden") | tanh() | dense<3>("out")));
  auto step = compile(inputs(x), outputs(loss), minimize(loss, Adam{}));

  Array<float, batch, 70> rows(200);
  Random random(1);
  for (float& value : rows) value = static_cast<float>(random.normal());
  for (int i = 0; i < 4; ++i) step(rows);
  return step(rows).item();
}
