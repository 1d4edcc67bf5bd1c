/// The transforms of Winograd's F(Size x Size, 3 x 3), which computes a square of outputs from (Size + 2)^2
/// products instead of 9 Size^2. The points are 0, 1, -1 and infinity, and for Size 4 also 2 and -2.
///
/// Each transform is linear and separable, so it is written for one line and applied to columns, then rows.
#pragma once

#include <tenon/kernels/math.hpp>

namespace tenon::detail::winograd {

template <int Size>
struct Input {
  static constexpr int in = Size + 2;
  static constexpr int out = Size + 2;

  template <class V>
  static void line(const V* d, V* t) {
    if constexpr (Size == 2) {
      t[0] = d[0] - d[2];
      t[1] = d[1] + d[2];
      t[2] = d[2] - d[1];
      t[3] = d[3] - d[1];
    } else {
      const V even = multiply_add(d[2], -4, d[4]);
      const V odd = multiply_add(d[1], -4, d[3]);
      const V wide_even = d[4] - d[2];
      const V wide_odd = d[3] - d[1];
      t[0] = multiply_add(d[0] - d[2], 4, wide_even);
      t[1] = even + odd;
      t[2] = even - odd;
      t[3] = multiply_add(wide_odd, 2, wide_even);
      t[4] = multiply_add(wide_odd, -2, wide_even);
      t[5] = multiply_add(wide_odd, -4, d[5] - d[3]);
    }
  }
};

template <int Size>
struct Filter {
  static constexpr int in = 3;
  static constexpr int out = Size + 2;

  template <class V>
  static void line(const V* g, V* u) {
    constexpr double scale = Size == 2 ? 0.5 : -1.0 / 6;
    u[0] = Size == 2 ? g[0] : g[0] * 0.25;
    u[1] = (g[0] + g[2] + g[1]) * scale;
    u[2] = (g[0] + g[2] - g[1]) * scale;
    if constexpr (Size == 4) {
      const V even = multiply_add(g[2], 4, g[0]);
      u[3] = multiply_add(g[1], 2, even) * (1.0 / 24);
      u[4] = multiply_add(g[1], -2, even) * (1.0 / 24);
    }
    u[Size + 1] = g[2];
  }
};

template <int Size>
struct Output {
  static constexpr int in = Size + 2;
  static constexpr int out = Size;

  template <class V>
  static void line(const V* m, V* y) {
    const V sum = m[1] + m[2];
    const V difference = m[1] - m[2];
    if constexpr (Size == 2) {
      y[0] = m[0] + sum;
      y[1] = m[3] + difference;
    } else {
      const V wide_sum = m[3] + m[4];
      const V wide_difference = m[3] - m[4];
      y[0] = m[0] + sum + wide_sum;
      y[1] = multiply_add(wide_difference, 2, difference);
      y[2] = multiply_add(wide_sum, 4, sum);
      y[3] = multiply_add(wide_difference, 8, difference) + m[5];
    }
  }
};

/// The transpose of `Output`.
template <int Size>
struct OutputGradient {
  static constexpr int in = Size;
  static constexpr int out = Size + 2;

  template <class V>
  static void line(const V* y, V* m) {
    m[0] = y[0];
    m[Size + 1] = y[Size - 1];
    if constexpr (Size == 2) {
      m[1] = y[0] + y[1];
      m[2] = y[0] - y[1];
    } else {
      const V even = y[0] + y[2];
      const V odd = y[1] + y[3];
      const V wide_even = multiply_add(y[2], 4, y[0]);
      const V wide_odd = multiply_add(y[3], 4, y[1]);
      m[1] = even + odd;
      m[2] = even - odd;
      m[3] = multiply_add(wide_odd, 2, wide_even);
      m[4] = multiply_add(wide_odd, -2, wide_even);
    }
  }
};

/// The transpose of `Filter`.
template <int Size>
struct FilterGradient {
  static constexpr int in = Size + 2;
  static constexpr int out = 3;

  template <class V>
  static void line(const V* u, V* g) {
    constexpr double scale = Size == 2 ? 0.5 : -1.0 / 6;
    const V sum = (u[1] + u[2]) * scale;
    g[1] = (u[1] - u[2]) * scale;
    if constexpr (Size == 2) {
      g[0] = u[0] + sum;
      g[2] = u[3] + sum;
    } else {
      g[0] = multiply_add(u[0], 0.25, multiply_add(u[3] + u[4], 1.0 / 24, sum));
      g[1] = multiply_add(u[3] - u[4], 1.0 / 12, g[1]);
      g[2] = multiply_add(u[3] + u[4], 1.0 / 6, sum) + u[5];
    }
  }
};

/// A square's points, `stride` apart.
template <class T>
struct Spaced {
  T* first;
  Index stride;

  T* operator[](int point) const { return first + point * stride; }
};

/// Applies `Transform` to `count` channels, a whole number of vectors. `from[point]` and `to[point]` are addresses,
/// row by row, and may be the same. `finish(value, channel, row, column)` gives what is stored.
/// Returns `finish.get_result()`.
template <class Transform, class T, class From, class To, class Finish>
[[gnu::noinline]] auto transform(const From from, const To to, Index count, const Finish initial) {
  Finish finish = initial;  // a local, which the compiler can keep in registers
  using V = simd::Vector<T>;
  constexpr int in = Transform::in;
  constexpr int out = Transform::out;
  for (Index channel = 0; channel < count; channel += V::width) {
    V half_done[out][in];
    V values[in];
    V results[out];
#pragma GCC unroll 1
    for (int column = 0; column < in; ++column) {
#pragma GCC unroll 6
      for (int row = 0; row < in; ++row) values[row] = V::load(from[row * in + column] + channel);
      Transform::line(values, results);
#pragma GCC unroll 6
      for (int row = 0; row < out; ++row) half_done[row][column] = results[row];
    }
#pragma GCC unroll 1
    for (int row = 0; row < out; ++row) {
      Transform::line(half_done[row], results);
#pragma GCC unroll 6
      for (int column = 0; column < out; ++column)
        finish(results[column], channel, row, column).store(to[row * out + column] + channel);
    }
  }
  return finish.get_result();
}

struct Unchanged {
  auto operator()(auto value, Index, int, int) const { return value; }
  void get_result() const {}
};

}  // namespace tenon::detail::winograd
