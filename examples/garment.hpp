// Reads a PNG or JPEG of one garment as Fashion-MNIST stores it: grey, light on black, and centred in 28 by 28.
#pragma once

#include <stb_image_resize.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "picture.hpp"

namespace garment {

using namespace tenon;

inline Array<std::uint8_t, 1, 28, 28> read_picture(const std::filesystem::path& path) {
  constexpr int max_luma_on_white = 127;  // a cutout gets the background with the higher contrast
  const std::string bytes = picture::read_file(path);
  const picture::Pixels rgb = picture::apply_orientation(
      picture::decode_opaque(bytes, path.string(), max_luma_on_white), picture::read_orientation(bytes));
  const auto height = static_cast<int>(rgb.extent(0));
  const auto width = static_cast<int>(rgb.extent(1));
  std::vector<std::uint8_t> grey(Index{width} * height);
  for (Index i = 0; i < std::ssize(grey); ++i) grey[i] = picture::compute_luma(rgb.data() + 3 * i);
  const bool has_light_background = grey.front() + grey.back() > 255;
  if (has_light_background) std::ranges::for_each(grey, [](std::uint8_t& level) { level = 255 - level; });

  const int columns = std::max(1, 28 * width / std::max(width, height));
  const int rows = std::max(1, 28 * height / std::max(width, height));
  Array<std::uint8_t, 1, 28, 28> pixels;
  stbir_resize_uint8(grey.data(), width, height, 0, &pixels(0, (28 - rows) / 2, (28 - columns) / 2), columns, rows, 28,
                     1);
  return pixels;
}

}  // namespace garment
