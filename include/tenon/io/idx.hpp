/// Reads IDX files, the format of MNIST, gzipped or not. On its own, this header needs only zlib.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>

#include <tenon/array/any_array.hpp>
#include <tenon/io/input_stream.hpp>

namespace tenon {
namespace detail::idx {

/// A stream whose header has been read. Its values come in the machine's byte order.
class File {
 public:
  File(std::string_view context, const FileOrMemory& from) : stream_(context, from) {
    std::uint8_t magic[4];
    read_exactly(magic, sizeof magic);
    const std::optional<Dtype> type = dtype_for(magic[2]);
    if (magic[0] != 0 || magic[1] != 0 || !type) source().refuse({"it is not an IDX file"});
    if (magic[3] > max_rank) source().refuse({"it has ", magic[3], " axes, and an array at most ", max_rank});
    dtype_ = *type;
    for (int axis = 0; axis < magic[3]; ++axis) {
      std::uint32_t size = 0;
      read_exactly(&size, sizeof size);
      shape_.push_back(std::byteswap(size));
    }
    require_size_for_shape();
  }

  const Source& source() const { return stream_.source(); }
  const Extents& shape() const { return shape_; }

  /// The next values, as many as `extents` has.
  AnyArray read(const Extents& extents) {
    AnyArray array(Unset{}, extents, dtype_, source().label());
    const Buffer buffer = array.buffer();
    auto* bytes = static_cast<std::byte*>(buffer.data);
    read_exactly(bytes, buffer.bytes());
    if (const Index width = dtype_.bytes; width > 1) {
      for (Index at = 0; at < buffer.bytes(); at += width) std::reverse(bytes + at, bytes + at + width);
    }
    return array;
  }

  /// Also verifies a gzipped file's checksum.
  void require_end() {
    std::byte extra{};
    if (stream_.read(&extra, 1) > 0) source().refuse({"it has more data than its shape ", shape_, " holds"});
    require_undamaged();
  }

 private:
  static std::optional<Dtype> dtype_for(std::uint8_t code) {
    switch (code) {
      case 0x08:
        return dtype<std::uint8_t>;
      case 0x09:
        return dtype<std::int8_t>;
      case 0x0B:
        return dtype<std::int16_t>;
      case 0x0C:
        return dtype<std::int32_t>;
      case 0x0D:
        return dtype<float>;
      case 0x0E:
        return dtype<double>;
      default:
        return std::nullopt;
    }
  }

  /// So that no memory is taken on a damaged header's word.
  void require_size_for_shape() const {
    constexpr Index best_deflate_ratio = 1032;
    const std::optional<Index> bytes = checked_product(shape_, dtype_.bytes);
    if (!bytes || *bytes / (stream_.is_compressed() ? best_deflate_ratio : 1) > source().size())
      source().refuse({"it is cut short: ", source().size(), " bytes cannot hold the shape ", shape_});
  }

  void read_exactly(void* to, Index count) {
    if (stream_.read(to, count) == count) return;
    require_undamaged();
    source().refuse({"it is cut short"});
  }

  void require_undamaged() const {
    if (!stream_.damage().empty()) source().refuse({stream_.damage()});
  }

  InputStream stream_;
  Dtype dtype_;
  Extents shape_;
};

}  // namespace detail::idx

inline AnyArray read_idx(const FileOrMemory& from) {
  detail::idx::File file("read_idx", from);
  AnyArray array = file.read(file.shape());
  file.require_end();
  return array;
}

/// `read_idx<std::uint8_t, batch, 28, 28>(path)`, which converts and checks as `AnyArray::as` does.
template <Element T, auto... D>
auto read_idx(const FileOrMemory& from) {
  return read_idx(from).as<T, D...>();
}

}  // namespace tenon
