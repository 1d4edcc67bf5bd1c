/// `C = epilogue(A B + bias)` for matrices whose rows and columns are walks: blocking and threads around the tile.
///
/// A block of B is packed once and stays in the second-level cache; six rows of A at a time stay in the first.
#pragma once

#include <algorithm>

#include <tenon/kernels/map.hpp>
#include <tenon/kernels/panels.hpp>
#include <tenon/kernels/row_product.hpp>
#include <tenon/kernels/staged_band.hpp>
#include <tenon/kernels/tile.hpp>
#include <tenon/kernels/walk.hpp>

namespace tenon::detail {

/// Runs `epilogue` on `count` finished elements of the result.
template <class T>
void finish_run(const Epilogue& epilogue, T* from, Index count) {
  if (epilogue.maps.empty()) return;
  const Index first = from - static_cast<T*>(epilogue.result);
  epilogue.finish({first, first + count});
}

/// The offsets in A and C of up to `Rows` rows. The last row is repeated, to fill its tile.
template <Index Rows>
struct Band {
  Index a[Rows + tile_rows];
  Index c[Rows + tile_rows];

  Band(const Walk& a_rows, const Walk& c_rows, Range rows) {
    const Index count = rows.size();
    a_rows.offsets(rows.begin, count, a);
    c_rows.offsets(rows.begin, count, c);
    std::fill_n(a + count, tile_rows, a[count - 1]);
    std::fill_n(c + count, tile_rows, c[count - 1]);
  }

  /// Runs `epilogue` on `columns` columns from `first`, in one stretch if the rows adjoin.
  template <class T>
  [[gnu::noinline]] void finish(const Epilogue& epilogue, T* first, const Walk& c_rows, Index rows,
                                Index columns) const {
    if (epilogue.maps.empty()) return;
    if (c_rows.is_linear() && c_rows.innermost().stride == columns)
      return finish_run(epilogue, first + c[0], rows * columns);
    for (Index row = 0; row < rows; ++row) finish_run(epilogue, first + c[row], columns);
  }
};

/// A float product adds its depth blocks in C up to this depth, which is about 1,000 blocks.
inline constexpr Index max_float_depth = Index{1} << 17;

/// Computes part of a deeper product, a piece of C at a time, from chunks of the depth that it adds in double.
/// `run_chunk(chunk, rows, columns, depth)` writes those terms of `chunk`, which is `product` with nothing added to it.
template <class Gemm, class RunChunk>
[[gnu::cold, gnu::noinline]] void run_in_depth_chunks(const Gemm& product, Range rows, Range columns,
                                                      const RunChunk& run_chunk) {
  constexpr Index piece_size = 64;  // a multiple of every panel width, and 32 KiB of stack
  double totals[piece_size][piece_size];
  Gemm chunk = product;
  chunk.bias = nullptr;
  chunk.accumulate = false;
  chunk.epilogue = {};
  for (Index m = rows.begin; m < rows.end; m += piece_size) {
    for (Index n = columns.begin; n < columns.end; n += piece_size) {
      const Range piece_rows{m, std::min(rows.end, m + piece_size)};
      const Range piece_columns{n, std::min(columns.end, n + piece_size)};
      const auto for_each_row = [&](const auto& visit) {
        for (Index row = m; row < piece_rows.end; ++row)
          visit(product.c + product.c_rows.offset(row) + n, totals[row - m]);
      };
      const Index width = piece_columns.size();
      for_each_row([&](const auto* c, double* total) {
        for (Index i = 0; i < width; ++i) total[i] = product.accumulate ? c[i] : product.bias ? product.bias[n + i] : 0;
      });
      for (Index k = 0, depth = product.a_depth.size(); k < depth; k += max_float_depth / 2) {
        run_chunk(chunk, piece_rows, piece_columns, Range{k, std::min(depth, k + max_float_depth / 2)});
        for_each_row([&](const auto* c, double* total) {
          for (Index i = 0; i < width; ++i) total[i] += c[i];
        });
      }
      for_each_row([&](auto* c, const double* total) {
        std::copy_n(total, width, c);
        finish_run(product.epilogue, c, width);
      });
    }
  }
}

template <class T>
struct Product {
  const T* a = nullptr;
  Walk a_rows{};
  Walk a_depth{};
  const T* b = nullptr;
  Walk b_depth{};
  Loop b_columns{};
  const T* packed = nullptr;  ///< all of B as packed panels, if the caller has that
  T* c = nullptr;             ///< overlaps neither A nor B; its columns are contiguous
  Walk c_rows{};
  const T* bias = nullptr;
  bool accumulate = false;  ///< add to C, instead of to the bias
  Epilogue epilogue{};

  [[gnu::noinline]] void run(Threads threads = {}) const {
    const Index m = a_rows.size();
    const Index n = b_columns.count;
    if (m == 0 || n == 0) return;
    if (a_depth.size() == 0) return run_without_depth();
    // Each thread reads all of the operand that is not split, so split the larger, if it divides fairly.
    const Index panels = ceil_divide(n, panel_width<T>);
    const bool fair = panels % threads.parts() == 0 || panels >= Index{4} * threads.parts();
    // But packed weights that fit in every cache cost nothing to share, and whole rows suit the steps around.
    const bool is_cached =
        packed && n * a_depth.size() <= 2 * block_elements && m >= Index{2} * tile_rows * threads.parts();
    const bool by_columns = (n >= m && fair && !is_cached) || (m < Index{tile_rows} * threads.parts() && panels > 1);
    threads.each_part([&](int part) {
      if (by_columns) {
        run({0, m}, threads.share(part, n, panel_width<T>));
      } else {
        run(threads.share(part, m, 2), {0, n});
      }
    });
  }

 private:
  /// 128 KiB: half of the stack that a kernel may use, and a quarter of a small second-level cache.
  static constexpr Index block_elements = Index{128} * 1024 / sizeof(T);

  using Staged = StagedBand<T, band_rows + 2>;

  /// The part of the product that one packed block of B contributes.
  struct Block {
    Range depth;
    Range columns;
    const Index* a_depth;
    Panels<T> b;  ///< starts at the block's first row and column
    bool first;
    bool last;
    Index first_row = 0;
    const T* next = nullptr;  ///< the packed block that follows, if it has as many panels
    Index next_step = 0;      ///< the bytes of each of its panels to prefetch on each pass of a tile
    T* stage = nullptr;       ///< room to copy a band of a transposed A into
  };

  bool is_row_major() const { return b_columns.stride == 1 && b_depth.is_linear(); }

  /// A and B are empty, and may be null.
  [[gnu::noinline]] void run_without_depth() const {
    const Index bytes = b_columns.count * Index{sizeof(T)};
    for (Index row = 0; row < c_rows.size(); ++row) {
      T* const to = c + c_rows.offset(row);
      if (!accumulate) bias ? copy_bytes(to, bias, bytes) : zero_bytes(to, bytes);
      finish_run(epilogue, to, b_columns.count);
    }
  }

  [[gnu::noinline]] void run(Range rows, Range columns) const {
    if (rows.size() == 0) return;
    if (a_rows.size() == 1 && a_depth.is_contiguous() && !accumulate) columns.begin = run_one_row(columns);
    if (columns.size() == 0) return;
    if (const Index depth = a_depth.size(); std::same_as<T, double> || depth <= max_float_depth) {
      return run_blocks(rows, columns, {0, depth});
    }
    run_in_depth_chunks(*this, rows, columns,
                        [](const Product& chunk, auto... ranges) { chunk.run_blocks(ranges...); });
  }

  /// The size of the fewest equal blocks, in multiples of `grain` and of at most `most`, that cover `total`.
  static Index even_share(Index total, Index most, Index grain) {
    return round_up(total <= most ? total : ceil_divide(total, ceil_divide(total, most)), grain);
  }

  /// Returns the first column that is left to do.
  Index run_one_row(Range columns) const {
    if (!packed && !is_row_major()) return columns.begin;
    const Index depth = a_depth.size();
    if (!packed && columns.size() % simd::Vector<T>::width != 0) columns.end -= columns.size() % panel_width<T>;
    Epilogue rest = epilogue;
    const auto panels = packed ? Panels<T>::packed(packed, depth) : Panels<T>::row_major(b, b_depth.innermost().stride);
    RowProduct<T>{a, depth, panels, bias, c, rest.take_relu()}.run(columns);
    finish_run(rest, c + columns.begin, columns.size());
    return columns.end;
  }

  [[gnu::noinline]] void run_blocks(Range rows, Range columns, Range depth) const {
    alignas(cache_line) T buffer[block_elements];
    Index a_offsets[max_block_depth];
    const bool stages = Staged::pays(a_rows, a_depth, columns.size());
    const Index room = block_elements - (stages ? Staged::elements : 0);
    const Index block_depth = even_share(depth.size(), stages ? Staged::most_depth : max_block_depth, 1);
    const Index block_columns = even_share(
        columns.size(), std::max<Index>(1, room / block_depth / panel_width<T>) * panel_width<T>, panel_width<T>);
    for (Index k = depth.begin; k < depth.end; k += block_depth) {
      const Range slab{k, std::min(depth.end, k + block_depth)};
      a_depth.offsets(k, slab.size(), a_offsets);
      for (Index n = columns.begin; n < columns.end; n += block_columns) {
        const Range strip{n, std::min(columns.end, n + block_columns)};
        Block block{slab,
                    strip,
                    a_offsets,
                    panels_of(slab, strip, rows.size(), buffer),
                    k == depth.begin,
                    slab.end == depth.end};
        if (stages) block.stage = buffer + room;
        if (packed) look_ahead(block, rows, columns);
        for (Index m = rows.begin; m < rows.end;) {
          // A stub of a band would waste part of a tile.
          const Index end = rows.end - m > band_rows + 2 ? m + band_rows : rows.end;
          run_band(block, {m, end});
          m = end;
        }
      }
    }
  }

  void look_ahead(Block& block, Range rows, Range columns) const {
    const bool wraps = block.columns.end == columns.end;
    const Index column = wraps ? columns.begin : block.columns.end;
    if ((wraps && block.last) || column + block.columns.size() > b_columns.count) return;
    block.first_row = rows.begin;
    block.next = Panels<T>::packed(packed, b_depth.size()).at(wraps ? block.depth.end : block.depth.begin, column);
    block.next_step =
        PrefetchStream::over(block.next, panel_width<T> * Index{sizeof(T)}, ceil_divide(rows.size(), tile_rows)).step;
  }

  Panels<T> panels_of(Range depth, Range columns, Index rows, T* buffer) const {
    if (packed) {
      Panels<T> panels = Panels<T>::packed(packed, b_depth.size());
      panels.data = panels.at(depth.begin, columns.begin);
      return panels;
    }
    // Packing does not pay for a block that is hardly reused, or so small that it is all in cache anyway.
    const Index stride = b_depth.innermost().stride;
    const bool small = rows <= Index{2} * tile_rows || depth.size() * stride <= block_elements / 8;
    if (is_row_major() && small && columns.size() % panel_width<T> == 0) {
      return Panels<T>::row_major(b + depth.begin * stride + columns.begin, stride);
    }
    Index offsets[max_block_depth];
    b_depth.offsets(depth.begin, depth.size(), offsets);
    pack_panels(b + columns.begin * b_columns.stride, offsets, depth.size(), b_columns.stride, columns.size(), buffer,
                depth.size() * panel_width<T>);
    return Panels<T>::packed(buffer, depth.size());
  }

  [[gnu::noinline]] void run_band(const Block& block, Range rows) const {
    Band<band_rows + 2> band(a_rows, c_rows, rows);
    const Index count = rows.size();
    Epilogue rest = block.last ? epilogue : Epilogue{};
    const auto touch = LastTouch<T>::take(rest, c, whole_tiles<T>(b_columns.count) == b_columns.count);
    Tile<T> tile{a,       nullptr, block.a_depth, block.depth.size(),         nullptr, block.b.row_stride,
                 nullptr, nullptr, nullptr,       accumulate || !block.first, touch};
    Staged staged;
    if (block.stage) staged.fill(tile, a_rows, rows, band.a, block.stage);
    for (Index row = 0, height = 0; row < count; row += height) {
      height = tile_height(count - row);
      const Index tiles_done = (rows.begin - block.first_row + row) / tile_rows;
      auto next = reinterpret_cast<std::uintptr_t>(block.next ? block.next : block.b.data) +
                  tiles_done * tile.depth * block.next_step;
      tile.a_rows = band.a + row;
      tile.c_rows = band.c + row;
      tile.b = block.b.data;
      for (Index n = block.columns.begin; n < block.columns.end; n += panel_width<T>, tile.b += block.b.panel_stride) {
        const Index columns = std::min(panel_width<T>, block.columns.end - n);
        const int vectors = vectors_covering<T>(columns);
        tile.ahead = {next, block.next_step};
        if (block.next) next += block.b.panel_stride * sizeof(T);
        tile.c = c + n;
        if (touch.scale) tile.touch = touch.from(n);
        tile.bias = bias ? bias + n : nullptr;
        if (columns == vectors * simd::Vector<T>::width) {
          multiply_tile(tile, height, vectors);
        } else {
          multiply_ragged_tile(tile, std::min(height, count - row), columns);
        }
      }
    }
    band.finish(rest, c + block.columns.begin, c_rows, count, block.columns.size());
  }
};

/// What a product costs, in the multiply-adds that `Threads` counts. Reading B once is the floor.
inline Index product_work(Index rows, Index depth, Index columns) {
  return (rows + 6) * depth * columns;
}

}  // namespace tenon::detail
