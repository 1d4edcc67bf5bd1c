/// One row times a matrix: a dense layer at batch 1.
///
/// The tile would wait on the latency of its few sums, so this keeps eight going: across columns
/// where there are enough, and across the depth where there are not.
#pragma once

#include <algorithm>

#include <tenon/kernels/cascade_sum.hpp>
#include <tenon/kernels/math.hpp>
#include <tenon/kernels/panels.hpp>
#include <tenon/kernels/threads.hpp>

namespace tenon::detail {

template <class T>
struct RowProduct {
  const T* a;
  Index depth;
  Panels<T> b;  ///< readable for whole vectors
  const T* bias;
  T* c;
  bool relu;

  /// Computes these columns of `c`. The first is a multiple of `panel_width`.
  void run(Range columns) const { depth <= max_sequential_terms ? run_blocks(columns) : run_in_chunks(columns); }

 private:
  /// Adds chunks of the depth in double.
  [[gnu::noinline]] void run_in_chunks(Range columns) const {
    constexpr Index piece_size = 256;  // a multiple of every panel width
    T partial[piece_size];
    double totals[piece_size];
    for (Index n = columns.begin; n < columns.end; n += piece_size) {
      const Index width = std::min(piece_size, columns.end - n);
      std::fill_n(totals, width, 0.0);
      for (Index k = 0; k < depth; k += max_sequential_terms) {
        const Panels<T> panels{b.at(k, n), b.row_stride, b.panel_stride};
        const T* const start = bias && k == 0 ? bias + n : nullptr;
        RowProduct{a + k, std::min(max_sequential_terms, depth - k), panels, start, partial, false}.run_blocks(
            {0, width});
        for (Index i = 0; i < width; ++i) totals[i] += partial[i];
      }
      for (Index i = 0; i < width; ++i) c[n + i] = relu && totals[i] < 0 ? 0 : static_cast<T>(totals[i]);
    }
  }

  void run_blocks(Range columns) const {
    constexpr Index width = simd::Vector<T>::width;
    for (Index at = columns.begin; at < columns.end;) {
      const Index left = columns.end - at;
      if (left > 7 * width) {
        at += block<8>(at, left);
      } else if (left > 3 * width) {
        at += block<4>(at, left);
      } else if (left > width) {
        at += block<2>(at, left);
      } else {
        at += block<1>(at, left);
      }
    }
  }

  /// Computes `Vectors` vectors of columns, of which the last may be cut short by `left`.
  template <int Vectors>
  [[gnu::noinline]] Index block(Index first, Index left) const {
    using V = simd::Vector<T>;
    constexpr int splits = 8 / Vectors;
    const Index last = left - (Vectors - 1) * V::width;
    V sums[splits][Vectors];
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) {
      sums[0][v] = bias ? V::load(bias + first + v * V::width, v + 1 < Vectors ? V::width : last) : 0;
#pragma GCC unroll 8
      for (int split = 1; split < splits; ++split) sums[split][v] = 0;
    }

    const T* row = b.at(0, first);
    const auto add_row = [&, panel = b.panel_stride, step = b.row_stride](V(&into)[Vectors], V value) {
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v) {
        into[v] = multiply_add(value, V::load(row + v / tile_vectors * panel + v % tile_vectors * V::width), into[v]);
      }
      row += step;
    };
    const T* next = a;
    const T* const end = a + depth;
    for (const T* const whole_end = end - (depth & (splits - 1)); next != whole_end; next += splits) {
#pragma GCC unroll 8
      for (int split = 0; split < splits; ++split) add_row(sums[split], next[split]);
    }
    if constexpr (splits > 1) {
#pragma GCC unroll 1
      for (; next != end; ++next) add_row(sums[0], *next);
    }

    const V floor = relu ? 0 : -simd::infinity<T>;
    T* const to = c + first;
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) {
#pragma GCC unroll 8
      for (int split = splits - 1; split > 0; --split) sums[split / 2][v] = sums[split / 2][v] + sums[split][v];
      simd::larger_or_first(sums[0][v], floor).store(to + v * V::width, v + 1 < Vectors ? V::width : last);
    }
    return Vectors * V::width;
  }
};

/// One row times a narrow matrix that is stored a column at a time. `depth` is whole vectors.
template <class T>
void multiply_by_columns(const T* a, Index depth, const T* b, Index columns, const T* bias, T* c) {
  using V = simd::Vector<T>;
#pragma GCC unroll 1
  for (Index n = 0; n < columns; ++n, b += depth) {
    V even = 0;
    V odd = 0;
    Index k = 0;
    for (; k + 2 * V::width <= depth; k += 2 * V::width) {
      even = multiply_add(V::load(a + k), V::load(b + k), even);
      odd = multiply_add(V::load(a + k + V::width), V::load(b + k + V::width), odd);
    }
    if (k < depth) odd = multiply_add(V::load(a + k), V::load(b + k), odd);
    c[n] = (even + odd).sum() + (bias ? bias[n] : 0);
  }
}

}  // namespace tenon::detail
