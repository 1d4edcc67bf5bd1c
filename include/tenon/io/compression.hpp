/// How a whole file is compressed.
#pragma once

#include <zlib.h>

#include <cstdint>

namespace tenon {

/// `automatic` goes by the file's first bytes when reading, and by its name (`.gz`, `.zlib`) when writing.
enum class Compression : std::uint8_t { automatic, none, gzip, zlib };

namespace detail {

/// zlib picks the wrapper by this number.
constexpr int window_bits(Compression compression) {
  return compression == Compression::gzip ? MAX_WBITS + 16 : MAX_WBITS;
}

}  // namespace detail
}  // namespace tenon
