// Decodes a picture as an image viewer shows it: upright by its EXIF orientation, and on an opaque background.
#pragma once

#include <stb_image.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <libexif/exif-data.h>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <tenon/tenon.hpp>

namespace picture {

using namespace tenon;

using Pixels = Array<std::uint8_t, dim<"height">, dim<"width">, 3>;

inline std::string read_file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw Error("cannot open " + path.string());
  std::string bytes(std::istreambuf_iterator<char>(file), {});
  if (bytes.size() > std::numeric_limits<int>::max()) throw Error(path.string() + ": the file exceeds 2 GiB");
  return bytes;
}

inline const unsigned char* get_unsigned_data(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

/// The luma of an RGB pixel, from 0 to 255, with the weights of BT.601.
inline int compute_luma(const std::uint8_t* rgb) {
  return (77 * rgb[0] + 150 * rgb[1] + 29 * rgb[2]) >> 8;
}

/// White, unless the picture is a cutout whose subject has a mean luma above `max_luma_on_white`; then black.
inline int choose_background(std::span<const std::uint8_t> rgba, int max_luma_on_white) {
  Index alpha_sum = 0;
  Index luma_sum = 0;
  for (std::size_t i = 0; i < rgba.size(); i += 4) {
    alpha_sum += rgba[i + 3];
    luma_sum += Index{rgba[i + 3]} * compute_luma(&rgba[i]);
  }
  constexpr Index max_opaque_percent = 95;  // rounded corners alone make no cutout
  const bool is_cutout = 100 * alpha_sum < max_opaque_percent * 255 * (std::ssize(rgba) / 4);
  return is_cutout && luma_sum > max_luma_on_white * alpha_sum ? 0 : 255;
}

/// The stored pixels, blended over the background that `choose_background` gives.
inline Pixels decode_opaque(std::string_view bytes, const std::string& name, int max_luma_on_white) {
  int width = 0;
  int height = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> data(
      stbi_load_from_memory(get_unsigned_data(bytes), static_cast<int>(bytes.size()), &width, &height, nullptr, 4),
      stbi_image_free);
  if (!data) throw Error(name + ": " + stbi_failure_reason());
  const std::span<const std::uint8_t> rgba(data.get(), Index{4} * width * height);
  const int background = choose_background(rgba, max_luma_on_white);
  Pixels pixels(height, width);
  std::uint8_t* output = pixels.data();
  for (std::size_t i = 0; i < rgba.size(); i += 4) {
    const int alpha = rgba[i + 3];
    for (const int level : rgba.subspan(i, 3))
      *output++ = static_cast<std::uint8_t>((level * alpha + background * (255 - alpha) + 127) / 255);
  }
  return pixels;
}

/// The data of a PNG file's `eXIf` chunk, or nothing. libexif finds its data only in JPEG files.
inline std::string_view find_png_exif(std::string_view bytes) {
  constexpr std::size_t signature_size = 8;
  constexpr std::size_t framing_size = 12;  // length, type and CRC
  for (std::size_t offset = signature_size; offset + framing_size <= bytes.size();) {
    const std::size_t length = exif_get_long(get_unsigned_data(bytes) + offset, EXIF_BYTE_ORDER_MOTOROLA);
    if (bytes.substr(offset + 4, 4) == "eXIf") return bytes.substr(offset + 8, length);
    offset += framing_size + length;
  }
  return {};
}

/// The EXIF orientation of a JPEG or PNG file, from 1 to 8. Viewers take an absent or invalid one as 1, upright.
inline int read_orientation(std::string_view bytes) {
  std::string png_exif("Exif\0\0", 6);
  if (bytes.starts_with("\x89PNG")) bytes = png_exif.append(find_png_exif(bytes));
  const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(
      exif_data_new_from_data(get_unsigned_data(bytes), static_cast<unsigned>(bytes.size())), exif_data_unref);
  if (!exif) throw std::bad_alloc();
  const ExifEntry* entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (!entry || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  const int orientation = exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
  return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

inline Pixels apply_orientation(Pixels stored, int orientation) {
  if (orientation == 1) return stored;
  const bool transposes = orientation >= 5;
  const bool reverses_rows = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool reverses_columns = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const Index height = stored.extent(0);
  const Index width = stored.extent(1);
  Pixels upright(transposes ? width : height, transposes ? height : width);
  for (Index y = 0; y < height; ++y) {
    for (Index x = 0; x < width; ++x) {
      Index row = reverses_rows ? height - 1 - y : y;
      Index column = reverses_columns ? width - 1 - x : x;
      if (transposes) std::swap(row, column);
      std::copy_n(&stored(y, x, 0), 3, &upright(row, column, 0));
    }
  }
  return upright;
}

}  // namespace picture
