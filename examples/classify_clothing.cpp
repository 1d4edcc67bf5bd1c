// Classifies a PNG or JPEG of one garment on a plain background, with the model that the quick start saved.
// Usage: classify_clothing model.safetensors PICTURE
#include <cstdio>

#include <tenon/io/checkpoint.hpp>

#include "fashion_mnist.hpp"
#include "garment.hpp"

using namespace tenon;

int main(int argc, char** argv) try {
  if (argc != 3) throw Error("usage: classify_clothing model.safetensors PICTURE");
  auto image = input<std::uint8_t, batch, 28, 28>("image");
  Tensor logits = fashion_mnist::cnn(image);
  load(argv[1]);

  const Array chances = compile(inputs(image), outputs(softmax(logits)))(garment::read_picture(argv[2]));
  const int best = eval(argmax<1>(chances)).item();
  std::printf("%s (%.1f%%)\n", fashion_mnist::classes[best], 100 * chances(0, best));
} catch (const std::exception& error) {
  std::fprintf(stderr, "classify_clothing: %s\n", error.what());
  return 1;
}
