/// Transposed convolution: the gradient of a convolution with respect to its input, plus a bias.
///
/// `conv2d_transpose`: [batch, height, width, channels] with weights [kernel, kernel, filters / groups, channels]
/// -> [batch, height', width', filters], where size' = (size - 1) * stride + dilated kernel - padding + output_padding.
/// There is no padding by default, and `same` gives size * stride.
#pragma once

#include <tenon/ops/convolution.hpp>

namespace tenon {
namespace detail {

template <int Rank>
struct ConvTranspose : Convolve<Unknown::input> {
  static constexpr Traits traits{
      .name = Rank == 1 ? "conv1d_transpose" : "conv2d_transpose", .fuses = true, .checks_sizes = true};

  [[gnu::cold]] constexpr Verdict rule(const Dims& x, const Dims& weights) const {
    if (weights.rank != Rank + 2)
      return Rank == 1 ? "weights must be [kernel, out, in]" : "weights must be [kernel, kernel, out, in]";
    if (window.taps[0] * window.taps[1] == 0) return "the kernel needs static sizes above 0";
    Verdict verdict = window.spread_over(x);
    if (verdict.broken_rule) return verdict;
    if (x[-1] != weights[-1]) return "channel counts differ";
    if (x[-1] / window.groups * window.groups != x[-1]) return "groups must divide the channels";
    verdict.dims[-1] = weights[-2] * window.groups;
    return verdict;
  }

  constexpr Verdict rule(const Dims& x, const Dims& weights, const Dims& bias) const {
    if (weights.rank > 1 && bias != Dims{weights[-2] * window.groups}) return "the bias must be [filters]";
    return rule(x, weights);
  }
};

template <int Rank, auto... Options, class X, class Weights, class... Bias>
auto convolve_transposed(const X& x, const Weights& weights, const Bias&... bias) {
  return apply<ConvTranspose<Rank>{{window_for<Rank, Weights, valid, Options...>()}}>(x, weights, bias...);
}

}  // namespace detail

/// `conv2d_transpose<stride<2>, padding<1>, output_padding<1>>(x, weights, bias)`
template <auto... Options, Operand X, Operand Weights, Operand... Bias>
  requires(sizeof...(Bias) <= 1)
auto conv2d_transpose(const X& x, const Weights& weights, const Bias&... bias) {
  return detail::checked(detail::convolve_transposed<2, Options...>(x, weights, bias...));
}

template <auto... Options, Operand X, Operand Weights, Operand... Bias>
  requires(sizeof...(Bias) <= 1)
auto conv1d_transpose(const X& x, const Weights& weights, const Bias&... bias) {
  return detail::checked(detail::convolve_transposed<1, Options...>(x, weights, bias...));
}

}  // namespace tenon
