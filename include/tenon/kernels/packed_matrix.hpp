/// A right-hand matrix that a kernel packs once and then multiplies by many times.
#pragma once

#include <algorithm>
#include <array>

#include <tenon/kernels/row_product.hpp>

namespace tenon::detail {

/// Rows of a product, listed one by one with their offsets in A and in C.
class ListedRows {
 public:
  static constexpr Index capacity = band_rows;

  ListedRows() = default;

  ListedRows(Index count, Index a_stride, Index c_stride) {
    for (Index row = 0; row < count; ++row) add(row * a_stride, row * c_stride);
  }

  /// The row also fills what is left of its tile, until others follow.
  void add(Index a, Index c) {
    std::fill_n(a_ + count_, short_tile_rows, a);
    std::fill_n(c_ + count_, short_tile_rows, c);
    ++count_;
  }

  Index size() const { return count_; }
  const Index* a() const { return a_; }
  const Index* c() const { return c_; }

 private:
  Index a_[capacity + tile_rows];
  Index c_[capacity + tile_rows];
  Index count_ = 0;
};

template <class T>
struct PackedMatrix {
  const T* data;
  Index depth;

  /// A multiple of the cache line, so that what follows it in scratch memory is aligned too.
  static Index elements(Index depth, Index columns) {
    return round_up(depth * round_up(columns, panel_width<T>), cache_line / Index{sizeof(T)});
  }

  /// Element (k, n) is `from[k * rows.stride + n * columns.stride]`.
  static PackedMatrix pack(const T* from, Loop rows, Loop columns, T* to) {
    pack_matrix(from, rows, columns, to);
    return {to, rows.count};
  }

  struct Extras {
    const T* bias = nullptr;  ///< readable for whole tiles
    bool accumulate = false;  ///< add to C, instead of to the bias
    PrefetchQueue* wanted = nullptr;
  };

  /// The first `columns` of `C = A B`. A's rows have `used` values each, and leave out the rows of B beyond those.
  /// Each panel stays in the first-level cache while all the rows pass over it.
  [[gnu::noinline]] void multiply(const T* a, const ListedRows& rows, Index used, T* c, Index columns,
                                  const Extras& extras = {}) const {
    const Panels<T> panels = Panels<T>::packed(data, depth);
    if (rows.size() == 1) {
      T* const row = c + *rows.c();
      return RowProduct<T>{a + *rows.a(), used, panels, extras.accumulate ? row : extras.bias, row, false}.run(
          {0, columns});
    }
    PrefetchQueue nothing;
    PrefetchQueue& wanted = extras.wanted ? *extras.wanted : nothing;
    wanted.pace(ceil_divide(columns, panel_width<T>) * ceil_divide(rows.size(), tile_rows) * used);
    for (Index k = 0; k == 0 || k < used; k += block_depth) {
      for (Index n = 0; n < columns; n += panel_width<T>) {
        Tile<T> tile{.a = a + k,
                     .a_rows = rows.a(),
                     .a_depth = adjoining.data(),
                     .depth = std::min(block_depth, used - k),
                     .b = panels.at(k, n),
                     .b_stride = panel_width<T>,
                     .c = c + n,
                     .c_rows = rows.c(),
                     .bias = extras.bias ? extras.bias + n : nullptr,
                     .accumulate = extras.accumulate || k > 0};
        multiply_panel(tile, rows.size(), std::min(panel_width<T>, columns - n), wanted);
      }
    }
  }

 private:
  static constexpr Index block_depth = 256;
  static constexpr auto adjoining = [] {
    std::array<Index, block_depth> offsets{};
    for (Index k = 0; k < block_depth; ++k) offsets[k] = k;
    return offsets;
  }();

  static void multiply_panel(Tile<T>& tile, Index rows, Index columns, PrefetchQueue& wanted) {
    if (columns == whole_tiles<T>(columns)) return multiply_rows(tile, rows, vectors_covering<T>(columns), wanted);
    for (Index height = 0; rows > 0; rows -= height, tile.a_rows += height, tile.c_rows += height) {
      height = tile_height(rows);
      multiply_ragged_tile(tile, std::min(height, rows), columns);
    }
  }
};

}  // namespace tenon::detail
