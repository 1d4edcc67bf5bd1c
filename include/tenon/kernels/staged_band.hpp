/// A band of a transposed left-hand matrix, copied together, as in the gradient of weights.
///
/// Where it lies, a tile takes a cache line for each k, and such lines evict one another. In the copy, each vector of
/// rows has one stretch of memory.
#pragma once

#include <algorithm>

#include <tenon/kernels/panels.hpp>

namespace tenon::detail {

template <class T, Index MostRows>
class StagedBand {
  using V = simd::Vector<T>;

  /// The rows adjoin in runs no shorter than a band, so it breaks at most once.
  static constexpr Index most_groups = ceil_divide(MostRows, V::width) + 1;

 public:
  static constexpr Index most_depth = 640 / sizeof(T);
  static constexpr Index elements = most_groups * most_depth * V::width;

  /// Only if several panels will read the copy, and the matrix does not fit in the first-level cache as it is.
  static bool pays(const Walk& a_rows, const Walk& a_depth, Index columns) {
    const auto [run, stride] = a_rows.innermost();
    if (stride != 1 || run <= (a_rows.is_linear() ? tile_rows : MostRows) || columns <= 2 * panel_width<T>)
      return false;
    const Index bytes = a_depth.innermost().stride * Index{sizeof(T)};
    return bytes > 2 * cache_line && a_depth.size() * bytes > Index{16} * 1024;
  }

  /// Copies the tile's `rows` to `room`, and points the tile and the band's table of `row_offsets` there.
  [[gnu::noinline]] void fill(Tile<T>& tile, const Walk& a_rows, Range rows, Index* row_offsets, T* room) {
    constexpr Index group_stride = most_depth * V::width;
    const Index run = a_rows.innermost().count;
    const T* starts[most_groups];
    Index readable[most_groups];
    Index groups = 0;
    Index lane = 0;
    Index left = run - rows.begin % run;
    for (Index row = 0; row < rows.size(); ++row) {
      if (lane == 0) {
        starts[groups] = tile.a + row_offsets[row];
        readable[groups++] = left;
      }
      row_offsets[row] = (groups - 1) * group_stride + lane;
      lane = left == 1 ? 0 : (lane + 1) % V::width;
      left = left == 1 ? run : left - 1;
    }
    std::fill_n(row_offsets + rows.size(), tile_rows, row_offsets[rows.size() - 1]);

    for (Index k = 0; k < tile.depth; ++k) {
      const Index from = tile.a_depth[k];
      const Index later = tile.a_depth[std::min(k + 2 * rows_ahead, tile.depth - 1)];
      depth_offsets_[k] = k * V::width;
#pragma GCC unroll 1
      for (Index group = 0; group < groups; ++group) {
        __builtin_prefetch(starts[group] + later);
        V::load(starts[group] + from, readable[group]).store(room + group * group_stride + k * V::width);
      }
    }
    tile.a = room;
    tile.a_depth = depth_offsets_;
  }

 private:
  Index depth_offsets_[most_depth];
};

}  // namespace tenon::detail
