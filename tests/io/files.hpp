/// What the tests of files share.
#pragma once

#include <stdlib.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include <tenon/io.hpp>

#include "support/support.hpp"

namespace support {

inline const std::filesystem::path fixtures = TENON_IO_FIXTURES;

/// A fixture with a graph and an empty folder.
struct Scratch : FreshGraph {
  std::filesystem::path folder;
  std::filesystem::path file;

  Scratch() {
    std::string pattern = std::filesystem::temp_directory_path() / "tenon-XXXXXX";
    BOOST_REQUIRE(::mkdtemp(pattern.data()));
    folder = pattern;
    file = folder / "weights.safetensors";
  }

  ~Scratch() { std::filesystem::remove_all(folder); }
};

inline std::vector<unsigned char> bytes_of(const std::filesystem::path& path) {
  std::ifstream stream(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

inline std::filesystem::path write_file(const std::filesystem::path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

inline std::vector<unsigned char> as_bytes(const std::string& text) {
  return {text.begin(), text.end()};
}

inline std::vector<unsigned char> safetensors_with(const std::string& header, const std::string& data = "") {
  const std::uint64_t length = header.size();
  return as_bytes(std::string(reinterpret_cast<const char*>(&length), 8) + header + data);
}

inline std::vector<unsigned char> npy_with(const std::string& dict, const std::string& data = "") {
  return as_bytes(std::string("\x93NUMPY\1\0", 8) + static_cast<char>(dict.size()) + '\0' + dict + data);
}

/// 0, 1, 2, ... in row-major order.
template <auto... D>
auto counting() {
  tenon::Array<float, D...> array;
  float next = 0;
  for (float& value : array) value = next++;
  return array;
}

}  // namespace support
