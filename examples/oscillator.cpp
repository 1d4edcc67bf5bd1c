// A physics-informed net solves u'' + 0.5 u' + 4 u = 0 with u(0) = 1 and u'(0) = 0, from the equation alone.
#include <cmath>
#include <cstdio>

#include <tenon/tenon.hpp>

using namespace tenon;

int main() try {
  const auto t = input<float, batch, 1>("t");
  const Tensor net = (t - 1.5) | dense<32>("fc0") | tanh() | dense<32>("fc1") | tanh() | dense<1>("fc2");
  const Tensor u = 1 + square(tanh(t)) * net;  // meets both initial conditions by its form

  // Each u depends on its own t alone, so the gradient of their sum is the derivative of each.
  const auto speed = gradient(u, t);
  const auto acceleration = gradient(speed, t);
  const auto loss = mean(square(acceleration + 0.5 * speed + 4 * u));
  constexpr int steps = 4000;
  auto step = compile(inputs(t), outputs(loss), minimize(loss, Adam{.learning_rate = cosine_decay(0.01, steps)}));

  Random random(1);
  Array<float, batch, 1> times(64);
  for (int i = 1; i <= steps; ++i) {
    for (float& time : times) time = static_cast<float>(3 * random.uniform());
    const float residual = step(times).item();
    if (i % 1000 == 0) std::printf("step %d  mean squared residual %.2g\n", i, residual);
  }

  for (int i = 0; i < 64; ++i) times(i, 0) = static_cast<float>(i) * 3 / 63;
  const double frequency = std::sqrt(4 - 0.0625);
  const auto exact = exp(times * -0.25) * (cos(times * frequency) + sin(times * frequency) * (0.25 / frequency));
  const float worst = max(abs(eval(u, feed(t, times)) - exact)).item();
  std::printf("largest error on [0, 3]: %.2g\n", worst);
  return worst < 0.01 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "oscillator: %s\n", error.what());
  return 1;
}
