/// The right-hand matrix of a product, laid out for the tile.
///
/// A packed panel is `panel_width` columns wide, zero-padded, with its rows one after another.
#pragma once

#include <algorithm>
#include <bit>

#include <tenon/kernels/call.hpp>
#include <tenon/kernels/tile.hpp>
#include <tenon/kernels/walk.hpp>

namespace tenon::detail {

/// Element (k, n) is at `data[k * row_stride + n / panel_width * panel_stride + n % panel_width]`.
/// That covers packed panels, and a row-major matrix read where it lies.
template <class T>
struct Panels {
  const T* data;
  Index row_stride;
  Index panel_stride;

  static Panels packed(const T* data, Index depth) { return {data, panel_width<T>, depth * panel_width<T>}; }
  static Panels row_major(const T* data, Index row_stride) { return {data, row_stride, panel_width<T>}; }

  const T* at(Index k, Index column) const {
    const Index within = column & (panel_width<T> - 1);
    return data + k * row_stride + (column >> std::countr_zero(std::size_t{panel_width<T>})) * panel_stride + within;
  }
};

/// The deepest block that a product takes at once. Six such rows of A stay in the first-level cache.
inline constexpr Index max_block_depth = 512;

/// How far ahead a copy prefetches. Short pieces of far-apart rows defeat the hardware's prefetcher.
inline constexpr Index rows_ahead = 8;

/// Packs the matrix whose element (k, n) is `from[rows[k] + n * column_stride]`.
template <class T>
[[gnu::noinline]] void pack_panels(const T* from, const Index* rows, Index depth, Index column_stride, Index columns,
                                   T* to, Index panel_stride) {
  using V = simd::Vector<T>;
  constexpr Index width = panel_width<T>;
  const Index padded = round_up(columns, width);
  const auto target = [&](Index k, Index n) { return to + n / width * panel_stride + k * width + n % width; };
  if (column_stride == 1) {
    for (Index k = 0; k < depth; ++k) {
      const T* row = from + rows[k];
      const T* later = from + rows[std::min(k + rows_ahead, depth - 1)];
      for (Index n = 0; n < padded; n += V::width) {
        if (n < columns) __builtin_prefetch(later + n);
        (n < columns ? V::load(row + n, columns - n) : V(0)).store(target(k, n));
      }
    }
    return;
  }
  for (Index n = 0; n < padded; n += V::width) {
    for (Index k = 0; k < depth;) {
      Index run = 1;
      while (run < V::width && k + run < depth && rows[k + run] == rows[k] + run) ++run;
      if (run == V::width && n + V::width <= columns) {
        simd::transpose_square(from + rows[k] + n * column_stride, column_stride, target(k, n), width);
        k += run;
        continue;
      }
      for (const Index end = k + run; k < end; ++k) {
        V(0).store(target(k, n));
        const Index last = std::min(columns, n + V::width);
#pragma GCC unroll 1
        for (Index i = n; i < last; ++i) target(k, n)[i - n] = from[rows[k] + i * column_stride];
      }
    }
  }
}

/// Packs the whole matrix whose element (k, n) is `from[k * rows.stride + n * columns.stride]`.
template <class T>
[[gnu::noinline]] void pack_matrix(const T* from, Loop rows, Loop columns, T* to) {
  Index offsets[max_block_depth];
  for (Index first = 0; first < rows.count; first += max_block_depth) {
    const Index count = std::min(max_block_depth, rows.count - first);
    Walk(rows.count, rows.stride).offsets(first, count, offsets);
    pack_panels(from, offsets, count, columns.stride, columns.count, to + first * panel_width<T>,
                rows.count * panel_width<T>);
  }
}

/// So few columns would leave most lanes idle.
template <class T>
bool is_narrow(Index columns) {
  return 2 * columns <= simd::Vector<T>::width;
}

/// Packs operand `Operand`, read as a matrix of its last axis by all the others, or as the transpose of that.
/// The one panel of a narrow matrix is followed by its columns, one after another.
template <class T, int Operand, bool Transposed = false>
struct MatrixPacker {
  static Index depth(const Extents& shape) { return Transposed ? shape[-1] : shape.rows(); }
  static Index columns(const Extents& shape) { return Transposed ? shape.rows() : shape[-1]; }

  static Index bytes(std::span<const Buffer> weights) {
    const Index n = columns(weights[0].shape);
    return depth(weights[0].shape) * (round_up(n, panel_width<T>) + (is_narrow<T>(n) ? n : 0)) * Index{sizeof(T)};
  }

  static void pack(std::span<const Buffer> weights, void* packed) {
    const Index k = depth(weights[0].shape);
    const Index n = columns(weights[0].shape);
    pack_matrix(weights[0].as<T>(), {k, Transposed ? 1 : n}, {n, Transposed ? k : 1}, static_cast<T*>(packed));
    if (!is_narrow<T>(n)) return;
    const Walk by_column{{n, Transposed ? k : 1}, {k, Transposed ? 1 : n}};
    gather(static_cast<T*>(packed) + k * panel_width<T>, weights[0].data, sizeof(T), by_column, 0, k * n);
  }

  static constexpr const Packer* get_transposed() {
    if constexpr (Transposed) {
      return nullptr;
    } else {
      return &MatrixPacker<T, Operand, true>::packer;
    }
  }

  [[gnu::visibility("hidden")]] static constexpr Packer packer{Operand, 1, bytes, pack, get_transposed()};
};

}  // namespace tenon::detail
