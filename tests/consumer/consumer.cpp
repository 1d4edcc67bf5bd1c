// The README's model, as a user's own project would build it.
#include <iostream>

#include <tenon/tenon.hpp>

using namespace tenon;

int main() try {
  auto x = input<float, batch, 2>("x");
  auto label = target<int, batch>("label");
  Tensor logits = x | dense<16>("hidden") | tanh() | dense<2>("out");
  auto loss = softmax_cross_entropy(logits, label);

  auto step = compile(inputs(x, label), outputs(loss), minimize(loss, Adam{.learning_rate = 0.05}));
  auto predict = compile(inputs(x), outputs(argmax<1>(logits)));

  const Array<float, 4, 2> points{{0, 0}, {0, 1}, {1, 0}, {1, 1}};
  const Array<int, 4> labels{0, 1, 1, 0};
  for (int i = 0; i < 100; ++i) step(points, labels);
  std::cout << predict(points) << '\n';  // [0, 1, 1, 0]
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
