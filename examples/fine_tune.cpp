// Fine-tunes timm/resnet18.a1_in1k under a new head, on a folder that has a subfolder of pictures for each class.
// The result loads in timm, with `num_classes` set; classes are numbered in the order of their names.
// Usage: fine_tune model.safetensors FOLDER RESULT.safetensors
#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <utility>
#include <vector>

#include <tenon/io.hpp>

#include "photo.hpp"
#include "resnet18.hpp"

using namespace tenon;
namespace fs = std::filesystem;

namespace {

struct Photo {
  fs::path picture;
  int label;
};

std::vector<fs::path> visible_entries(const fs::path& folder, fs::file_type type) {
  std::vector<fs::path> paths;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.status().type() == type && !entry.path().filename().string().starts_with('.')) paths.push_back(entry);
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

/// The early stages are frozen. So is every batch norm, whose statistics a small batch would only spoil.
auto features(const auto& image) {
  const Tensor early = [&] {
    const auto frozen = arg_scope({.trainable = false});
    return resnet18::early_stages(image);
  }();
  const auto frozen_norms = arg_scope("batch_norm", {.trainable = false});
  return resnet18::last_stage(early);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw Error("usage: fine_tune model.safetensors FOLDER RESULT.safetensors");
  constexpr int epochs = 8;
  constexpr Index batch_size = 8;
  int class_count = 0;
  std::vector<Photo> examples;
  for (const fs::path& folder : visible_entries(argv[2], fs::file_type::directory)) {
    for (const fs::path& picture : visible_entries(folder, fs::file_type::regular))
      examples.push_back({picture, class_count});
    ++class_count;
  }
  if (class_count < 2 || examples.empty()) throw Error("FOLDER needs two subfolders of pictures, or more");

  // `restore = false` keeps ImageNet's head, which has the same name, out of the new one.
  constexpr auto classes = dim<"classes">;
  const Options new_head{.initializer = zeros(), .restore = false, .sizes = {{classes, class_count}}};
  auto image = input<float, batch, 224, 224, 3>("image");
  auto label = target<int, batch>("label");
  auto loss = softmax_cross_entropy(features(image) | dense<classes>("fc", new_head), label);
  load_pytorch(argv[1]);
  auto train = compile(inputs(image, label), outputs(loss), minimize(loss, Adam{.learning_rate = 1e-3}));

  Random random(1);
  const Index count = std::ssize(examples);
  for (int epoch = 1; epoch <= epochs; ++epoch) {
    for (Index i = 1; i < count; ++i) std::swap(examples[i], examples[random.bits() % (i + 1)]);
    double total = 0;
    for (Index first = 0; first < count; first += batch_size) {
      const Index size = std::min(batch_size, count - first);
      Array<float, batch, 224, 224, 3> images(size);
      Array<int, batch> labels(size);
      for (Index i = 0; i < size; ++i) {
        View<float, 224, 224, 3>(&images(i, 0, 0, 0)).assign(photo::read(examples[first + i].picture));
        labels(i) = examples[first + i].label;
      }
      total += train(images, labels).item() * static_cast<double>(size);
    }
    std::printf("epoch %d/%d  loss %.4f\n", epoch, epochs, total / static_cast<double>(count));
  }
  save_pytorch(argv[3]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "fine_tune: %s\n", error.what());
  return 1;
}
