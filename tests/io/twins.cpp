// The C++ half of twins_test.py. Usage: twins MODEL FOLDER
//
// Reads theirs.safetensors and x.npy. Writes y.npy and model.onnx; then trains, and writes ours.safetensors and
// trained_y.npy.
#include <cstdio>
#include <filesystem>
#include <limits>
#include <string>

#include <tenon/io.hpp>

#include "../../bench/models.hpp"

using namespace tenon;

namespace {

template <class T, auto... D>
void exchange(const std::filesystem::path& folder, auto model) {
  const auto x = input<T, batch, D...>("x");
  const Tensor y = model(x);
  const auto data = read_npy<T, batch, D...>(folder / "x.npy");
  auto predict = compile(inputs(x), outputs(y));
  load_pytorch(folder / "theirs.safetensors");
  write_npy(folder / "y.npy", predict(data));
  export_onnx(folder / "model.onnx", inputs(x), outputs(y));

  const Tensor<float> loss = mean(square(y - 1));
  auto train = compile(inputs(x), outputs(loss), minimize(loss, Adam{}));
  for (int step = 0; step < 2; ++step) train(data);
  save_pytorch(folder / "ours.safetensors");
  write_npy(folder / "trained_y.npy", predict(data));
}

// The kinds of layer that the speed suite's models lack.
// clang-format off
auto image_layers(auto x) {
  return x | conv2d<6, kernel<3, 1>, groups<2>>("conv") | group_norm<3>("group") | prelu("act")
           | conv2d_transpose<4, kernel<2, 3>, stride<2>, groups<2>>("up")
           | flatten() | batch_norm("bn") | dense<5>("fc");
}

auto token_layers(auto ids) {
  return ids | embedding<11, 6>("emb") | gru<5, bidirectional>("gru") | lstm<4, bidirectional>("lstm")
             | rms_norm("rms", {.epsilon = std::numeric_limits<float>::epsilon()}) | conv1d<3, 3>("conv")
             | conv1d_transpose<5, 2>("up") | flatten() | dense<2>("fc");
}
// clang-format on

void run(const std::string& name, const std::filesystem::path& folder) {
  if (name == "policy") return exchange<float, 16>(folder, [](auto x) { return models::policy(x); });
  if (name == "mlp") return exchange<float, 784>(folder, [](auto x) { return models::mlp(x); });
  if (name == "cnn") return exchange<float, 28, 28, 1>(folder, [](auto x) { return models::cnn(x); });
  if (name == "lstm") return exchange<float, 64, 32>(folder, [](auto x) { return models::lstm_classifier(x); });
  if (name == "encoder128")
    return exchange<float, 64, 128>(folder, [](auto x) { return models::encoder<128, 4>(x, 2); });
  if (name == "encoder384")
    return exchange<float, 128, 384>(folder, [](auto x) { return models::encoder<384, 12>(x, 6); });
  if (name == "resnet18") return exchange<float, 224, 224, 3>(folder, [](auto x) { return models::resnet18(x); });
  if (name == "resnet20") return exchange<float, 32, 32, 3>(folder, [](auto x) { return models::resnet20(x); });
  if (name == "image_layers") return exchange<float, 5, 3, 4>(folder, [](auto x) { return image_layers(x); });
  if (name == "token_layers") return exchange<int, 7>(folder, [](auto x) { return token_layers(x); });
  throw Error("there is no model called " + name);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw Error("usage: twins MODEL FOLDER");
  run(argv[1], argv[2]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "twins: %s\n", error.what());
  return 1;
}
