/// The body of each training program that build_time.sh times. It needs nothing but tenon.hpp.
#pragma once

#include <cstdio>
#include <exception>

#include <tenon/tenon.hpp>

/// Trains `model` on one batch of square images, then predicts. Returns the program's exit status.
template <int Side, int Channels>
int train_on_noise(auto model) try {
  using namespace tenon;
  auto image = input<float, batch, Side, Side, Channels>("image");
  auto label = target<int, batch>("label");
  Tensor logits = model(image);
  auto loss = softmax_cross_entropy(logits, label);
  auto train = compile(inputs(image, label), outputs(loss), minimize(loss, Adam{}));
  auto predict = compile(inputs(image), outputs(argmax<1>(logits)));

  Random random(1);
  Array<float, batch, Side, Side, Channels> images(4);
  Array<int, batch> labels(4);
  for (float& pixel : images) pixel = static_cast<float>(random.uniform());
  for (int& value : labels) value = static_cast<int>(random.bits() % 10);
  for (int step = 0; step < 5; ++step) std::printf("loss %.3f\n", train(images, labels).item());
  std::printf("the first image is a %d, and is taken for a %d\n", labels(0), predict(images)(0));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
