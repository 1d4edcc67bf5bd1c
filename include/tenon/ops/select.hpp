/// Elementwise choices: `where`, `maximum`, `minimum` and `clip`. The last three pass a NaN on.
#pragma once

#include <tenon/ops/arithmetic.hpp>

namespace tenon {
namespace detail {

struct Where : Elementwise {
  static constexpr Traits traits{.name = "where", .takes = Takes::anything, .bool_operands = 0b1};

  template <class T>
  static T value(bool condition, T a, T b) {
    return condition ? a : b;
  }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    const Term<T> upstream = at.upstream();
    const Term<T> zero = upstream.constant(0);
    return emit(Where{}, at.template input<bool>(0), operand == 1 ? upstream : zero, operand == 1 ? zero : upstream);
  }
};

/// 1 where `a > b`, 0 where `a < b`, and `tie` where they are equal.
struct Exceeds : Elementwise {
  static constexpr Traits traits{.name = "exceeds", .blocks_gradient = true};

  template <class V>
  static V value(V a, V b, V tie) {
    return select(equal(a, b), tie, select(a < b, 0, V(1)));
  }
};

template <class T>
Term<T> exceeds(Term<T> a, Term<T> b, double tie) {
  return emit(Exceeds{}, a, b, a.constant(tie));
}

/// Equal operands share the gradient, as in PyTorch.
struct Maximum : Elementwise {
  static constexpr Traits traits{.name = "maximum", .takes = Takes::numbers};

  template <class V>
  static V value(V a, V b) {
    return simd::maximum(a, b);
  }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    return chain(exceeds(at.input(operand), at.input(1 - operand), 0.5), at.upstream());
  }
};

struct Minimum : Elementwise {
  static constexpr Traits traits{.name = "minimum", .takes = Takes::numbers};

  template <class V>
  static V value(V a, V b) {
    return simd::minimum(a, b);
  }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    return chain(exceeds(at.input(1 - operand), at.input(operand), 0.5), at.upstream());
  }
};

/// As in PyTorch, a value on a bound gets no gradient if the bounds are numbers, and shares it if they are tensors.
struct Clip : Elementwise {
  static constexpr Traits traits{.name = "clip", .takes = Takes::numbers};

  template <class V>
  static V value(V x, V low, V high) {
    return simd::minimum(simd::maximum(x, low), high);
  }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    const Term<T> x = at.input(0);
    const Term<T> low = at.input(1);
    const Term<T> high = at.input(2);
    const auto is_number = [](Term<T> bound) { return bound.node->role == Role::constant && bound.dims().rank == 0; };
    const Term<T> is_ordered = exceeds(high, low, 0);
    const Term<T> tie = is_number(low) && is_number(high) ? x.constant(0) : 1 + -0.5 * is_ordered;
    const Term<T> own_share = emit(Exceeds{}, x, low, tie) * emit(Exceeds{}, high, x, tie);
    if (operand == 0) return chain(own_share, at.upstream());
    const Term<T> low_share = exceeds(low, x, 0.5) * is_ordered;
    return chain(operand == 1 ? low_share : 1 - own_share - low_share, at.upstream());
  }
};

}  // namespace detail

/// `a` where the condition holds, else `b`. The other branch gets no gradient, even where its slope is infinite.
template <Operand Condition, OperandOrNumber A, OperandOrNumber B>
auto where(const Condition& condition, const A& a, const B& b) {
  return detail::checked(detail::apply<detail::Where{}>(condition, a, b));
}

template <OperandOrNumber A, OperandOrNumber B>
auto where(const A& a, const B& b) {
  return detail::step<detail::Where{}>("", a, b);
}

template <class A, class B>
  requires OperandPair<A, B>
auto maximum(const A& a, const B& b) {
  return detail::checked(detail::apply<detail::Maximum{}>(a, b));
}

template <OperandOrNumber B>
auto maximum(const B& b) {
  return detail::step<detail::Maximum{}>("", b);
}

template <class A, class B>
  requires OperandPair<A, B>
auto minimum(const A& a, const B& b) {
  return detail::checked(detail::apply<detail::Minimum{}>(a, b));
}

template <OperandOrNumber B>
auto minimum(const B& b) {
  return detail::step<detail::Minimum{}>("", b);
}

template <Operand X, OperandOrNumber Low, OperandOrNumber High>
auto clip(const X& x, const Low& low, const High& high) {
  return detail::checked(detail::apply<detail::Clip{}>(x, low, high));
}

template <OperandOrNumber Low, OperandOrNumber High>
auto clip(const Low& low, const High& high) {
  return detail::step<detail::Clip{}>("", low, high);
}

}  // namespace tenon
