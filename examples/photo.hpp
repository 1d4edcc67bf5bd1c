// Reads a JPEG or PNG as timm prepares it for resnet18.a1_in1k: resized, cropped to 224 x 224 and normalized.
//
// The decoder and the resampling give Pillow's pixels exactly, so a model sees here what it saw in Python.
// Unlike timm, it first applies the EXIF orientation and the transparency.
#pragma once

#include <turbojpeg.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <tenon/tenon.hpp>

#include "picture.hpp"

namespace photo {

using namespace tenon;

inline constexpr int side = 224;
using picture::Pixels;
using Input = Array<float, side, side, 3>;

inline Pixels decode_jpeg(std::string_view bytes, const std::string& name) {
  const unsigned char* data = picture::get_unsigned_data(bytes);
  const std::unique_ptr<void, int (*)(tjhandle)> decoder(tjInitDecompress(), tjDestroy);
  const auto require = [&](int status) {
    if (status != 0) throw Error(name + ": " + tjGetErrorStr2(decoder.get()));
  };
  int width = 0;
  int height = 0;
  int unused = 0;
  require(tjDecompressHeader3(decoder.get(), data, bytes.size(), &width, &height, &unused, &unused));
  if (Index{width} * height > Index{1} << 28) throw Error(name + ": the picture is too large");
  Pixels pixels(height, width);
  require(
      tjDecompress2(decoder.get(), data, bytes.size(), pixels.data(), width, 0, height, TJPF_RGB, TJFLAG_ACCURATEDCT));
  return pixels;
}

inline Pixels decode(const std::filesystem::path& path) {
  constexpr int max_luma_on_white = 230;  // only a cutout that would vanish on white gets a black background
  const std::string bytes = picture::read_file(path);
  Pixels stored = bytes.starts_with("\xff\xd8") ? decode_jpeg(bytes, path.string())
                                                : picture::decode_opaque(bytes, path.string(), max_luma_on_white);
  return picture::apply_orientation(std::move(stored), picture::read_orientation(bytes));
}

/// The Catmull-Rom kernel.
inline double cubic(double offset) {
  const double x = std::abs(offset);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? -0.5 * (((x - 5) * x + 8) * x - 4) : 0;
}

/// Resamples each row to `length` pixels and keeps the middle `side` of them, as a column of the result.
/// Doing it twice resizes and crops both ways.
inline Pixels resample_and_turn(const Pixels& source, Index length) {
  constexpr int fraction_bits = 22;
  const double scale = static_cast<double>(source.extent(1)) / static_cast<double>(length);
  const double blur = std::max(scale, 1.0);  // widening the kernel is what avoids aliasing
  const Index margin = std::lrint(static_cast<double>(length - side) / 2);
  Pixels result(side, source.extent(0));
  for (Index x = 0; x < side; ++x) {
    const double centre = (static_cast<double>(margin + x) + 0.5) * scale;
    const Index first = std::max<Index>(0, std::lround(centre - 2 * blur));
    const Index last = std::min<Index>(source.extent(1), std::lround(centre + 2 * blur));
    const auto weight = [&](Index i) { return cubic((static_cast<double>(i) + 0.5 - centre) / blur); };
    double total = 0;
    for (Index i = first; i < last; ++i) total += weight(i);
    std::vector<Index> weights;
    for (Index i = first; i < last; ++i) weights.push_back(std::lround(weight(i) / total * (1 << fraction_bits)));

    for (Index y = 0; y < source.extent(0); ++y) {
      for (int colour = 0; colour < 3; ++colour) {
        Index level = 1 << (fraction_bits - 1);
        for (Index i = first; i < last; ++i) level += weights[i - first] * source(y, i, colour);
        result(x, y, colour) = static_cast<std::uint8_t>(std::clamp<Index>(level >> fraction_bits, 0, 255));
      }
    }
  }
  return result;
}

inline Input read(const std::filesystem::path& path) {
  constexpr Index short_side = 235;  // the crop keeps 95% of it
  const Pixels whole = decode(path);
  const Index shorter = std::min(whole.extent(0), whole.extent(1));
  const Pixels turned = resample_and_turn(whole, short_side * whole.extent(1) / shorter);
  const Pixels square = resample_and_turn(turned, short_side * whole.extent(0) / shorter);
  const Array<float, 3> imagenet_mean{0.485, 0.456, 0.406};
  const Array<float, 3> imagenet_deviation{0.229, 0.224, 0.225};
  return (cast<float>(ensure_shape<side, side, 3>(square)) / 255 - imagenet_mean) / imagenet_deviation;
}

}  // namespace photo
