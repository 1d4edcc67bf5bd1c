/// Activations. Each keeps a NaN, and stays finite for any finite input.
///
/// The common ones have a backward op of their own, which fuses onto the product that feeds it. Where
/// that reads only the output, the activation also fuses onto the layer before it while training.
#pragma once

#include <tenon/ops/math.hpp>
#include <tenon/ops/select.hpp>

namespace tenon {
namespace detail {

/// `F::backward(upstream, saved)`, where `saved` is the input or the output of activation `F`.
template <class F>
struct Backward : Elementwise {
  static constexpr Traits traits{.name = F::backward_name};

  template <class V>
  static V value(V upstream, V saved) {
    return F::backward(upstream, saved);
  }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    if (operand == 0) return emit(Backward{}, at.upstream(), at.input(1));
    const Term<T> change = F::slope_change(at.input(1));
    return change.node ? chain(chain(at.input(0), at.upstream()), change) : change;
  }
};

/// `slope_change` is the derivative of the slope with respect to what is saved.
template <class F, bool SavesOutput>
struct Activation : Elementwise {
  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return emit(Backward<F>{}, at.upstream(), SavesOutput ? at.output() : at.input(0));
  }
};

struct Relu : Activation<Relu, true> {
  static constexpr Traits traits{.name = "relu", .map_role = MapRole::relu};
  static constexpr std::string_view backward_name = "relu_gradient";

  static auto value(auto x) { return simd::relu(x); }
  static auto backward(auto upstream, auto y) { return select(y <= 0, 0, upstream); }
  static auto slope_change(auto y) { return decltype(y){}; }
};

struct Tanh : Activation<Tanh, true> {
  static constexpr Traits traits{.name = "tanh"};
  static constexpr std::string_view backward_name = "tanh_gradient";

  static auto value(auto x) { return simd::tanh(x); }
  static auto backward(auto upstream, auto y) { return ChainRule::value(upstream, 1 - y * y); }
  static auto slope_change(auto y) { return chain(y.constant(-2), y); }
};

struct Sigmoid : Activation<Sigmoid, true> {
  static constexpr Traits traits{.name = "sigmoid"};
  static constexpr std::string_view backward_name = "sigmoid_gradient";

  static auto value(auto x) { return simd::sigmoid(x); }
  static auto backward(auto upstream, auto y) { return ChainRule::value(upstream, y * (1 - y)); }
  static auto slope_change(auto y) { return 1 + chain(y.constant(-2), y); }
};

/// The nearest finite value, for a product whose other factor vanishes faster than `x` grows.
template <class T>
simd::Vector<T> clamp_to_finite(simd::Vector<T> x) {
  return simd::clamp(x, std::numeric_limits<T>::max());
}

template <class T>
simd::Vector<T> clamp_negative_infinity(simd::Vector<T> x) {
  return simd::larger_or_first(x, simd::Vector<T>(std::numeric_limits<T>::lowest()));
}

struct Gelu : Activation<Gelu, false> {
  static constexpr Traits traits{.name = "gelu"};
  static constexpr std::string_view backward_name = "gelu_gradient";

  static auto value(auto x) { return clamp_negative_infinity(x) * simd::normal_cdf(x, simd::normal_pdf(x)); }
  static auto backward(auto upstream, auto x) {
    const auto density = simd::normal_pdf(x);
    return ChainRule::value(upstream, multiply_add(clamp_to_finite(x), density, simd::normal_cdf(x, density)));
  }

  static auto slope_change(auto x) {
    const auto square = x * x;
    return std::numbers::inv_sqrtpi / std::numbers::sqrt2 * emit(Exp{}, -0.5 * square) * (2 - square);
  }
};

struct Silu : Activation<Silu, false> {
  static constexpr Traits traits{.name = "silu"};
  static constexpr std::string_view backward_name = "silu_gradient";

  static auto value(auto x) { return clamp_negative_infinity(x) * simd::sigmoid(x); }

  static auto backward(auto upstream, auto x) {
    const auto gate = simd::sigmoid(x);
    return ChainRule::value(upstream, gate * (1 + clamp_to_finite(x) * (1 - gate)));
  }

  static auto slope_change(auto x) {
    const auto gate = emit(Sigmoid{}, x);
    return gate * (1 - gate) * (2 + x * (1 - 2 * gate));
  }
};

struct Softplus : Elementwise {
  static constexpr Traits traits{.name = "softplus"};

  static auto value(auto x) { return simd::relu(x) + simd::log1p_of_fraction(simd::bounded_exp(-simd::abs(x))); }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return chain(at.upstream(), emit(Sigmoid{}, at.input(0)));
  }
};

/// `x` where `gate` is positive, else `x * slope`.
struct LeakyGate : Elementwise {
  static constexpr Traits traits{.name = "leaky_relu_gradient"};

  static auto value(auto x, auto gate, auto slope) { return select(gate > 0, x, ChainRule::value(x, slope)); }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    if (operand == 0) return emit(LeakyGate{}, at.upstream(), at.input(1), at.input(2));
    if (operand == 1) return {};
    return chain(exceeds(at.upstream().constant(0), at.input(1), 1), chain(at.upstream(), at.input(0)));
  }
};

struct LeakyRelu : Elementwise {
  static constexpr Traits traits{.name = "leaky_relu"};

  static auto value(auto x, auto slope) { return select(x > 0, x, x * slope); }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    if (operand == 0) return emit(LeakyGate{}, at.upstream(), at.input(0), at.input(1));
    return chain(at.upstream(), -emit(Relu{}, -at.input(0)));
  }
};

struct Elu : Elementwise {
  static constexpr Traits traits{.name = "elu"};

  static auto value(auto x, auto alpha) { return select(x > 0, x, alpha * simd::expm1(x)); }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    if (operand == 0) return emit(LeakyGate{}, at.upstream(), at.input(0), at.output() + at.input(1));
    return chain(at.upstream(), emit(Expm1{}, -emit(Relu{}, -at.input(0))));
  }
};

}  // namespace detail

template <Operand X>
auto relu(const X& x) {
  return detail::checked(detail::apply<detail::Relu{}>(x));
}

inline auto relu(std::string_view name = {}) {
  return detail::step<detail::Relu{}>(name);
}

template <Operand X>
auto tanh(const X& x) {
  return detail::checked(detail::apply<detail::Tanh{}>(x));
}

inline auto tanh(std::string_view name = {}) {
  return detail::step<detail::Tanh{}>(name);
}

template <Operand X>
auto sigmoid(const X& x) {
  return detail::checked(detail::apply<detail::Sigmoid{}>(x));
}

inline auto sigmoid(std::string_view name = {}) {
  return detail::step<detail::Sigmoid{}>(name);
}

/// The exact form, `x * Phi(x)`.
template <Operand X>
auto gelu(const X& x) {
  return detail::checked(detail::apply<detail::Gelu{}>(x));
}

inline auto gelu(std::string_view name = {}) {
  return detail::step<detail::Gelu{}>(name);
}

/// `x * sigmoid(x)`
template <Operand X>
auto silu(const X& x) {
  return detail::checked(detail::apply<detail::Silu{}>(x));
}

inline auto silu(std::string_view name = {}) {
  return detail::step<detail::Silu{}>(name);
}

/// `log(1 + exp(x))`
template <Operand X>
auto softplus(const X& x) {
  return detail::checked(detail::apply<detail::Softplus{}>(x));
}

inline auto softplus(std::string_view name = {}) {
  return detail::step<detail::Softplus{}>(name);
}

/// `x` where it is positive, else `x * slope`. The slope may be an operand that broadcasts.
template <Operand X, OperandOrNumber Slope = double>
auto leaky_relu(const X& x, const Slope& slope = 0.01) {
  return detail::checked(detail::apply<detail::LeakyRelu{}>(x, slope));
}

inline auto leaky_relu(double slope = 0.01) {
  return detail::step<detail::LeakyRelu{}>("", slope);
}

/// `x` where it is positive, else `alpha * (exp(x) - 1)`.
template <Operand X, OperandOrNumber Alpha = double>
auto elu(const X& x, const Alpha& alpha = 1.0) {
  return detail::checked(detail::apply<detail::Elu{}>(x, alpha));
}

inline auto elu(double alpha = 1) {
  return detail::step<detail::Elu{}>("", alpha);
}

}  // namespace tenon
