#include "../models.hpp"
#include "train_on_noise.hpp"

namespace models {

// clang-format off
template <int Width, int Stride = 1, bool Projects = Stride != 1>
auto bottleneck(int index) {
  return layer("blocks/" + std::to_string(index), [](auto x) {
    auto body = x | conv_bn<Width, 1, 1>("a") | relu() | conv_bn<Width, 3, Stride>("b") | relu()
                  | conv_bn<4 * Width, 1, 1>("c");
    if constexpr (Projects) {
      return relu(body + (x | conv_bn<4 * Width, 1, Stride>("skip")));
    } else {
      return relu(body + x);
    }
  });
}

auto resnet50(auto image) {
  return image | conv_bn<64, 7, 2>("stem/0") | relu() | max_pool<3, stride<2>, padding<1>>()
               | bottleneck<64, 1, true>(0) | bottleneck<64>(1) | bottleneck<64>(2)
               | bottleneck<128, 2>(3) | bottleneck<128>(4) | bottleneck<128>(5) | bottleneck<128>(6)
               | bottleneck<256, 2>(7) | bottleneck<256>(8) | bottleneck<256>(9)
               | bottleneck<256>(10) | bottleneck<256>(11) | bottleneck<256>(12)
               | bottleneck<512, 2>(13) | bottleneck<512>(14) | bottleneck<512>(15)
               | global_avg_pool() | dense<1000>("fc");
}
// clang-format on

}  // namespace models

int main() {
  return train_on_noise<224, 3>([](auto image) { return models::resnet50(image); });
}
