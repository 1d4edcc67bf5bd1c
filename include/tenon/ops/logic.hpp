/// Elementwise comparisons and logic, which give bool.
#pragma once

#include <cmath>

#include <tenon/ops/step.hpp>

namespace tenon {
namespace detail {

struct Predicate : Elementwise {
  template <class T>
  using Result = bool;
};

struct Less : Predicate {
  static constexpr Traits traits{.name = "less", .takes = Takes::anything};
  static bool value(auto a, auto b) { return a < b; }
};

struct LessEqual : Predicate {
  static constexpr Traits traits{.name = "less_equal", .takes = Takes::anything};
  static bool value(auto a, auto b) { return a <= b; }
};

struct Greater : Predicate {
  static constexpr Traits traits{.name = "greater", .takes = Takes::anything};
  static bool value(auto a, auto b) { return a > b; }
};

struct GreaterEqual : Predicate {
  static constexpr Traits traits{.name = "greater_equal", .takes = Takes::anything};
  static bool value(auto a, auto b) { return a >= b; }
};

struct Equal : Predicate {
  static constexpr Traits traits{.name = "equal", .takes = Takes::anything};
  static bool value(auto a, auto b) { return a == b; }
};

struct NotEqual : Predicate {
  static constexpr Traits traits{.name = "not_equal", .takes = Takes::anything};
  static bool value(auto a, auto b) { return a != b; }
};

struct And : Predicate {
  static constexpr Traits traits{.name = "logical_and", .takes = Takes::bools};
  static bool value(auto a, auto b) { return a && b; }
};

struct Or : Predicate {
  static constexpr Traits traits{.name = "logical_or", .takes = Takes::bools};
  static bool value(auto a, auto b) { return a || b; }
};

struct Not : Predicate {
  static constexpr Traits traits{.name = "logical_not", .takes = Takes::bools};
  static bool value(bool x) { return !x; }
};

struct IsFinite : Predicate {
  static constexpr Traits traits{.name = "is_finite", .takes = Takes::anything};
  static bool value(auto x) { return std::isfinite(x); }
};

}  // namespace detail

template <class A, class B>
  requires OperandPair<A, B>
auto less(const A& a, const B& b) {
  return detail::checked(detail::apply<detail::Less{}>(a, b));
}

template <class A, class B>
  requires OperandPair<A, B>
auto operator<(const A& a, const B& b) {
  return detail::checked(detail::apply<detail::Less{}>(a, b));
}

template <OperandOrNumber B>
auto less(const B& b) {
  return detail::step<detail::Less{}>("", b);
}

template <class A, class B>
  requires OperandPair<A, B>
auto less_equal(const A& a, const B& b) {
  return detail::checked(detail::apply<detail::LessEqual{}>(a, b));
}

template <class A, class B>
  requires OperandPair<A, B>
auto operator<=(const A& a, const B& b) {
  return detail::checked(detail::apply<detail::LessEqual{}>(a, b));
}

template <OperandOrNumber B>
auto less_equal(const B& b) {
  return detail::step<detail::LessEqual{}>("", b);
}

template <class A, class B>
  requires OperandPair<A, B>
auto greater(const A& a, const B& b) {
  return detail::checked(detail::apply<detail::Greater{}>(a, b));
}

template <class A, class B>
  requires OperandPair<A, B>
auto operator>(const A& a, const B& b) {
  return detail::checked(detail::apply<detail::Greater{}>(a, b));
}

template <OperandOrNumber B>
auto greater(const B& b) {
  return detail::step<detail::Greater{}>("", b);
}

template <class A, class B>
  requires OperandPair<A, B>
auto greater_equal(const A& a, const B& b) {
  return detail::checked(detail::apply<detail::GreaterEqual{}>(a, b));
}

template <class A, class B>
  requires OperandPair<A, B>
auto operator>=(const A& a, const B& b) {
  return detail::checked(detail::apply<detail::GreaterEqual{}>(a, b));
}

template <OperandOrNumber B>
auto greater_equal(const B& b) {
  return detail::step<detail::GreaterEqual{}>("", b);
}

template <class A, class B>
  requires OperandPair<A, B>
auto equal(const A& a, const B& b) {
  return detail::checked(detail::apply<detail::Equal{}>(a, b));
}

template <class A, class B>
  requires OperandPair<A, B>
auto operator==(const A& a, const B& b) {
  return detail::checked(detail::apply<detail::Equal{}>(a, b));
}

template <OperandOrNumber B>
auto equal(const B& b) {
  return detail::step<detail::Equal{}>("", b);
}

template <class A, class B>
  requires OperandPair<A, B>
auto not_equal(const A& a, const B& b) {
  return detail::checked(detail::apply<detail::NotEqual{}>(a, b));
}

template <class A, class B>
  requires OperandPair<A, B>
auto operator!=(const A& a, const B& b) {
  return detail::checked(detail::apply<detail::NotEqual{}>(a, b));
}

template <OperandOrNumber B>
auto not_equal(const B& b) {
  return detail::step<detail::NotEqual{}>("", b);
}

template <class A, class B>
  requires OperandPair<A, B>
auto logical_and(const A& a, const B& b) {
  return detail::checked(detail::apply<detail::And{}>(a, b));
}

template <class A, class B>
  requires OperandPair<A, B>
auto operator&&(const A& a, const B& b) {
  return detail::checked(detail::apply<detail::And{}>(a, b));
}

template <OperandOrNumber B>
auto logical_and(const B& b) {
  return detail::step<detail::And{}>("", b);
}

template <class A, class B>
  requires OperandPair<A, B>
auto logical_or(const A& a, const B& b) {
  return detail::checked(detail::apply<detail::Or{}>(a, b));
}

template <class A, class B>
  requires OperandPair<A, B>
auto operator||(const A& a, const B& b) {
  return detail::checked(detail::apply<detail::Or{}>(a, b));
}

template <OperandOrNumber B>
auto logical_or(const B& b) {
  return detail::step<detail::Or{}>("", b);
}

template <Operand X>
auto logical_not(const X& x) {
  return detail::checked(detail::apply<detail::Not{}>(x));
}

inline auto logical_not(std::string_view name = {}) {
  return detail::step<detail::Not{}>(name);
}

template <Operand X>
auto operator!(const X& x) {
  return detail::checked(detail::apply<detail::Not{}>(x));
}

/// Integers and bools are finite.
template <Operand X>
auto is_finite(const X& x) {
  return detail::checked(detail::apply<detail::IsFinite{}>(x));
}

inline auto is_finite(std::string_view name = {}) {
  return detail::step<detail::IsFinite{}>(name);
}

}  // namespace tenon
