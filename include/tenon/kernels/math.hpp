/// Elementary functions of a vector, right for every input: zeros, denormals, infinities and NaN included.
#pragma once

#include <cmath>
#include <limits>
#include <numbers>

#include <tenon/kernels/simd.hpp>

namespace tenon::detail::simd {

template <class T>
inline constexpr T infinity = std::numeric_limits<T>::infinity();

template <class T>
Vector<T> relu(Vector<T> x) {
  return larger_or_first(x, Vector<T>(0));
}

/// For x up to 88. Results below the least normal number may be zero, and that of minus infinity is.
template <class T>
Vector<T> bounded_exp(Vector<T> x) {
  if constexpr (std::same_as<T, float>) return clamped_exp(x);
  return select(x < (std::numeric_limits<T>::min_exponent - 1) * std::numbers::ln2, 0, clamped_exp(x));
}

template <class T>
Vector<T> exp(Vector<T> x) {
  if constexpr (std::same_as<T, double>) return bounded_exp(x);
  const auto large = x > 88;
  return clamped_exp(select(large, x - 1, x)) * select(large, std::numbers::e, Vector<T>(1));
}

template <class T>
Vector<T> log(Vector<T> x) {
  const auto tiny = x < std::numeric_limits<T>::min();
  return clamped_log(select(tiny, x * 0x1p64, x)) - select(tiny, 64 * std::numbers::ln2, Vector<T>(0));
}

/// log(1 + x), without losing a small x in the sum.
template <class T>
Vector<T> log1p(Vector<T> x) {
  const Vector<T> sum = x + 1;
  const Vector<T> corrected = clamped_log(sum) * (x / (sum - 1));
  return select(equal(sum, 1), x, select(equal(sum, infinity<T>), x, corrected));
}

/// exp(x) - 1, without losing a small x in the difference.
template <class T>
Vector<T> expm1(Vector<T> x) {
  if constexpr (std::same_as<T, double>) {
    const Vector<T> power = exp(x);
    const Vector<T> corrected = (power - 1) * (x / clamped_log(power));
    return select(equal(power, 1), x, select(abs(x) < 1, corrected, power - 1));
  } else {
    // By halves, so that the scale is finite up to where the result is.
    const auto [half, rest, series] = exp_parts<1>(smaller_or_first(larger_or_first(x, Vector<T>(-20)), Vector<T>(89)));
    return select(abs(x) < 0x1p-24, x, multiply_add(rest * series, half, half - 0.5) * 2);
  }
}

/// log(1 + x) for x from 0 to 1. In float it is the series of `2 atanh(x / (2 + x))`.
template <class T>
Vector<T> log1p_of_fraction(Vector<T> x) {
  if constexpr (std::same_as<T, double>) return log1p(x);
  const Vector<T> ratio = x / (x + 2);
  const Vector<T> z = ratio * ratio;
  Vector<T> series = 2.0 / 13;
#pragma GCC unroll 6
  for (int odd = 11; odd > 0; odd -= 2) series = multiply_add(series, z, 2.0 / odd);
  return ratio * series;
}

/// `tanh(x / Scale) / Scale`, for a power of two. It is a minimax fit, within 3 ulps, whose two halves are equally
/// long and so run side by side. Past the point where it reaches its bound it grows on, for the caller to clamp.
template <int Scale>
Vector<float> unclamped_tanh(Vector<float> x) {
  constexpr float shrink = 1.0F / (Scale * Scale);
  const Vector<float> z = smaller_or_first(x * x, Vector<float>(9.02F * 9.02F / shrink));
  const auto series = [z](float factor, float a, float b, float c, float d) {
    const float first = factor * shrink;
    const float second = first * shrink;
    const Vector<float> high = multiply_add(z, d * second * shrink * shrink, c * second * shrink);
    return multiply_add(multiply_add(multiply_add(high, z, b * second), z, a * first), z, factor);
  };
  const Vector<float> above = series(shrink, 0.133826872F, 0.00349745756F, 2.06358204e-5F, 1.33842878e-8F);
  const Vector<float> below = series(1, 0.467160084F, 0.0258843605F, 3.28851716e-4F, 7.79024796e-7F);
  return x * above / below;
}

template <class T>
Vector<T> tanh(Vector<T> x) {
  if constexpr (std::same_as<T, double>) {
    const Vector<T> grown = expm1(2 * clamp(x, 20.0));
    return grown / (grown + 2);
  } else {
    return clamp(unclamped_tanh<1>(x), 1.0F);
  }
}

template <class T>
Vector<T> sigmoid(Vector<T> x) {
  if constexpr (std::same_as<T, double>) {
    return 1 / (1 + clamped_exp(-x));
  } else {
    // The scale overflows by 89, so that a large negative x gives zero, and stays zero when `silu` multiplies by x.
    const auto [scale, rest, series] =
        exp_parts<0>(smaller_or_first(larger_or_first(-x, Vector<T>(-88)), Vector<T>(89)));
    return 1 / (1 + multiply_add(series, rest, 1) * scale);
  }
}

/// The standard normal density.
template <class T>
Vector<T> normal_pdf(Vector<T> x) {
  return bounded_exp(x * x * -0.5) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
}

/// The standard normal distribution function. For float it is formula 26.2.17 of Abramowitz and Stegun, within 7.5e-8.
template <class T>
Vector<T> normal_cdf(Vector<T> x, Vector<T> density) {
  if constexpr (std::same_as<T, double>) {
    return (x * (-1 / std::numbers::sqrt2)).each_lane([](T value) { return std::erfc(value) / 2; });
  } else {
    const Vector<T> t = 1 / multiply_add(abs(x), 0.2316419, 1);
    Vector<T> series = multiply_add(t, 1.330274429, -1.821255978);
    series = multiply_add(series, t, 1.781477937);
    series = multiply_add(series, t, -0.356563782);
    series = multiply_add(series, t, 0.319381530);
    const Vector<T> tail = series * t * density;
    return select(x < 0, tail, 1 - tail);
  }
}

}  // namespace tenon::detail::simd
