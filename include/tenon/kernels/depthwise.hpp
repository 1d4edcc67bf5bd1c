/// The products of a depthwise convolution, which has one filter for each channel.
///
/// Each channel's product has a single column, which would leave the tile's vectors empty. Neighbouring
/// channels are neighbours in A, B and C alike, so a vector takes several of those products at once.
#pragma once

#include <algorithm>

#include <tenon/kernels/product.hpp>

namespace tenon::detail {

template <class T>
struct DepthwiseProduct {
  const Product<T>& first;  ///< the product of channel 0
  Index channels;

  [[gnu::noinline]] void run(Threads threads) const {
    threads.split(first.a_rows.size(), 1, [&](Range rows) {
      const Index depth = first.a_depth.size();
      if (std::same_as<T, double> || depth <= max_float_depth) return run_blocks(rows, {0, channels}, {0, depth});
      run_in_depth_chunks(first, rows, {0, channels}, [&](const Product<T>& chunk, auto... ranges) {
        DepthwiseProduct{chunk, channels}.run_blocks(ranges...);
      });
    });
  }

 private:
  using V = simd::Vector<T>;

  /// A filter's gradient sums over pixels, and this many stay in cache while all its taps read them.
  static constexpr Index block_depth = 128;

  struct Offsets {
    Index depth;
    Index a_depth[block_depth];
    Index b_depth[block_depth];
  };

  [[gnu::noinline]] void run_blocks(Range rows, Range columns, Range depth) const {
    Offsets offsets;
    for (Index k = depth.begin; k == 0 || k < depth.end; k += block_depth) {
      offsets.depth = std::min(block_depth, depth.end - k);
      first.a_depth.offsets(k, offsets.depth, offsets.a_depth);
      first.b_depth.offsets(k, offsets.depth, offsets.b_depth);
      for (Index row = rows.begin; row < rows.end; row += band_rows) {
        run_band(offsets, {row, std::min(rows.end, row + band_rows)}, columns, k > depth.begin,
                 k + block_depth >= depth.end);
      }
    }
  }

  [[gnu::noinline]] void run_band(const Offsets& offsets, Range rows, Range columns, bool accumulate, bool last) const {
    const Band<band_rows> band(first.a_rows, first.c_rows, rows);
    Epilogue rest = last ? first.epilogue : Epilogue{};
    const auto touch = LastTouch<T>::take(rest, first.c, channels % V::width == 0);
    for (Index row = 0; row < rows.size(); row += tile_rows) {
      Index channel = columns.begin;
      for (; channel + V::width <= columns.end; channel += V::width)
        tile<true>(offsets, band.a + row, band.c + row, channel, accumulate, touch);
      if (channel < columns.end) tile<false>(offsets, band.a + row, band.c + row, channel, accumulate, touch);
    }
    band.finish(rest, first.c + columns.begin, first.c_rows, rows.size(), columns.size());
  }

  template <bool Whole>
  void tile(const Offsets& offsets, const Index* a_rows, const Index* c_rows, Index channel, bool accumulate,
            LastTouch<T> touch) const {
    const Index count = Whole ? V::width : channels - channel;
    const T* a[tile_rows];
    const T* const b = first.b + channel;
    T* const c = first.c + channel;
    const V bias = first.bias && !accumulate ? V::load(first.bias + channel, count) : 0;
    V sums[tile_rows];
#pragma GCC unroll 8
    for (int row = 0; row < tile_rows; ++row) {
      sums[row] = bias;
      a[row] = apart(first.a + channel + a_rows[row]);
    }
    for (Index k = 0; k < offsets.depth; ++k) {
      const V weight = V::load(b + offsets.b_depth[k], count).in_register();
#pragma GCC unroll 8
      for (int row = 0; row < tile_rows; ++row)
        sums[row] = multiply_add(V::load(a[row] + offsets.a_depth[k], count), weight, sums[row]);
    }
    if (accumulate) {
#pragma GCC unroll 8
      for (int row = 0; row < tile_rows; ++row) sums[row] = sums[row] + V::load(c + c_rows[row], count);
    }
#pragma GCC unroll 8
    for (int row = 0; row < tile_rows; ++row) touch(sums[row], channel).store(c + c_rows[row], count);
  }
};

}  // namespace tenon::detail
