/// Reads and writes NumPy's `.npy` files. Big-endian and Fortran-ordered data are put in order as they are read.
#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>

#include <tenon/array/any_array.hpp>
#include <tenon/io/atomic_file.hpp>
#include <tenon/io/npy_header.hpp>

namespace tenon {
namespace detail::npy {

inline Bytes from_fortran_order(const Bytes& stored, const Extents& shape, Index width) {
  Walk walk;
  for (int axis = 0; axis < shape.rank; ++axis) walk.nest({shape[axis], shape.product(0, axis)});
  Bytes ordered(stored.size());
  gather(ordered.data(), stored.data(), width, walk, 0, shape.size());
  return ordered;
}

/// An unsupported dtype yields an array that throws when its elements are used.
inline AnyArray read(const Source& source) {
  const Header header = HeaderReader(source).read();
  if (!header.encoding) return {Unset{}, header.shape, std::unexpected(header.encoding.error()), source.label()};
  const Encoding encoding = *header.encoding;
  const Index width = encoding.bytes();
  const std::optional<Index> bytes = checked_product(header.shape, width);
  if (!bytes) source.refuse({"it has an impossibly large shape: ", header.shape});
  source.require(header.data_start, *bytes);

  AnyArray array(Unset{}, header.shape, encoding.dtype, source.label());
  if (encoding.is_native(array.dtype()) && !header.is_big_endian && !header.is_fortran) {
    source.read(header.data_start, array.buffer().data, *bytes);
    return array;
  }
  Bytes stored(*bytes);
  source.read(header.data_start, stored.data(), *bytes);
  if (header.is_big_endian) {
    for (Index at = 0; at < *bytes; at += width) std::reverse(stored.data() + at, stored.data() + at + width);
  }
  if (header.is_fortran) stored = from_fortran_order(stored, header.shape, width);
  if (!convert(stored.data(), encoding, array.buffer())) source.refuse({"a value does not fit ", array.dtype()});
  return array;
}

inline void write(const std::filesystem::path& path, const Buffer& values) {
  AtomicFile file("write_npy", path);
  file.write(header_for(values));
  file.write(values.data, values.bytes());
  file.commit();
}

}  // namespace detail::npy

inline AnyArray read_npy(const FileOrMemory& from) {
  AnyArray array = detail::npy::read(detail::Source("read_npy", from));
  static_cast<void>(array.dtype());  // throws if it is unsupported
  return array;
}

/// `read_npy<float, batch, 3>(path)`, which converts and checks as `AnyArray::as` does.
template <Element T, auto... D>
auto read_npy(const FileOrMemory& from) {
  return read_npy(from).as<T, D...>();
}

template <Concrete X>
void write_npy(const std::filesystem::path& path, const X& values) {
  detail::npy::write(path, detail::buffer_of(detail::contiguous(values)));
}

inline void write_npy(const std::filesystem::path& path, const AnyArray& values) {
  detail::npy::write(path, values.buffer());
}

}  // namespace tenon
