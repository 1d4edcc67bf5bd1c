/// The register tile behind every product: dense layers, convolutions and their gradients.
///
/// It computes a few rows by a few vectors of `C = start + A B`, where `A(row, k)` is
/// `a[a_rows[row] + a_depth[k]]`. Two tables of offsets describe a plain matrix, its transpose and the
/// patches of an image alike, so nothing is copied into an im2col buffer.
#pragma once

#include <tenon/kernels/last_touch.hpp>
#include <tenon/kernels/prefetch.hpp>
#include <tenon/kernels/simd.hpp>

namespace tenon::detail {

/// Six rows of accumulators, one row of B and one broadcast take 15 of 16 registers, or 29 of 32.
inline constexpr int tile_rows = 6;
inline constexpr int tile_vectors = simd::registers == 32 ? 4 : 2;

/// The height of the only other tile, which fits what sixes would leave a stub of.
inline constexpr int short_tile_rows = 4;

/// Rows whose offsets are listed, and whose epilogue runs, at once.
inline constexpr Index band_rows = Index{8} * tile_rows;

/// The columns of B that one tile covers.
template <class T>
[[gnu::visibility("hidden")]] inline constexpr Index panel_width = tile_vectors * simd::Vector<T>::width;

template <class T>
struct Tile {
  const T* a;
  const Index* a_rows;
  const Index* a_depth;
  Index depth;
  const T* b;  ///< row `k` starts at `b + k * b_stride`, and is readable for whole vectors
  Index b_stride;
  T* c;  ///< row `row` starts at `c + c_rows[row]`, and is writable for whole vectors
  const Index* c_rows;
  const T* bias;    ///< the start of each column's sum, or null for zero
  bool accumulate;  ///< add C instead
  LastTouch<T> touch{};
  PrefetchStream ahead{};
};

/// The same address, in a register of its own. g++ would otherwise rebuild it from others on every pass of a loop.
template <class T>
const T* apart(const T* address) {
  asm("" : "+r"(address));
  return address;
}

/// A table may repeat its last row, for a C with fewer rows than the tile.
template <class T, int Rows, int Vectors>
[[gnu::noinline, gnu::visibility("hidden")]] void multiply_tile(const Tile<T>& tile) {
  using V = simd::Vector<T>;
  V sums[Rows][Vectors];
  const T* a[Rows];
#pragma GCC unroll 8
  for (int row = 0; row < Rows; ++row) {
    static constexpr T zeros[panel_width<T>]{};
    const T* start = tile.bias && !tile.accumulate ? tile.bias : zeros;
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) sums[row][v] = V::load(start + v * V::width);
    a[row] = apart(tile.a + tile.a_rows[row]);
  }

  const T* b = tile.b;
  PrefetchStream ahead = tile.ahead;
  for (const Index *offset = tile.a_depth, *end = offset + tile.depth; offset != end; ++offset, b += tile.b_stride) {
    ahead.fetch();
    V weights[Vectors];
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) weights[v] = V::load(b + v * V::width).in_register();
#pragma GCC unroll 8
    for (int row = 0; row < Rows; ++row) {
      const V value = a[row][*offset];
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v) sums[row][v] = multiply_add(value, weights[v], sums[row][v]);
    }
  }

  // C comes last, so that each term is rounded at the size of this block's sum and not of the whole.
  if (tile.accumulate) {
#pragma GCC unroll 8
    for (int row = 0; row < Rows; ++row) {
      const T* const from = tile.c + tile.c_rows[row];
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v) sums[row][v] = sums[row][v] + V::load(from + v * V::width);
    }
  }

  if (tile.touch.scale) {
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) {
#pragma GCC unroll 8
      for (int row = 0; row < Rows; ++row) sums[row][v] = tile.touch.scaled(sums[row][v], v * V::width);
    }
  }
  const V floor = tile.touch.floor;
  T* const c = tile.c;
  const Index* const c_rows = tile.c_rows;
#pragma GCC unroll 8
  for (int row = 0; row < Rows; ++row) {
    T* const to = c + c_rows[row];
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) simd::larger_or_first(sums[row][v], floor).store(to + v * V::width);
  }
}

/// The vectors of the narrowest tile that covers `columns`: a power of two, which keeps the tiles few.
template <class T>
int vectors_covering(Index columns) {
  constexpr Index width = simd::Vector<T>::width;
  return columns <= width ? 1 : columns <= 2 * width ? 2 : tile_vectors;
}

/// The rows to take next, of the `left` that remain.
inline Index tile_height(Index left) {
  return left <= short_tile_rows || (left > tile_rows && left <= Index{2} * short_tile_rows) ? short_tile_rows
                                                                                             : tile_rows;
}

/// `columns`, rounded up to what whole tiles cover. Computing those spares a ragged tile its copies.
template <class T>
Index whole_tiles(Index columns) {
  const Index left = columns % panel_width<T>;
  return left == 0 ? columns : columns - left + vectors_covering<T>(left) * simd::Vector<T>::width;
}

/// Runs the tile of `height` rows by `vectors`.
template <class T>
void multiply_tile(const Tile<T>& tile, Index height, int vectors) {
  const bool tall = height == tile_rows;
  if (vectors == tile_vectors) {
    tall ? multiply_tile<T, tile_rows, tile_vectors>(tile) : multiply_tile<T, short_tile_rows, tile_vectors>(tile);
  } else if (vectors == 2) {
    tall ? multiply_tile<T, tile_rows, 2>(tile) : multiply_tile<T, short_tile_rows, 2>(tile);
  } else {
    tall ? multiply_tile<T, tile_rows, 1>(tile) : multiply_tile<T, short_tile_rows, 1>(tile);
  }
}

/// A tile whose last vector would pass the end of C's rows goes through a staging area.
template <class T>
[[gnu::noinline, gnu::visibility("hidden")]] void multiply_ragged_tile(const Tile<T>& tile, Index rows, Index columns) {
  constexpr Index width = panel_width<T>;
  static constexpr Index stage_rows[tile_rows]{0, width, 2 * width, 3 * width, 4 * width, 5 * width};
  using V = simd::Vector<T>;
  const int vectors = vectors_covering<T>(columns);
  const auto read = [&](const T* from, T* to) {
#pragma GCC unroll 1
    for (Index n = 0; n < vectors * V::width; n += V::width)
      (n < columns ? V::load(from + n, columns - n) : V(0)).store(to + n);
  };
  const Index height = tile_height(rows);
  T stage[tile_rows * width];
  Tile<T> staged = tile;
  staged.c = stage;
  staged.c_rows = stage_rows;
  if (tile.accumulate) {
#pragma GCC unroll 1
    for (Index row = 0; row < height; ++row) read(tile.c + tile.c_rows[row], stage + row * width);
  } else if (tile.bias) {
    read(tile.bias, stage);
    staged.bias = stage;
  }
  multiply_tile(staged, height, vectors);
#pragma GCC unroll 1
  for (Index row = 0; row < rows; ++row) {
#pragma GCC unroll 1
    for (Index n = 0; n < columns; n += V::width) {
      // A last vector that overlaps the one before is quicker than a part of one.
      const Index first = std::max<Index>(0, std::min(n, columns - V::width));
      V::load(stage + row * width + first).store(tile.c + tile.c_rows[row] + first, columns);
    }
  }
}

/// Runs tiles down `rows` rows of one panel, and uses `tile` up. A copy would read in wide pieces what was just written
/// in narrow ones, and so wait for the last tile's results to reach the cache.
template <class T>
[[gnu::noinline]] void multiply_rows(Tile<T>& tile, Index rows, int vectors, PrefetchQueue& wanted) {
  for (Index height = 0; rows > 0; rows -= height) {
    height = tile_height(rows);
    tile.ahead = wanted.next(tile.depth, tile.b);
    multiply_tile(tile, height, vectors);
    tile.a_rows += height;
    tile.c_rows += height;
  }
}

}  // namespace tenon::detail
