/// Softmax of one row. The row's maximum is subtracted first, so large logits stay finite.
#pragma once

#include <cmath>

#include <tenon/kernels/cascade_sum.hpp>
#include <tenon/kernels/math.hpp>
#include <tenon/kernels/reduce.hpp>

namespace tenon::detail {

/// log(sum(exp(row))) is `shift + log(sum)`. The parts stay apart so that callers can subtract the large one first.
template <class T>
struct ExpSum {
  T shift;
  T sum;
};

/// `x - shift`, where a `shift` of infinity is the limit of a growing maximum: the elements that equal it give 0.
template <class V>
V subtract_shift(V x, V shift) {
  using simd::equal, simd::select;
  return select(equal(x, shift), V(0), x - shift);
}

/// `sum_of_exps` for a row whose maximum is infinity.
template <class T>
[[gnu::cold, gnu::noinline]] T count_infinities(const T* row, Index length, T* powers) {
  double sum = 0;
  for (Index i = 0; i < length; ++i) {
    const T power = std::isnan(row[i]) ? row[i] : row[i] == simd::infinity<T> ? 1 : 0;
    if (powers) powers[i] = power;
    sum += power;
  }
  return static_cast<T>(sum);
}

/// Also writes exp(row - shift) to `powers`, which may be `row` itself or null.
template <class T>
[[gnu::noinline]] ExpSum<T> sum_of_exps(const T* row, Index length, T* powers) {
  using V = simd::Vector<T>;
  const Index whole = length - length % V::width;
  const V last = whole < length ? V::load(row + whole, length - whole, -simd::infinity<T>) : -simd::infinity<T>;
  // A NaN that the maximum misses still shows in the sum.
  V lanes = last;
  for (Index i = 0; i < whole; i += V::width) lanes = simd::larger_or_first(lanes, V::load(row + i));
  const T largest = lanes.largest();
  if (largest == simd::infinity<T>) return {largest, count_infinities(row, length, powers)};
  const T shift = largest == -simd::infinity<T> ? 0 : largest;

  CascadeSum<V> sum;
  for (Index i = 0; i < whole; i += V::width) {
    const V power = simd::bounded_exp(V::load(row + i) - shift);
    if (powers) power.store(powers + i);
    sum.add(power);
  }
  if (whole < length) {
    const V power = simd::bounded_exp(last - shift);
    sum.add(power);
    if (powers) power.store(powers + whole, length - whole);
  }
  return {shift, sum.get_total().sum()};
}

/// Writes `scale * softmax(row)`. A row that is all minus infinity, as a mask leaves it, gives zeros.
template <class T>
[[gnu::noinline]] void softmax_row(const T* row, Index length, T* result, T scale = 1) {
  using V = simd::Vector<T>;
  const T sum = sum_of_exps(row, length, result).sum;
  const V factor = sum == 0 ? 0 : scale / sum;
  for (Index i = 0; i < length; i += V::width) (V::load(result + i, length - i) * factor).store(result + i, length - i);
}

}  // namespace tenon::detail
