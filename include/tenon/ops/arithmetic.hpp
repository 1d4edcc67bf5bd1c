/// Elementwise `+ - * /`, with broadcasting.
///
/// Integers wrap on overflow. Their division rounds towards zero, and throws on a zero divisor.
#pragma once

#include <tenon/kernels/reduce.hpp>
#include <tenon/ops/step.hpp>

namespace tenon {
namespace detail {

struct Add : Elementwise {
  static constexpr Traits traits{.name = "add", .takes = Takes::numbers};

  template <class V>
  static V value(V a, V b) {
    return SumFold::value(a, b);
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return at.upstream();
  }
};

struct Subtract : Elementwise {
  static constexpr Traits traits{.name = "subtract", .takes = Takes::numbers};

  template <class V>
  static V value(V a, V b) {
    if constexpr (Integer<V>) {
      __builtin_sub_overflow(a, b, &a);
      return a;
    } else {
      return a - b;
    }
  }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    return operand == 0 ? at.upstream() : -at.upstream();
  }
};

struct Negate : Elementwise {
  static constexpr Traits traits{.name = "negate", .takes = Takes::numbers};

  template <class V>
  static V value(V x) {
    if constexpr (Integer<V>) {
      return Subtract::value(V{0}, x);
    } else {
      return -x;
    }
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return -at.upstream();
  }
};

struct Multiply : Elementwise {
  static constexpr Traits traits{.name = "multiply", .takes = Takes::numbers};

  template <class V>
  static V value(V a, V b) {
    if constexpr (Integer<V>) {
      __builtin_mul_overflow(a, b, &a);
      return a;
    } else {
      return a * b;
    }
  }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    return chain(at.upstream(), at.input(1 - operand));
  }
};

/// The chain rule's product. No gradient times an infinite slope is no gradient, so that the branch
/// a `where` did not select cannot bring in a NaN.
struct ChainRule : Elementwise {
  static constexpr Traits traits{.name = "chain_rule"};

  template <class V>
  static V value(V upstream, V slope) {
    return select(equal(upstream, 0), 0, upstream * slope);
  }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    return operand == 0 ? chain(at.upstream(), at.input(1)) : chain(at.input(0), at.upstream());
  }
};

struct Divide : Elementwise {
  static constexpr Traits traits{.name = "divide", .takes = Takes::numbers};

  template <class V>
  static V value(V a, V b) {
    if constexpr (Integer<V>) {
      if (b == 0) fail({"divide: integer division by zero"});
      if (std::is_signed_v<V> && b == static_cast<V>(-1)) return Negate::value(a);
    }
    return static_cast<V>(a / b);
  }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    return chain(at.upstream(), operand == 0 ? 1 / at.input(1) : -at.output() / at.input(1));
  }
};

// The arithmetic of gradient rules.

template <class T>
Term<T> chain(Term<T> upstream, Term<T> slope) {
  return emit(ChainRule{}, upstream, slope);
}

template <class T>
Term<T> operator-(Term<T> x) {
  return emit(Negate{}, x);
}

template <class T>
Term<T> operator+(Term<T> a, Term<T> b) {
  return emit(Add{}, a, b);
}

template <class T>
Term<T> operator+(double a, Term<T> b) {
  return b.constant(a) + b;
}

template <class T>
Term<T> operator-(Term<T> a, Term<T> b) {
  return emit(Subtract{}, a, b);
}

template <class T>
Term<T> operator-(double a, Term<T> b) {
  return b.constant(a) - b;
}

template <class T>
Term<T> operator*(Term<T> a, Term<T> b) {
  return emit(Multiply{}, a, b);
}

template <class T>
Term<T> operator*(double a, Term<T> b) {
  return b.constant(a) * b;
}

template <class T>
Term<T> operator/(Term<T> a, Term<T> b) {
  return emit(Divide{}, a, b);
}

template <class T>
Term<T> operator/(double a, Term<T> b) {
  return b.constant(a) / b;
}

}  // namespace detail

template <class A, class B>
  requires OperandPair<A, B>
auto add(const A& a, const B& b) {
  return detail::checked(detail::apply<detail::Add{}>(a, b));
}

template <class A, class B>
  requires OperandPair<A, B>
auto operator+(const A& a, const B& b) {
  return detail::checked(detail::apply<detail::Add{}>(a, b));
}

template <OperandOrNumber B>
auto add(const B& b) {
  return detail::step<detail::Add{}>("", b);
}

template <class A, class B>
  requires OperandPair<A, B>
auto subtract(const A& a, const B& b) {
  return detail::checked(detail::apply<detail::Subtract{}>(a, b));
}

template <class A, class B>
  requires OperandPair<A, B>
auto operator-(const A& a, const B& b) {
  return detail::checked(detail::apply<detail::Subtract{}>(a, b));
}

template <OperandOrNumber B>
auto subtract(const B& b) {
  return detail::step<detail::Subtract{}>("", b);
}

template <class A, class B>
  requires OperandPair<A, B>
auto multiply(const A& a, const B& b) {
  return detail::checked(detail::apply<detail::Multiply{}>(a, b));
}

template <class A, class B>
  requires OperandPair<A, B>
auto operator*(const A& a, const B& b) {
  return detail::checked(detail::apply<detail::Multiply{}>(a, b));
}

template <OperandOrNumber B>
auto multiply(const B& b) {
  return detail::step<detail::Multiply{}>("", b);
}

template <class A, class B>
  requires OperandPair<A, B>
auto divide(const A& a, const B& b) {
  return detail::checked(detail::apply<detail::Divide{}>(a, b));
}

template <class A, class B>
  requires OperandPair<A, B>
auto operator/(const A& a, const B& b) {
  return detail::checked(detail::apply<detail::Divide{}>(a, b));
}

template <OperandOrNumber B>
auto divide(const B& b) {
  return detail::step<detail::Divide{}>("", b);
}

template <Operand X>
auto negate(const X& x) {
  return detail::checked(detail::apply<detail::Negate{}>(x));
}

inline auto negate(std::string_view name = {}) {
  return detail::step<detail::Negate{}>(name);
}

template <Operand X>
auto operator-(const X& x) {
  return detail::checked(detail::apply<detail::Negate{}>(x));
}

}  // namespace tenon
