/// Reads tensors' elements out of a safetensors file, into the dtype and the order of their destination.
///
/// The work is cut into bands of rows, each of which is read, converted and transposed while it is in the cache.
#pragma once

#include <algorithm>
#include <atomic>
#include <string_view>
#include <vector>

#include <tenon/io/layout.hpp>
#include <tenon/io/pages.hpp>
#include <tenon/io/safetensors_header.hpp>

namespace tenon::detail::safetensors {

struct Incoming {
  std::string_view name;
  const Entry& entry;
  const Layout& layout;
  Buffer target;  ///< of a dtype that the entry's converts to
};

struct Band {
  const Incoming* tensor;
  Range rows;
};

/// Holds one thread's buffers.
class BandReader {
 public:
  void read(const Band& band) {
    const auto& [name, entry, layout, target] = *band.tensor;
    const Encoding encoding = *entry.type->encoding;
    const Index first = band.rows.begin * layout.columns();
    const Index count = band.rows.size() * layout.columns();
    const Index width = target.dtype.bytes;
    const bool is_native = encoding.is_native(target.dtype);
    const bool is_in_order = layout.row_indices.empty();

    // Even the first band of a transposed tensor touches every page of its target.
    if (first == 0) populate(target.data, target.bytes());
    std::byte* values =
        is_in_order ? target.as<std::byte>() + first * width : reserve_buffer(unordered_, count * width);
    std::byte* stored = is_native ? values : reserve_buffer(stored_, count * encoding.bytes());
    entry.source->read(entry.offset + first * encoding.bytes(), stored, count * encoding.bytes());
    if (!is_native && !convert(stored, encoding, {values, {count}, target.dtype}))
      entry.source->refuse({"tensor ", name, " has a value that does not fit ", target.dtype});
    if (!is_in_order) layout.from_file(values, band.rows, target);
  }

 private:
  static std::byte* reserve_buffer(Bytes& buffer, Index size) {
    if (buffer.size() < size) buffer = Bytes(size);
    return buffer.data();
  }

  Bytes stored_;
  Bytes unordered_;
};

inline void read_tensors(const std::vector<Incoming>& tensors) {
  std::vector<Band> bands;
  Index bytes = 0;
  for (const Incoming& tensor : tensors) {
    const Index rows = tensor.layout.rows();
    const Index step = tensor.layout.get_band_height();
    for (Index top = 0; top < rows; top += step) bands.push_back({&tensor, {top, std::min(top + step, rows)}});
    bytes += tensor.entry.bytes;
  }
  std::atomic<std::size_t> next = 0;
  Threads(bytes).each_part([&](int) {
    BandReader reader;
    for (std::size_t i = next++; i < bands.size(); i = next++) reader.read(bands[i]);
  });
  for (const Incoming& tensor : tensors) tensor.layout.apply_permutations(tensor.target);
}

}  // namespace tenon::detail::safetensors
