/// Fashion-MNIST (Xiao, Rasul and Vollgraf, Zalando Research): its four IDX files, gzipped or not, and a CNN for it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <tuple>

#include <tenon/data.hpp>
#include <tenon/io/idx.hpp>

namespace fashion_mnist {

using namespace tenon;

inline constexpr const char* classes[]{"T-shirt or top", "trousers", "pullover", "dress", "coat",
                                       "sandal",         "shirt",    "sneaker",  "bag",   "ankle boot"};

/// Pixels [batch, 28, 28] from 0 to 255, and labels. `part` is "train" or "t10k".
inline auto arrays(const std::filesystem::path& folder, const std::string& part) {
  const auto file = [&](const char* kind) {
    const std::string path = folder / (part + kind);
    return std::filesystem::exists(path) ? path : path + ".gz";
  };
  return std::tuple(read_idx<std::uint8_t, batch, 28, 28>(file("-images-idx3-ubyte")),
                    read_idx<int, batch>(file("-labels-idx1-ubyte")));
}

inline auto examples(const std::filesystem::path& folder, const std::string& part) {
  return dataset(arrays(folder, part));
}

/// The logits of the ten classes.
inline Tensor<float, batch, 10> cnn(const Tensor<std::uint8_t, batch, 28, 28>& pixels) {
  // clang-format off
  return expand_dims<3>(cast<float>(pixels) / 255)
         | conv2d<32, 3>("conv0") | relu() | max_pool<2>()
         | conv2d<64, 3>("conv1") | relu() | max_pool<2>()
         | flatten() | dense<128>("fc0") | relu() | dense<10>("fc1");
  // clang-format on
}

}  // namespace fashion_mnist
