/// A TFRecord file is a run of records: a length, its checksum, the payload and its checksum.
#pragma once

#include <bit>
#include <cstdint>
#include <isa-l/crc.h>
#include <string_view>

#include <tenon/core/text.hpp>

namespace tenon::detail::tfrecord {

static_assert(std::endian::native == std::endian::little, "TFRecord files need a little-endian machine");

inline constexpr Index length_bytes = 8;
inline constexpr Index checksum_bytes = 4;
inline constexpr Index header_bytes = length_bytes + checksum_bytes;

/// Protobuf's limit on a message, and the most that ISA-L checks in one call.
inline constexpr Index largest_payload = INT32_MAX;

/// CRC-32C, masked so that data which itself holds checksums is checked as well as any.
inline std::uint32_t checksum(const void* data, Index count) {
  auto* bytes = static_cast<unsigned char*>(const_cast<void*>(data));  // only read
  return std::rotr(~crc32_iscsi(bytes, static_cast<int>(count), ~0U), 15) + 0xa282ead8U;
}

}  // namespace tenon::detail::tfrecord
