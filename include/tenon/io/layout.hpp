/// Moves weights between this library's order, outputs last, and PyTorch's, outputs first.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include <tenon/core/bytes.hpp>
#include <tenon/kernels/call.hpp>

namespace tenon::detail {

/// Transposes 4 x 4 elements of four bytes: rows `stride` bytes apart become the runs at `targets`.
inline void transpose_quad(const std::byte* from, Index stride, std::byte* const (&targets)[4]) {
  using Quad [[gnu::vector_size(16)]] = std::uint32_t;
  Quad rows[4];
  for (int i = 0; i < 4; ++i) std::memcpy(rows + i, from + i * stride, sizeof(Quad));
  const Quad top_left = __builtin_shufflevector(rows[0], rows[1], 0, 4, 1, 5);
  const Quad top_right = __builtin_shufflevector(rows[0], rows[1], 2, 6, 3, 7);
  const Quad bottom_left = __builtin_shufflevector(rows[2], rows[3], 0, 4, 1, 5);
  const Quad bottom_right = __builtin_shufflevector(rows[2], rows[3], 2, 6, 3, 7);
  const Quad columns[]{__builtin_shufflevector(top_left, bottom_left, 0, 1, 4, 5),
                       __builtin_shufflevector(top_left, bottom_left, 2, 3, 6, 7),
                       __builtin_shufflevector(top_right, bottom_right, 0, 1, 4, 5),
                       __builtin_shufflevector(top_right, bottom_right, 2, 3, 6, 7)};
  for (int i = 0; i < 4; ++i) std::memcpy(targets[i], columns + i, sizeof(Quad));
}

/// For each index along an axis in PyTorch, the index here. Empty for the identity.
using Permutation = std::vector<Index>;

struct AxisPermutation {
  int axis;
  Permutation indices;

  /// Reorders `values` in place: from PyTorch's order to this library's, or back if `is_inverse`.
  void apply(const Buffer& values, bool is_inverse) const {
    const Index stride = values.shape.product(axis + 1, values.shape.rank) * values.dtype.bytes;
    const Bytes copy(std::ssize(indices) * stride);
    for (Index offset = 0; offset < values.bytes(); offset += copy.size()) {
      std::byte* const block = values.as<std::byte>() + offset;
      copy_bytes(copy.data(), block, copy.size());
      for (Index i = 0; i < std::ssize(indices); ++i) {
        const Index source = is_inverse ? indices[i] : i;
        const Index target = is_inverse ? i : indices[i];
        copy_bytes(block + target * stride, copy.data() + source * stride, stride);
      }
    }
  }
};

/// The file holds a matrix whose column `j` is row `row_indices[j]` of the variable. Dense layers, convolutions and
/// a dense layer after a flatten differ only in that table.
struct Layout {
  Extents stored;                               ///< the shape in the file
  std::vector<Index> row_indices{};             ///< empty if it is not transposed, when the matrix is one column
  std::vector<AxisPermutation> permutations{};  ///< of the variable's axes, applied after `from_file`

  Index columns() const { return std::max<Index>(std::ssize(row_indices), 1); }
  Index rows() const { return stored.size() / columns(); }

  /// The number of the file's rows to convert at once.
  Index get_band_height() const {
    constexpr Index band_elements = 1 << 17;  // half a MiB of floats, which fits in the L2 cache
    constexpr Index row_grain = 32;           // so that a transposed band fills whole cache lines
    return round_up(ceil_divide(band_elements, columns()), row_grain);
  }

  void apply_permutations(const Buffer& values) const {
    for (const AxisPermutation& permutation : permutations) permutation.apply(values, false);
  }

  void revert_permutations(const Buffer& values) const {
    for (const AxisPermutation& permutation : permutations) permutation.apply(values, true);
  }

  /// Copies the rows `band` of the file's matrix, which start at `from`, into the variable.
  void from_file(const std::byte* from, Range band, const Buffer& to) const {
    const Index width = to.dtype.bytes;
    const Index stride = columns() * width;
    const Index run = rows() * width;
    std::byte* const top = to.as<std::byte>() + band.begin * width;
    const Index quad_rows = width == 4 ? band.size() / 4 * 4 : 0;
    const Index quad_columns = columns() / 4 * 4;
    for (Index column = 0; column < quad_columns; column += 4) {
      std::byte* targets[4];
      for (int i = 0; i < 4; ++i) targets[i] = top + row_indices[column + i] * run;
      for (Index row = 0; row < quad_rows; row += 4) {
        transpose_quad(from + row * stride + column * 4, stride, targets);
        for (std::byte*& target : targets) target += 16;
      }
    }
    for (Index column = 0; column < columns(); ++column) {
      const Index done = column < quad_columns ? quad_rows : 0;
      if (done == band.size()) continue;
      gather(top + row_indices[column] * run + done * width, from + column * width, width, Walk(band.size(), columns()),
             done, band.size() - done);
    }
  }

  void to_file(const Buffer& from, Range band, std::byte* to) const {
    constexpr Index tile = 16;  // rows at once, so that each cache line of the variable is read once
    const Index height = rows();
    const Index length = columns();
    with_element_type(from.dtype, [&]<class T>(T) {
      for (Index top = band.begin; top < band.end; top += tile) {
        for (Index column = 0; column < length; ++column) {
          const T* source = from.as<T>() + row_indices[column] * height;
          for (Index row = top; row < std::min(top + tile, band.end); ++row)
            reinterpret_cast<T*>(to)[(row - band.begin) * length + column] = source[row];
        }
      }
    });
  }
};

/// For each element of [channels, positions], its index in [positions, channels].
inline Permutation make_channels_last_permutation(Index channels, Index positions) {
  Permutation indices;
  for (Index channel = 0; channel < channels; ++channel) {
    for (Index position = 0; position < positions; ++position) indices.push_back(position * channels + channel);
  }
  return indices;
}

}  // namespace tenon::detail
