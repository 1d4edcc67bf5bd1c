// ResNet-18 under the names that timm and torchvision give its weights, so that `load_pytorch` needs no renaming.
#pragma once

#include <string>

#include <tenon/tenon.hpp>

namespace resnet18 {

using namespace tenon;

// clang-format off
template <int Filters, int Stride = 1>
auto block(const std::string& name) {
  return layer(name, [](auto x) {
    auto body = x | conv2d<Filters, 3, stride<Stride>, no_bias>("conv1") | batch_norm("bn1") | relu()
                  | conv2d<Filters, 3, no_bias>("conv2") | batch_norm("bn2");
    if constexpr (Stride == 1) {
      return relu(body + x);
    } else {
      return relu(body + (x | conv2d<Filters, 1, stride<Stride>, no_bias>("downsample/0") | batch_norm("downsample/1")));
    }
  });
}

/// [batch, 224, 224, 3] -> [batch, 14, 14, 256]
auto early_stages(auto image) {
  return image | conv2d<64, 7, stride<2>, no_bias>("conv1") | batch_norm("bn1") | relu()
               | max_pool<3, stride<2>, padding<1>>()
               | block<64>("layer1/0") | block<64>("layer1/1")
               | block<128, 2>("layer2/0") | block<128>("layer2/1")
               | block<256, 2>("layer3/0") | block<256>("layer3/1");
}
// clang-format on

/// [batch, 14, 14, 256] -> [batch, 512]
auto last_stage(auto x) {
  return x | block<512, 2>("layer4/0") | block<512>("layer4/1") | global_avg_pool();
}

/// The logits of ImageNet's classes.
auto classifier(auto image) {
  return last_stage(early_stages(image)) | dense<1000>("fc");
}

}  // namespace resnet18
