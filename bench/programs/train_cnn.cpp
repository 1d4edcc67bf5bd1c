// The suite's cnn. It stands here again because the compiler spends time on the other models of models.hpp, too.
#include "train_on_noise.hpp"

using namespace tenon;

int main() {
  return train_on_noise<28, 1>([](auto image) {
    // clang-format off
    return image | conv2d<32, 3>("conv0") | relu() | max_pool<2>()
                 | conv2d<64, 3>("conv1") | relu() | max_pool<2>()
                 | flatten() | dense<128>("fc0") | relu() | dense<10>("fc1");
    // clang-format on
  });
}
