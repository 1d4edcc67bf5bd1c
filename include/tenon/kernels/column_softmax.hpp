/// Softmax and its kin over the middle axis of `[outer, length, inner]`, a vector of columns at a time.
#pragma once

#include <tenon/kernels/softmax.hpp>

namespace tenon::detail {

template <class T>
struct ColumnSoftmax {
  using V = simd::Vector<T>;

  Index outer;
  Index length;
  Index inner;

  void softmax(const T* values, T* result, Threads threads) const {
    for_each_vector(threads, [&](Index first, Index, Index count) {
      const V sum = exps(values + first, count, result + first).sum;
      const V factor = select(equal(sum, 0), 0, 1 / sum);
      for (Index i = 0, at = first; i < length; ++i, at += inner)
        (V::load(result + at, count) * factor).store(result + at, count);
    });
  }

  void log_softmax(const T* values, T* result, Threads threads) const {
    for_each_vector(threads, [&](Index first, Index, Index count) {
      const auto [shift, sum] = exps(values + first, count, nullptr);
      const V log_sum = select(equal(sum, 0), 0, simd::log(sum));
      for (Index i = 0, at = first; i < length; ++i, at += inner)
        (subtract_shift(V::load(values + at, count), shift) - log_sum).store(result + at, count);
    });
  }

  /// Writes `[outer, inner]`.
  void logsumexp(const T* values, T* result, Threads threads) const {
    for_each_vector(threads, [&](Index first, Index reduced, Index count) {
      const auto [shift, sum] = exps(values + first, count, nullptr);
      (shift + simd::log(sum)).store(result + reduced, count);
    });
  }

 private:
  /// Calls `visit(the offset of its first row, its offset in [outer, inner], the columns left)`.
  template <class Visit>
  void for_each_vector(Threads threads, const Visit& visit) const {
    const Index vectors = ceil_divide(inner, V::width);
    threads.split(outer * vectors, 1, [&](Range range) {
      for (Index task = range.begin; task < range.end; ++task) {
        const Index block = task / vectors;
        const Index column = task % vectors * V::width;
        visit(block * length * inner + column, block * inner + column, inner - column);
      }
    });
  }

  /// As `sum_of_exps`, for each of `count` columns.
  [[gnu::noinline]] ExpSum<V> exps(const T* values, Index count, T* powers) const {
    V largest = -simd::infinity<T>;
    for (Index i = 0; i < length; ++i) largest = simd::maximum(largest, V::load(values + i * inner, count));
    const V shift = select(equal(largest, -simd::infinity<T>), 0, largest);
    CascadeSum<V> sum;
    for (Index i = 0; i < length; ++i) {
      const V power = simd::exp(subtract_shift(V::load(values + i * inner, count), shift));
      if (powers) power.store(powers + i * inner, count);
      sum.add(power);
    }
    return {shift, sum.get_total()};
  }
};

}  // namespace tenon::detail
