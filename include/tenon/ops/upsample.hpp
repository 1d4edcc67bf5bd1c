/// Upsampling by whole factors: [batch, sizes..., channels] -> [batch, sizes * factors..., channels].
///
/// It repeats the nearest value. With `interpolate` it is linear or bilinear between pixel centres, as in PyTorch
/// with `align_corners=False`.
#pragma once

#include <algorithm>

#include <tenon/ops/step.hpp>
#include <tenon/ops/window.hpp>

namespace tenon {

struct Interpolate {};
inline constexpr Interpolate interpolate{};

namespace detail {

/// Along one axis. It is linear, so its gradient is its transpose and the other way round.
template <bool Transposed>
struct Stretch {
  static constexpr Traits traits{.name = Transposed ? "upsample_gradient" : "upsample"};
  int axis;
  int factor;
  bool linear;

  constexpr Verdict rule(const Dims& x) const {
    Dims result = x;
    result[axis] = x[axis] * factor;
    return result;
  }

  /// Ok position `i` is `(1 - share) * coarse[left] + share * coarse[left + 1]`.
  struct Source {
    Index left;
    double share;
  };

  Source source_of(Index i, Index coarse_length) const {
    if (!linear) return {i / factor, 0};
    const double position =
        std::clamp((static_cast<double>(i) + 0.5) / factor - 0.5, 0.0, static_cast<double>(coarse_length - 1));
    const auto left = static_cast<Index>(position);
    return {left, position - static_cast<double>(left)};
  }

  template <class T>
  void run(const Call& call) const {
    const Extents& coarse = Transposed ? call.result.shape : call.shape(0);
    const Index length = coarse[axis];
    const Index inner = coarse.product(axis + 1, coarse.rank);
    call.threads.split(coarse.product(0, axis) * length, 1, [&](Range rows) {
      for (Index row = rows.begin; row < rows.end; ++row) {
        const Index line = row / length * length;
        if constexpr (Transposed) {
          collect(call.in<T>(0) + line * factor * inner, row - line, length, inner, call.out<T>() + row * inner);
        } else {
          expand(call.in<T>(0) + line * inner, row - line, length, inner, call.out<T>() + line * factor * inner);
        }
      }
    });
  }

  template <class T>
  void expand(const T* coarse, Index position, Index length, Index inner, T* fine) const {
    for (Index i = position * factor; i < (position + 1) * factor; ++i) {
      const Source source = source_of(i, length);
      const T* left = coarse + source.left * inner;
      const auto share = static_cast<T>(source.share);
      if (share == 0) {
        std::copy_n(left, inner, fine + i * inner);
      } else {
        for (Index n = 0; n < inner; ++n) fine[i * inner + n] = (1 - share) * left[n] + share * left[inner + n];
      }
    }
  }

  template <class T>
  void collect(const T* fine, Index position, Index length, Index inner, T* total) const {
    std::fill_n(total, inner, T{0});
    const Index reach = linear ? 1 : 0;
    for (Index i = std::max<Index>(0, position - reach) * factor; i < std::min(length, position + reach + 1) * factor;
         ++i) {
      const Source source = source_of(i, length);
      const auto weight = static_cast<T>(source.left == position       ? 1 - source.share
                                         : source.left + 1 == position ? source.share
                                                                       : 0);
      if (weight == 0) continue;
      for (Index n = 0; n < inner; ++n) total[n] += weight * fine[i * inner + n];
    }
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return emit<T>(Stretch<!Transposed>{axis, factor, linear}, at.dims(0), {at.upstream().node});
  }

  void describe(AttributeSink& sink) const {
    sink.add("axis", {axis});
    sink.add("factor", {factor});
    sink.add("linear", {linear});
  }
};

template <auto Factor, auto... Options>
struct Upsample {
  static constexpr Traits traits{.name = "upsample", .composes = true};
  static constexpr bool linear = has_option<Interpolate, Options...>;

  static constexpr Verdict rule(const Dims& x) {
    if (x.rank != 3 && x.rank != 4) return "the input must be [batch, sizes..., channels], with one size or two";
    if (!Window::of(x.rank - 2, Factor).is_valid || sizeof...(Options) > (linear ? 1 : 0))
      return "an option is unknown or out of range";
    return x;
  }

  template <class X>
  static auto compose(const X& x) {
    constexpr Window factors = Window::of(X::rank - 2, Factor);
    const auto wide = apply<Stretch<false>{X::rank - 2, factors.taps[1], linear}>(x);
    if constexpr (X::rank == 3) {
      return wide;
    } else {
      return apply<Stretch<false>{1, factors.taps[0], linear}>(wide);
    }
  }
};

}  // namespace detail

/// `upsample<2>(x)`, or with a factor for each axis, `upsample<kernel<2, 3>, interpolate>(x)`.
template <auto Factor, auto... Options, Operand X>
auto upsample(const X& x) {
  return detail::checked(detail::apply<detail::Upsample<Factor, Options...>{}>(x));
}

template <auto Factor, auto... Options>
auto upsample(std::string_view name = {}) {
  return detail::step<detail::Upsample<Factor, Options...>{}>(name);
}

}  // namespace tenon
