/// The models of the speed suite.
#pragma once

#include <string>

#include <tenon/tenon.hpp>

namespace models {

using namespace tenon;

// clang-format off
auto policy(auto x) {
  return x | dense<64>("fc0") | tanh() | dense<64>("fc1") | tanh() | dense<4>("fc2");
}

auto mlp(auto x) {
  return x | dense<256>("fc0") | relu() | dense<128>("fc1") | relu() | dense<10>("fc2");
}

auto cnn(auto image) {
  return image | conv2d<32, 3>("conv0") | relu() | max_pool<2>()
               | conv2d<64, 3>("conv1") | relu() | max_pool<2>()
               | flatten() | dense<128>("fc0") | relu() | dense<10>("fc1");
}

auto lstm_classifier(auto x) {
  return x | lstm<128>("rnn") | last_step() | dense<10>("fc");
}

/// Post-norm transformer blocks, averaged over time into ten classes.
template <int Width, int Heads>
auto encoder(auto tokens, int depth) {
  Tensor x = tokens;
  for (int i = 0; i < depth; ++i) {
    const Scope scope("blocks/" + std::to_string(i));
    x = (x + (x | self_attention<Heads>("self_attn"))) | layer_norm("norm1");
    x = (x + (x | dense<4 * Width>("linear1") | gelu() | dense<Width>("linear2"))) | layer_norm("norm2");
  }
  return mean<1>(x) | dense<10>("fc");
}

template <int Filters, int Kernel, int Stride>
auto conv_bn(const std::string& name) {
  return conv2d<Filters, Kernel, stride<Stride>, no_bias>(name + "/conv") | batch_norm(name + "/bn");
}

template <int Filters, int Stride = 1>
auto block(int index) {
  return layer("blocks/" + std::to_string(index), [](auto x) {
    auto body = x | conv_bn<Filters, 3, Stride>("a") | relu() | conv_bn<Filters, 3, 1>("b");
    if constexpr (Stride == 1) {
      return relu(body + x);
    } else {
      return relu(body + (x | conv_bn<Filters, 1, Stride>("skip")));
    }
  });
}

auto resnet18(auto image) {
  return image | conv_bn<64, 7, 2>("stem/0") | relu() | max_pool<3, stride<2>, padding<1>>()
               | block<64>(0) | block<64>(1) | block<128, 2>(2) | block<128>(3)
               | block<256, 2>(4) | block<256>(5) | block<512, 2>(6) | block<512>(7)
               | global_avg_pool() | dense<1000>("fc");
}

auto resnet20(auto image) {
  return image | conv_bn<16, 3, 1>("stem/0") | relu()
               | block<16>(0) | block<16>(1) | block<16>(2)
               | block<32, 2>(3) | block<32>(4) | block<32>(5)
               | block<64, 2>(6) | block<64>(7) | block<64>(8)
               | global_avg_pool() | dense<10>("fc");
}
// clang-format on

}  // namespace models
