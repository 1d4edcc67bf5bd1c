// Classifies a JPEG or PNG with timm/resnet18.a1_in1k, and prints the five likeliest classes.
// Usage: classify_image model.safetensors PICTURE [CLASS_NAMES.txt [LOGITS.npy]]
#include <algorithm>
#include <cstdio>
#include <fstream>
#include <numeric>
#include <string>
#include <vector>

#include <tenon/io.hpp>

#include "photo.hpp"
#include "resnet18.hpp"

using namespace tenon;

int main(int argc, char** argv) try {
  if (argc < 3 || argc > 5)
    throw Error("usage: classify_image model.safetensors PICTURE [CLASS_NAMES.txt [LOGITS.npy]]");
  std::vector<std::string> names(1000);
  if (argc > 3) {
    std::ifstream lines(argv[3]);
    for (std::string& name : names) {
      if (!std::getline(lines, name)) throw Error(std::string("cannot read 1000 lines from ") + argv[3]);
    }
  }

  auto image = input<float, batch, 224, 224, 3>("image");
  Tensor scores = resnet18::classifier(image);
  load_pytorch(argv[1]);
  auto predict = compile(inputs(image), outputs(scores, softmax(scores)));
  const auto [logits, chances] = predict(expand_dims<0>(photo::read(argv[2])));

  std::vector<int> classes(names.size());
  std::iota(classes.begin(), classes.end(), 0);
  std::ranges::stable_sort(classes, std::greater{}, [row = chances.data()](int index) { return row[index]; });
  classes.resize(5);
  for (const int index : classes)
    std::printf("%5.1f%%  %3d  %s\n", 100 * chances(0, index), index, names[index].c_str());
  if (argc > 4) write_npy(argv[4], logits);
} catch (const std::exception& error) {
  std::fprintf(stderr, "classify_image: %s\n", error.what());
  return 1;
}
