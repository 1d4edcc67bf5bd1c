/// Pooling over one spatial axis or two: [batch, sizes..., channels] -> [batch, sizes'..., channels].
///
/// The stride defaults to the window, and the padding to none. Padding never wins a maximum, and a NaN always does.
/// An average counts padding as zeros, as PyTorch's does, unless `exclude_padding` or `same` is given.
#pragma once

#include <tenon/kernels/pooling.hpp>
#include <tenon/ops/reductions.hpp>
#include <tenon/ops/window.hpp>

namespace tenon {
namespace detail {

struct Pool {
  Window window;

  constexpr Verdict rule(const Dims& x) const {
    if (window.dilation[0] * window.dilation[1] * window.groups != 1) return "takes no dilation or groups";
    for (int axis = 0; axis < 2; ++axis) {
      if (std::max(window.before[axis], window.after[axis]) >= window.taps[axis])
        return "the padding must be less than the window";
    }
    return window.slide_over(x);
  }

  void describe(AttributeSink& sink) const { window.describe(sink); }
};

struct MaxPoolGradient : Pool {
  static constexpr Traits traits{.name = "max_pool_gradient", .fuses = true};

  template <class T>
  void run(const Call& call) const {
    Pooling<T>{window.sliding(call.shape(0), call.shape(1))}.maximum_gradient(call.in<T>(0), call.in<T>(1),
                                                                              call.in<T>(2), call);
  }
};

struct MaxPool : Pool {
  static constexpr Traits traits{.name = "max_pool", .checks_sizes = true};

  template <class T>
  void run(const Call& call) const {
    Pooling<T>{window.sliding(call.shape(0), call.result.shape)}.maximum(call.in<T>(0), call);
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return emit<T>(MaxPoolGradient{{window}}, at.dims(0), {at.input(0).node, at.output().node, at.upstream().node});
  }
};

/// It is linear, so it and its gradient are each other's gradients.
template <bool Transposed>
struct AveragePool : Pool {
  static constexpr Traits traits{
      .name = Transposed ? "avg_pool_gradient" : "avg_pool", .fuses = Transposed, .checks_sizes = !Transposed};

  template <class T>
  void run(const Call& call) const {
    if constexpr (Transposed) {
      const Pooling<T> pooling{window.sliding(call.result.shape, call.shape(0))};
      pooling.average_gradient(call.in<T>(0), {counted(0, pooling.height), counted(1, pooling.width)}, call);
    } else {
      const Pooling<T> pooling{window.sliding(call.shape(0), call.result.shape)};
      pooling.average(call.in<T>(0), {counted(0, pooling.height), counted(1, pooling.width)}, call);
    }
  }

  Range counted(int axis, const Slide& slide) const {
    if (window.skips_padding || window.pad == Window::Pad::same) return {0, slide.input};
    return {-slide.before, slide.input + window.padding_after(axis)};
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return emit<T>(AveragePool<!Transposed>{{window}}, at.dims(0), {at.upstream().node});
  }
};

/// Reduction `Op` over all spatial axes.
template <class Op, Text Name>
struct GlobalPool {
  static constexpr Traits traits{.name = Name.view(), .composes = true};

  static constexpr Verdict rule(const Dims& x) {
    return x.rank == 3 || x.rank == 4 ? Verdict(x)
                                      : Verdict("the input must be [batch, sizes..., channels], with one size or two");
  }

  template <class X>
  static auto compose(const X& x) {
    return apply<std::conditional_t<X::rank == 3, Over<Op, 1>, Over<Op, 1, 2>>{}>(x);
  }
};

/// Pool `Op`, over as many spatial axes as its input has.
template <class Op, auto Size, auto... Options>
struct Pooled {
  static constexpr Traits traits{.name = Op::traits.name, .composes = true};

  static constexpr Op for_rank(int rank) {
    Window window = Window::of(rank == 3 ? 1 : 2, Size, valid);
    std::copy_n(window.taps, 2, window.stride);
    (window.set(Options), ...);
    return {{window}};
  }

  static constexpr Verdict rule(const Dims& x) { return for_rank(x.rank).rule(x); }

  template <class X>
  static auto compose(const X& x) {
    return apply<for_rank(X::rank)>(x);
  }
};

}  // namespace detail

/// `max_pool<3, stride<2>, padding<1>>(x)`
template <auto Size, auto... Options, Operand X>
auto max_pool(const X& x) {
  return detail::checked(detail::apply<detail::Pooled<detail::MaxPool, Size, Options...>{}>(x));
}

template <auto Size, auto... Options>
auto max_pool(std::string_view name = {}) {
  return detail::step<detail::Pooled<detail::MaxPool, Size, Options...>{}>(name);
}

template <auto Size, auto... Options, Operand X>
auto avg_pool(const X& x) {
  return detail::checked(detail::apply<detail::Pooled<detail::AveragePool<false>, Size, Options...>{}>(x));
}

template <auto Size, auto... Options>
auto avg_pool(std::string_view name = {}) {
  return detail::step<detail::Pooled<detail::AveragePool<false>, Size, Options...>{}>(name);
}

/// [batch, sizes..., channels] -> [batch, channels]
template <Operand X>
auto global_avg_pool(const X& x) {
  return detail::checked(detail::apply<detail::GlobalPool<detail::Mean, "global_avg_pool">{}>(x));
}

inline auto global_avg_pool(std::string_view name = {}) {
  return detail::step<detail::GlobalPool<detail::Mean, "global_avg_pool">{}>(name);
}

/// [batch, sizes..., channels] -> [batch, channels]
template <Operand X>
auto global_max_pool(const X& x) {
  return detail::checked(detail::apply<detail::GlobalPool<detail::Extreme<true>, "global_max_pool">{}>(x));
}

inline auto global_max_pool(std::string_view name = {}) {
  return detail::step<detail::GlobalPool<detail::Extreme<true>, "global_max_pool">{}>(name);
}

}  // namespace tenon
