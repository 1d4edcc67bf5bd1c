/// Finds where Winograd's method would be inaccurate.
///
/// Its transforms mix all the pixels of a square, so every output of the square gets a rounding error in proportion to
/// the largest input, about 1e-6 of it, whether or not it reads that input.
#pragma once

#include <algorithm>
#include <cmath>

#include <tenon/kernels/finite.hpp>
#include <tenon/kernels/last_touch.hpp>

namespace tenon::detail::winograd {

/// The last step of the output transform. It also screens the square, since an outlier shows in the outputs that read
/// it. That costs three instructions a vector, where `has_outlier` would add a tenth to a narrow layer.
template <class T>
struct FinishAndScreen {
  using V = simd::Vector<T>;

  const T* bias;
  LastTouch<T> post_ops;
  int row_count;  ///< of the outputs that lie in the image
  int column_count;
  T max_ratio;  ///< of the sum of the magnitudes to the least
  V magnitude_sum = 0;
  V least_magnitude = std::numeric_limits<T>::max();

  /// For normal values the ratio of `value_count` magnitudes is about 0.64 of that count's square.
  static T get_max_ratio(Index value_count) { return static_cast<T>(5 * value_count * value_count) / 2; }

  V operator()(V value, Index channel, int row, int column) {
    if (row < row_count && column < column_count) {
      magnitude_sum = magnitude_sum + simd::abs(value);
      least_magnitude = simd::smaller_or_first(least_magnitude, simd::abs(value));
    }
    return post_ops(value + V::load(bias + channel), channel);
  }

  /// Positive if the square may have an outlier, and not finite if an output is not.
  T get_result() const { return multiply_add(least_magnitude, -max_ratio, magnitude_sum).sum(); }
};

/// Whether one of `row_count` by `column_count` outputs reads only inputs far below the largest of the square.
/// `pixels` lists the square's `Side` by `Side` inputs. A window of zeros is held to the error of a window of ones.
template <int Side, class T>
[[gnu::noinline]] bool has_outlier(const T* const* pixels, Index channels, int row_count, int column_count) {
  using V = simd::Vector<T>;
  constexpr T max_ratio = 32;  // keeps the error below 1e-4 of the window's largest input
  T magnitudes[Side * Side];
  T largest = 0;
#pragma GCC unroll 1
  for (int point = 0; point < Side * Side; ++point) {
    V lanes = 0;
    for (Index c = 0; c < channels; c += V::width)
      lanes = simd::larger_or_first(lanes, simd::abs(V::load(pixels[point] + c)));
    magnitudes[point] = lanes.largest();
    largest = std::max(largest, magnitudes[point]);
  }
#pragma GCC unroll 1
  for (int output = 0; output < row_count * column_count; ++output) {
    const T* const corner = magnitudes + output / column_count * Side + output % column_count;
    T window = 0;
    for (int tap = 0; tap < 9; ++tap) window = std::max(window, corner[tap / 3 * Side + tap % 3]);
    if (largest > max_ratio * (window == 0 ? 1 : window)) return true;
  }
  return false;
}

/// The sum of the magnitudes of `point_count` rows, `stride` apart, of `count` values.
template <class T>
[[gnu::noinline]] T sum_magnitudes(const T* values, Index point_count, Index stride, Index count) {
  using V = simd::Vector<T>;
  V sums[2]{0, 0};
  for (Index point = 0; point < point_count; ++point, values += stride) {
    std::swap(sums[0], sums[1]);
    for (Index i = 0; i < count; i += V::width) sums[0] = sums[0] + simd::abs(V::load(values + i));
  }
  return (sums[0] + sums[1]).sum();
}

/// The most that the magnitudes of a filter gradient may shrink in its last transform before cancellation has cost it
/// its accuracy. Normal values shrink by 2.6 for squares of 2, and by 250 for squares of 4.
template <int Size>
inline constexpr int max_gradient_cancellation = Size == 2 ? 200 : 4000;

}  // namespace tenon::detail::winograd
