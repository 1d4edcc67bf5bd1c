/// Norms of each row of the last axis: [..., N] with weights [N] -> [..., N].
///
/// `layer_norm` is (x - mean) / sqrt(variance + epsilon) * gamma + beta, with the biased variance.
/// `rms_norm` is x / sqrt(mean(x * x) + epsilon) * gamma. Their gradients cannot be differentiated again.
#pragma once

#include <tenon/kernels/row_norm.hpp>
#include <tenon/ops/norm_rules.hpp>

namespace tenon {
namespace detail {

template <bool Centres>
struct RowNormKernel : NormKernel {
  template <class T>
  static RowNorm<T, Centres> rows_of(const Call& call) {
    return {call.shape(0).rows(), call.shape(0)[-1], epsilon_of<T>(call)};
  }
};

/// Operands: upstream, x, gamma, epsilon.
template <bool Centres>
struct RowNormGradient : RowNormKernel<Centres> {
  static constexpr Traits traits{.name = Centres ? "layer_norm_gradient" : "rms_norm_gradient", .fuses = true};

  template <class T>
  void run(const Call& call) const {
    this->template rows_of<T>(call).input_gradient(call.in<T>(0), call.in<T>(1), call.in<T>(2), call);
  }
};

/// Operands: upstream, x, epsilon.
template <bool Centres>
struct RowNormGammaGradient : RowNormKernel<Centres> {
  static constexpr Traits traits{.name = Centres ? "layer_norm_gamma_gradient" : "rms_norm_gamma_gradient"};

  template <class T>
  Index scratch(const Call& call) const {
    return RowNorm<T, Centres>{0, call.shape(0)[-1], 0}.gamma_gradient_scratch(call.threads);
  }

  template <class T>
  void run(const Call& call) const {
    this->template rows_of<T>(call).gamma_gradient(call.in<T>(0), call.in<T>(1), call);
  }
};

/// Operands: x, gamma, beta if it centres, epsilon.
template <bool Centres>
struct NormalizeRows : RowNormKernel<Centres> {
  static constexpr Traits traits{.name = Centres ? "layer_norm" : "rms_norm", .fuses = true};

  template <class T>
  void run(const Call& call) const {
    this->template rows_of<T>(call).forward(call.in<T>(0), call.in<T>(1), Centres ? call.in<T>(2) : nullptr, call);
  }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    if (operand == 2) return at.upstream();
    Node* upstream = at.upstream().node;
    Node* x = at.input(0).node;
    Node* epsilon = at.site.node->inputs.back();
    if (operand == 1) return emit<T>(RowNormGammaGradient<Centres>{}, at.dims(1), {upstream, x, epsilon});
    return emit<T>(RowNormGradient<Centres>{}, at.dims(0), {upstream, x, at.input(1).node, epsilon});
  }
};

template <bool Centres>
struct NormOfRows {
  static constexpr Traits traits = NormalizeRows<Centres>::traits;

  static constexpr Verdict rule(const Dims& x, const auto&... weights) { return norm_rule(1, x, weights...); }

  static auto build(double epsilon, const auto&... operands) {
    return apply<NormalizeRows<Centres>{}>(operands..., epsilon);
  }
};

}  // namespace detail

template <Operand X, Operand Gamma, Operand Beta>
auto layer_norm(const X& x, const Gamma& gamma, const Beta& beta, double epsilon = detail::default_epsilon) {
  return detail::checked(detail::normalize<detail::NormOfRows<true>>(epsilon, x, gamma, beta));
}

template <Operand X, Operand Gamma>
auto rms_norm(const X& x, const Gamma& gamma, double epsilon = detail::default_epsilon) {
  return detail::checked(detail::normalize<detail::NormOfRows<false>>(epsilon, x, gamma));
}

}  // namespace tenon
