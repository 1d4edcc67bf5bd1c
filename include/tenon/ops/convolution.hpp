/// Convolution, as cross-correlation over channels-last data.
///
/// `conv2d`: [batch, height, width, channels] with weights [kernel, kernel, channels / groups, filters]
/// and an optional bias [filters] -> [batch, height', width', filters]. `conv1d` has one spatial axis.
/// The default padding is half the kernel on both sides. A 3 x 3 kernel over 16 channels or more may take Winograd's
/// method.
#pragma once

#include <tenon/kernels/winograd.hpp>
#include <tenon/ops/step.hpp>
#include <tenon/ops/window.hpp>

namespace tenon {
namespace detail {

/// Images, weights and outputs are tied by one trilinear form. An op takes two and gives the third, so the
/// three ops are one another's gradients.
enum class Unknown : std::uint8_t { output, input, weights };

/// The kernel. The compiler picks it, so that a program compiles only those it uses.
enum class Method : std::uint8_t { direct, depthwise, winograd2, winograd4 };

template <class T, Method How>
using ConvolutionKernel =
    std::conditional_t<How == Method::winograd2 || How == Method::winograd4,
                       Winograd<T, How == Method::winograd2 ? 2 : 4>, Convolution<T, How == Method::depthwise>>;

template <Unknown Gives, Method How = Method::direct>
struct Convolve {
  static constexpr Traits traits{.name = Gives == Unknown::output  ? "convolution"
                                         : Gives == Unknown::input ? "convolution_transpose"
                                                                   : "convolution_weights_gradient",
                                 .fuses = Gives != Unknown::weights};
  Window window;

  // Operands: (input, weights, bias), (output, weights, bias), or (input, output).
  template <class T>
  [[gnu::noinline]] ConvolutionKernel<T, How> geometry(const Call& call) const {
    const Extents& input = Gives == Unknown::input ? call.result.shape : call.shape(0);
    const Extents& output = Gives == Unknown::output ? call.result.shape : call.shape(Gives == Unknown::input ? 0 : 1);
    return {{window.sliding(input, output), output[-1], window.groups}};
  }

  Index work(const Call& call) const { return geometry<float>(call).work(); }

  [[gnu::cold]] Index multiply_adds(const Call& call) const {
    const ConvolutionSizes sizes = geometry<float>(call);
    return sizes.pixels() * sizes.depth() * sizes.filters;
  }

  template <class T>
  [[gnu::cold]] Index scratch(const Call& call) const {
    if constexpr (Gives == Unknown::output) return geometry<T>(call).forward_scratch(call.threads);
    if constexpr (Gives == Unknown::input) return geometry<T>(call).input_gradient_scratch(call.threads);
    if constexpr (Gives == Unknown::weights) return geometry<T>(call).filter_gradient_scratch(call.threads);
  }

  template <class T>
  const Packer* packer() const {
    return Gives == Unknown::output && window.groups == 1 ? &ConvolutionKernel<T, How>::packer : nullptr;
  }

  template <class T>
  void run(const Call& call) const {
    [[maybe_unused]] const T* bias = call.inputs.size() > 2 ? call.in<T>(2) : nullptr;
    if constexpr (Gives == Unknown::output) geometry<T>(call).forward(call.in<T>(0), call.in<T>(1), bias, call);
    if constexpr (Gives == Unknown::input) geometry<T>(call).input_gradient(call.in<T>(0), call.in<T>(1), bias, call);
    if constexpr (Gives == Unknown::weights) geometry<T>(call).filter_gradient(call.in<T>(0), call.in<T>(1), call);
  }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    if (operand == 2) return at.upstream();
    Node* upstream = at.upstream().node;
    Node* input = Gives == Unknown::input ? upstream : at.input(0).node;
    Node* weights = Gives == Unknown::weights ? upstream : at.input(1).node;
    Node* output = Gives == Unknown::output ? upstream : at.input(Gives == Unknown::input ? 0 : 1).node;
    const Dims& dims = at.dims(operand);
    if (operand == 0 && Gives != Unknown::input)
      return emit<T>(Convolve<Unknown::input, How>{window}, dims, {output, weights});
    if (operand == 1 && Gives != Unknown::weights)
      return emit<T>(Convolve<Unknown::weights, How>{window}, dims, {input, output});
    return emit<T>(Convolve<Unknown::output, How>{window}, dims, {input, weights});
  }

  void describe(AttributeSink& sink) const { window.describe(sink); }
};

/// The op that users call: `Convolve`, with the rule.
template <int Rank, Method How = Method::direct>
struct Conv : Convolve<Unknown::output, How> {
  using Convolve<Unknown::output, How>::window;
  static constexpr Traits traits{.name = Rank == 1 ? "conv1d" : "conv2d", .fuses = true, .checks_sizes = true};

  [[gnu::cold]] constexpr Verdict rule(const Dims& x, const Dims& weights) const {
    if (weights.rank != Rank + 2)
      return Rank == 1 ? "weights must be [kernel, in, out]" : "weights must be [kernel, kernel, in, out]";
    if (window.taps[0] * window.taps[1] == 0) return "the kernel needs static sizes above 0";
    if (window.rounds_up || window.skips_padding) return "that option is for pools";
    Verdict verdict = window.slide_over(x);
    if (verdict.broken_rule) return verdict;
    if (x[-1] != weights[-2] * window.groups) return "channel counts differ";
    if (weights[-1] / window.groups * window.groups != weights[-1]) return "groups must divide the filters";
    verdict.dims[-1] = weights[-1];
    return verdict;
  }

  constexpr Verdict rule(const Dims& x, const Dims& weights, const Dims& bias) const {
    if (weights.rank > 0 && bias != Dims{weights[-1]}) return "the bias must be [filters]";
    return rule(x, weights);
  }
};

/// The window of a convolution with these weights, whose kernel must have static sizes.
template <int Rank, class Weights, auto... Options>
constexpr Window window_for() {
  Window window = Window::of(Rank, Options...);
  if constexpr (!Poisoned<Weights>) {
    constexpr Dims dims = shape_of<Weights>::dims;
    for (int axis = 0; axis < Rank && dims.rank == Rank + 2; ++axis) {
      window.taps[2 - Rank + axis] = static_cast<int>(dims[axis].size);
    }
  }
  return window;
}

/// The method with the fewest multiplications for an image whose output is `y`, counting a read of the weights too.
constexpr Method cheapest_method(const Dims& y, Index weights_per_tap) {
  if (!y[1].is_static() || !y[2].is_static()) return Method::winograd4;
  // Weights too large for the caches take as long to read as 16 rows take to multiply by them.
  const Index least_rows = weights_per_tap > Index{128} * 128 ? 16 : 4;
  const auto rows = [&](Index size) {
    return std::max(least_rows, ceil_divide(y[1].size, size) * ceil_divide(y[2].size, size));
  };
  const Index direct = 7 * rows(1);  // not 9, for the transforms that the others need
  if (direct <= 16 * rows(2) && direct <= 36 * rows(4)) return Method::direct;
  return 36 * rows(4) <= 16 * rows(2) ? Method::winograd4 : Method::winograd2;
}

template <class X, class Weights>
constexpr Method method_for([[maybe_unused]] const Window& window) {
  if constexpr (Poisoned<X> || Poisoned<Weights>) {
    return Method::direct;
  } else if constexpr (!Floating<dtype_of<X>> || X::rank < 3 || Weights::rank != X::rank) {
    return Method::direct;
  } else {
    constexpr Dims dims = shape_of<Weights>::dims;
    if (window.groups > 1) return dims[-2] == 1 && dims[-1] == window.groups ? Method::depthwise : Method::direct;
    const Verdict output = window.slide_over(shape_of<X>::dims);
    for (int axis = 0; axis < 2; ++axis) {
      const Index size = dims[axis - 2].size;
      const bool plain = window.taps[axis] == 3 && window.stride[axis] == 1 && window.dilation[axis] == 1;
      if (!plain || size < 16 || size % simd::Vector<dtype_of<X>>::width != 0 || output.broken_rule)
        return Method::direct;
    }
    return cheapest_method(output.dims, dims[-2].size * dims[-1].size);
  }
}

template <int Rank, auto... Options, class X, class Weights, class... Bias>
auto convolve(const X& x, const Weights& weights, const Bias&... bias) {
  constexpr Window window = window_for<Rank, Weights, Options...>();
  return apply<Conv<Rank, method_for<X, Weights>(window)>{{window}}>(x, weights, bias...);
}

}  // namespace detail

/// `conv2d<stride<2>, valid>(x, weights, bias)`
template <auto... Options, Operand X, Operand Weights, Operand... Bias>
  requires(sizeof...(Bias) <= 1)
auto conv2d(const X& x, const Weights& weights, const Bias&... bias) {
  return detail::checked(detail::convolve<2, Options...>(x, weights, bias...));
}

template <auto... Options, Operand X, Operand Weights, Operand... Bias>
  requires(sizeof...(Bias) <= 1)
auto conv1d(const X& x, const Weights& weights, const Bias&... bias) {
  return detail::checked(detail::convolve<1, Options...>(x, weights, bias...));
}

}  // namespace tenon
