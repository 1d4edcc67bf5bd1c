// How the image examples read a file.
#include <stb_image_write.h>
#include <stdlib.h>

#include <array>
#include <boost/crc.hpp>

#include "garment.hpp"
#include "photo.hpp"
#include "support/support.hpp"

using namespace tenon;
using namespace std::string_literals;

namespace {

using Rgba = std::array<std::uint8_t, 4>;

void append_bytes(void* file, void* data, int size) {
  static_cast<std::string*>(file)->append(static_cast<const char*>(data), size);
}

std::string encode_png(const std::vector<Rgba>& pixels, int width) {
  std::string file;
  stbi_write_png_to_func(append_bytes, &file, width, static_cast<int>(pixels.size()) / width, 4, pixels.data(), 0);
  return file;
}

std::string encode_jpeg(const std::vector<Rgba>& pixels, int width) {
  std::string file;
  stbi_write_jpg_to_func(append_bytes, &file, width, static_cast<int>(pixels.size()) / width, 4, pixels.data(), 100);
  return file;
}

std::string encode_big_endian(std::uint32_t value) {
  const auto bytes = std::bit_cast<std::array<char, 4>>(std::byteswap(value));
  return {bytes.begin(), bytes.end()};
}

/// A TIFF header, and one directory whose only entry is the orientation.
std::string encode_exif(int orientation) {
  return "MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"s + static_cast<char>(orientation) + std::string(6, '\0');
}

std::string add_jpeg_orientation(std::string file, int orientation) {
  const std::string segment = "Exif\0\0"s + encode_exif(orientation);
  constexpr std::size_t jfif_end = 20;
  return file.insert(jfif_end, "\xff\xe1" + encode_big_endian(segment.size() + 2).substr(2) + segment);
}

std::string add_png_orientation(std::string file, int orientation) {
  const std::string chunk = "eXIf" + encode_exif(orientation);
  boost::crc_32_type crc;
  crc.process_bytes(chunk.data(), chunk.size());
  constexpr std::size_t header_end = 33;
  return file.insert(header_end, encode_big_endian(chunk.size() - 4) + chunk + encode_big_endian(crc.checksum()));
}

/// 28 by 28, with `subject` in the middle 14 by 14.
std::string encode_square(Rgba subject, Rgba background) {
  std::vector<Rgba> pixels(28 * 28, background);
  for (int row = 7; row < 21; ++row) std::fill_n(&pixels[28 * row + 7], 14, subject);
  return encode_png(pixels, 28);
}

struct PictureFile {
  std::filesystem::path directory;

  PictureFile() {
    std::string pattern = std::filesystem::temp_directory_path() / "tenon-XXXXXX";
    BOOST_REQUIRE(::mkdtemp(pattern.data()));
    directory = pattern;
  }

  ~PictureFile() { std::filesystem::remove_all(directory); }

  std::filesystem::path write_file(const std::string& bytes) const {
    std::ofstream(directory / "picture", std::ios::binary) << bytes;
    return directory / "picture";
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(pictures, PictureFile)

BOOST_AUTO_TEST_CASE(a_photo_is_upright_in_every_exif_orientation) {
  // Each letter is a grey level. The expected rows are those of Pillow's `exif_transpose`; 0 and 9 are invalid.
  const std::string expected[]{"abc/def/",  "abc/def/",  "cba/fed/",  "fed/cba/",  "def/abc/",
                               "ad/be/cf/", "da/eb/fc/", "fc/eb/da/", "cf/be/ad/", "abc/def/"};
  std::vector<Rgba> stored;
  for (const std::uint8_t level : {20, 60, 100, 140, 180, 220}) stored.push_back({level, level, level, 255});
  for (int orientation = 0; orientation < 10; ++orientation) {
    for (const std::string& file : {add_jpeg_orientation(encode_jpeg(stored, 3), orientation),
                                    add_png_orientation(encode_png(stored, 3), orientation)}) {
      const photo::Pixels pixels = photo::decode(write_file(file));
      std::string actual;
      for (Index y = 0; y < pixels.extent(0); ++y) {
        for (Index x = 0; x < pixels.extent(1); ++x) actual += static_cast<char>('a' + pixels(y, x, 1) / 40);
        actual += '/';
      }
      BOOST_TEST(actual == expected[orientation]);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_garment_is_upright) {
  std::vector<Rgba> stored(28 * 28, {0, 0, 0, 255});
  for (int row = 7; row < 21; ++row) std::fill_n(&stored[28 * row + 2], 8, Rgba{255, 255, 255, 255});  // on the left
  const auto pixels = garment::read_picture(write_file(add_jpeg_orientation(encode_jpeg(stored, 28), 6)));
  BOOST_TEST(pixels(0, 5, 14) > 245);  // a clockwise quarter turn moves it to the top
  BOOST_TEST(pixels(0, 14, 5) < 10);
}

BOOST_AUTO_TEST_CASE(a_garment_is_light_on_black_whatever_its_background) {
  constexpr Rgba white{255, 255, 255, 255};
  constexpr Rgba black{0, 0, 0, 255};
  constexpr Rgba transparent_white{255, 255, 255, 0};
  constexpr Rgba transparent_black{0, 0, 0, 0};
  for (const std::string& file : {encode_square(white, transparent_white), encode_square(white, transparent_black),
                                  encode_square(black, transparent_white), encode_square(black, transparent_black),
                                  encode_square(white, black), encode_square(black, white)}) {
    const auto pixels = garment::read_picture(write_file(file));
    BOOST_TEST(pixels(0, 14, 14) == 255);
    BOOST_TEST(pixels(0, 2, 2) == 0);
  }
}

BOOST_AUTO_TEST_CASE(a_photo_hides_the_colour_of_transparent_pixels) {
  constexpr Rgba transparent_green{0, 200, 0, 0};
  const photo::Pixels translucent = photo::decode(write_file(encode_square({0, 0, 255, 51}, transparent_green)));
  BOOST_TEST(translucent(0, 0, 0) == 255);
  BOOST_TEST(translucent(14, 14, 0) == 204);
  BOOST_TEST(translucent(14, 14, 2) == 255);
  const photo::Pixels white = photo::decode(write_file(encode_square({255, 255, 255, 255}, transparent_green)));
  BOOST_TEST(white(0, 0, 1) == 0);
  BOOST_TEST(white(14, 14, 1) == 255);
}

BOOST_AUTO_TEST_SUITE_END()
