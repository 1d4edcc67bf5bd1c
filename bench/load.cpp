// Times `load_pytorch` on ResNet-18, and measures the memory it takes. load.py runs it beside Python.
// Usage: load model.safetensors. It prints one line of JSON.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

#include <tenon/io.hpp>

#include "../examples/resnet18.hpp"
#include "peak_memory.hpp"

using namespace tenon;

namespace {

double milliseconds_to_load(const char* path) {
  const auto start = std::chrono::steady_clock::now();
  load_pytorch(path);
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw Error("usage: load model.safetensors");
  resnet18::classifier(input<float, batch, 224, 224, 3>("image"));
  const double first = milliseconds_to_load(argv[1]);
  const long peak = 1024 * harness::peak_kibibytes();

  std::vector<double> again(21);
  for (double& time : again) time = milliseconds_to_load(argv[1]);
  std::sort(again.begin(), again.end());
  std::printf("{\"first_ms\": %.2f, \"again_ms\": %.2f, \"peak_bytes\": %ld, \"peak_again_bytes\": %ld}\n", first,
              again[again.size() / 2], peak, 1024 * harness::peak_kibibytes());
} catch (const std::exception& error) {
  std::fprintf(stderr, "load: %s\n", error.what());
  return 1;
}
