/// Reductions over the middle axis of `[outer, length, inner]`.
///
/// Long runs are halved recursively, so a sum's rounding error grows with the logarithm of its length.
#pragma once

#include <algorithm>
#include <limits>

#include <tenon/core/bytes.hpp>
#include <tenon/kernels/simd.hpp>
#include <tenon/kernels/threads.hpp>

namespace tenon::detail {

/// `Fold` has `identity<T>` and `value(a, b)`, on numbers and on vectors.
template <class Fold, class T>
struct Reduction {
  static constexpr T identity = Fold::template identity<T>;

  /// Folds `length` contiguous values.
  [[gnu::noinline]] static T row(const T* values, Index length) {
    if constexpr (Floating<T>) {
      using V = simd::Vector<T>;
      if (length > 256 * V::width) {
        const Index half = round_up(length / 2, 4 * V::width);
        return Fold::value(row(values, half), row(values + half, length - half));
      }
      if (length >= 2 * V::width) return long_row(values, length);
    }
    return short_row(values, length);
  }

  /// Folds `length` rows, `stride` apart, into the `count` values at `result`.
  [[gnu::noinline]] static void columns(const T* values, Index length, Index stride, Index count, T* result) {
    for (Index first = 0; first < count; first += block) {
      column_block(values + first, length, stride, std::min(block, count - first), result + first);
    }
  }

  /// `partials` has room for `threads.parts() * inner` values.
  static void run(const T* values, Index outer, Index length, Index inner, T* result, T* partials, Threads threads) {
    const auto fold = [inner](const T* from, Index count, T* to) {
      if (inner == 1) {
        *to = row(from, count);
      } else {
        columns(from, count, inner, inner, to);
      }
    };
    const bool by_length = outer == 1 && threads.parts() > 1;
    threads.each_part([&](int part) {
      const Range range = threads.share(part, by_length ? length : outer);
      if (by_length) return fold(values + range.begin * inner, range.size(), partials + part * inner);
      for (Index i = range.begin; i < range.end; ++i) fold(values + i * length * inner, length, result + i * inner);
    });
    if (by_length) fold(partials, threads.parts(), result);
  }

 private:
  static constexpr Index block = 256;

  static T short_row(const T* values, Index length) {
    T total = identity;
#pragma GCC unroll 1
    for (Index i = 0; i < length; ++i) total = Fold::value(total, values[i]);
    return total;
  }

  static T long_row(const T* values, Index length) {
    using V = simd::Vector<T>;
    V totals[4]{identity, identity, identity, identity};
    Index i = 0;
    for (; i + 4 * V::width <= length; i += 4 * V::width) {
#pragma GCC unroll 4
      for (int j = 0; j < 4; ++j) totals[j] = Fold::value(totals[j], V::load(values + i + j * V::width));
    }
#pragma GCC unroll 1
    for (; i < length; i += V::width) totals[0] = Fold::value(totals[0], V::load(values + i, length - i, identity));
    T lanes[V::width];
    Fold::value(Fold::value(totals[0], totals[1]), Fold::value(totals[2], totals[3])).store(lanes);
    return short_row(lanes, V::width);
  }

  [[gnu::noinline]] static void column_block(const T* values, Index length, Index stride, Index count, T* result) {
    if (length <= 64) return few_rows(values, length, stride, count, result);
    T halves[2 * block];
    column_block(values, length / 2, stride, count, halves);
    column_block(values + length / 2 * stride, length - length / 2, stride, count, halves + block);
    few_rows(halves, 2, block, count, result);
  }

  [[gnu::noinline]] static void few_rows(const T* values, Index length, Index stride, Index count, T* result) {
    Index n = 0;
    if constexpr (Floating<T>) {
      using V = simd::Vector<T>;
      for (; count >= V::width && n < count; n += 2 * V::width) {
        // The last vectors step back to fit, and compute some columns twice.
        const Index left = std::min(n, count - V::width);
        const Index right = std::min(n + V::width, count - V::width);
        V totals[2]{identity, identity};
        for (Index i = 0; i < length; ++i) {
          totals[0] = Fold::value(totals[0], V::load(values + i * stride + left));
          totals[1] = Fold::value(totals[1], V::load(values + i * stride + right));
        }
        totals[0].store(result + left);
        totals[1].store(result + right);
      }
    }
#pragma GCC unroll 1
    for (; n < count; ++n) {
      T total = identity;
#pragma GCC unroll 1
      for (Index i = 0; i < length; ++i) total = Fold::value(total, values[i * stride + n]);
      result[n] = total;
    }
  }
};

struct SumFold {
  template <class T>
  static constexpr T identity = 0;

  template <class V>
  static V value(V a, V b) {
    if constexpr (Integer<V>) {
      __builtin_add_overflow(a, b, &a);  // wraps, where `+` would be undefined
      return a;
    } else {
      return a + b;
    }
  }
};

struct MaxFold {
  template <class T>
  static constexpr T identity = Floating<T> ? -std::numeric_limits<T>::infinity() : std::numeric_limits<T>::lowest();

  template <class V>
  static V value(V a, V b) {
    return simd::maximum(a, b);
  }
};

struct MinFold {
  template <class T>
  static constexpr T identity = Floating<T> ? std::numeric_limits<T>::infinity() : std::numeric_limits<T>::max();

  template <class V>
  static V value(V a, V b) {
    return simd::minimum(a, b);
  }
};

}  // namespace tenon::detail
