/// Whether values are finite, at the speed of reading them.
#pragma once

#include <tenon/kernels/simd.hpp>

namespace tenon::detail {

/// Whether each value times `scale` is finite.
template <class T>
[[gnu::noinline]] bool are_finite(const T* values, Index count, T scale = 1) {
  using V = simd::Vector<T>;
  // Zero times a value is zero, or else NaN. Four sums hide the latency.
  V sums[4]{0, 0, 0, 0};
  Index index = 0;
  for (; index + 4 * V::width <= count; index += 4 * V::width) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) sums[i] = multiply_add(V::load(values + index + i * V::width) * scale, V(0), sums[i]);
  }
#pragma GCC unroll 1
  for (; index < count; index += V::width)
    sums[0] = multiply_add(V::load(values + index, count - index) * scale, V(0), sums[0]);
  return (sums[0] + sums[1] + sums[2] + sums[3]).sum() == 0;
}

}  // namespace tenon::detail
