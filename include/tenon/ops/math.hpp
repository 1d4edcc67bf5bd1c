/// Elementwise signs, powers, logarithms and `erf`, with the edge cases of `<cmath>`.
#pragma once

#include <cmath>
#include <numbers>

#include <tenon/kernels/math.hpp>
#include <tenon/ops/arithmetic.hpp>

namespace tenon {
namespace detail {

struct Sign : Elementwise {
  static constexpr Traits traits{.name = "sign", .takes = Takes::numbers, .blocks_gradient = true};

  template <class V>
  static V value(V x) {
    using simd::select;
    return select(x > V(0), V(1), select(x < V(0), static_cast<V>(-1), x));
  }
};

struct Abs : Elementwise {
  static constexpr Traits traits{.name = "abs", .takes = Takes::numbers};

  template <class V>
  static V value(V x) {
    if constexpr (Integer<V>) {
      return x > 0 ? x : Negate::value(x);
    } else {
      return simd::abs(x);
    }
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return chain(at.upstream(), emit(Sign{}, at.input(0)));
  }
};

struct Square : Elementwise {
  static constexpr Traits traits{.name = "square", .takes = Takes::numbers};

  template <class V>
  static V value(V x) {
    return Multiply::value(x, x);
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return chain(at.upstream(), 2 * at.input(0));
  }
};

struct Reciprocal : Elementwise {
  static constexpr Traits traits{.name = "reciprocal"};

  template <class V>
  static V value(V x) {
    return 1 / x;
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return chain(at.upstream(), -at.output() * at.output());
  }
};

struct Sqrt : Elementwise {
  static constexpr Traits traits{.name = "sqrt"};

  template <class V>
  static V value(V x) {
    return simd::sqrt(x);
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return chain(at.upstream(), 0.5 / at.output());
  }
};

struct Rsqrt : Elementwise {
  static constexpr Traits traits{.name = "rsqrt"};

  template <class V>
  static V value(V x) {
    return 1 / simd::sqrt(x);
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return chain(at.upstream(), -0.5 * at.output() * at.output() * at.output());
  }
};

struct Exp : Elementwise {
  static constexpr Traits traits{.name = "exp"};

  template <class V>
  static V value(V x) {
    return simd::exp(x);
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return chain(at.upstream(), at.output());
  }
};

struct Expm1 : Elementwise {
  static constexpr Traits traits{.name = "expm1"};

  template <class V>
  static V value(V x) {
    return simd::expm1(x);
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return chain(at.upstream(), 1 + at.output());
  }
};

struct Log : Elementwise {
  static constexpr Traits traits{.name = "log"};

  template <class V>
  static V value(V x) {
    return simd::log(x);
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return chain(at.upstream(), 1 / at.input(0));
  }
};

struct Log1p : Elementwise {
  static constexpr Traits traits{.name = "log1p"};

  template <class V>
  static V value(V x) {
    return simd::log1p(x);
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return chain(at.upstream(), 1 / (1 + at.input(0)));
  }
};

struct Erf : Elementwise {
  static constexpr Traits traits{.name = "erf"};

  template <class V>
  static V value(V x) {
    return x.each_lane([](auto value) { return std::erf(value); });
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return chain(at.upstream(), 2 * std::numbers::inv_sqrtpi * emit(Exp{}, -at.input(0) * at.input(0)));
  }
};

/// log(base), or 0 where the base is 0 and the exponent is not negative, which is PyTorch's gradient there.
struct LogOfBase : Elementwise {
  static constexpr Traits traits{.name = "log_of_base"};

  template <class V>
  static V value(V base, V exponent) {
    return simd::log(select(equal(base, 0), select(exponent >= 0, 1, base), base));
  }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    return operand == 0 ? chain(at.upstream(), 1 / at.input(0)) : Term<T>{};
  }
};

struct Pow : Elementwise {
  static constexpr Traits traits{.name = "pow"};

  template <class V>
  static V value(V base, V exponent) {
    typename V::Scalar bases[V::width];
    typename V::Scalar exponents[V::width];
    base.store(bases);
    exponent.store(exponents);
    for (Index i = 0; i < V::width; ++i) bases[i] = std::pow(bases[i], exponents[i]);
    return V::load(bases);
  }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    const Term<T> base = at.input(0);
    const Term<T> exponent = at.input(1);
    // The inner `chain` makes the slope zero, not NaN, where a zero meets an infinity.
    return chain(at.upstream(), operand == 0 ? chain(exponent, emit(Pow{}, base, -1 + exponent))
                                             : chain(at.output(), emit(LogOfBase{}, base, exponent)));
  }
};

}  // namespace detail

template <Operand X>
auto sign(const X& x) {
  return detail::checked(detail::apply<detail::Sign{}>(x));
}

inline auto sign(std::string_view name = {}) {
  return detail::step<detail::Sign{}>(name);
}

template <Operand X>
auto abs(const X& x) {
  return detail::checked(detail::apply<detail::Abs{}>(x));
}

inline auto abs(std::string_view name = {}) {
  return detail::step<detail::Abs{}>(name);
}

template <Operand X>
auto square(const X& x) {
  return detail::checked(detail::apply<detail::Square{}>(x));
}

inline auto square(std::string_view name = {}) {
  return detail::step<detail::Square{}>(name);
}

template <Operand X>
auto reciprocal(const X& x) {
  return detail::checked(detail::apply<detail::Reciprocal{}>(x));
}

inline auto reciprocal(std::string_view name = {}) {
  return detail::step<detail::Reciprocal{}>(name);
}

template <Operand X>
auto sqrt(const X& x) {
  return detail::checked(detail::apply<detail::Sqrt{}>(x));
}

inline auto sqrt(std::string_view name = {}) {
  return detail::step<detail::Sqrt{}>(name);
}

template <Operand X>
auto rsqrt(const X& x) {
  return detail::checked(detail::apply<detail::Rsqrt{}>(x));
}

inline auto rsqrt(std::string_view name = {}) {
  return detail::step<detail::Rsqrt{}>(name);
}

template <Operand X>
auto exp(const X& x) {
  return detail::checked(detail::apply<detail::Exp{}>(x));
}

inline auto exp(std::string_view name = {}) {
  return detail::step<detail::Exp{}>(name);
}

template <Operand X>
auto expm1(const X& x) {
  return detail::checked(detail::apply<detail::Expm1{}>(x));
}

inline auto expm1(std::string_view name = {}) {
  return detail::step<detail::Expm1{}>(name);
}

template <Operand X>
auto log(const X& x) {
  return detail::checked(detail::apply<detail::Log{}>(x));
}

inline auto log(std::string_view name = {}) {
  return detail::step<detail::Log{}>(name);
}

template <Operand X>
auto log1p(const X& x) {
  return detail::checked(detail::apply<detail::Log1p{}>(x));
}

inline auto log1p(std::string_view name = {}) {
  return detail::step<detail::Log1p{}>(name);
}

template <Operand X>
auto erf(const X& x) {
  return detail::checked(detail::apply<detail::Erf{}>(x));
}

inline auto erf(std::string_view name = {}) {
  return detail::step<detail::Erf{}>(name);
}

template <class A, class B>
  requires OperandPair<A, B>
auto pow(const A& a, const B& b) {
  return detail::checked(detail::apply<detail::Pow{}>(a, b));
}

template <OperandOrNumber B>
auto pow(const B& b) {
  return detail::step<detail::Pow{}>("", b);
}

}  // namespace tenon
