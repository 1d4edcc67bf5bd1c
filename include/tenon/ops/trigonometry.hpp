/// Elementwise `sin`, `cos`, `tan` and `atan`, with the edge cases of `<cmath>`.
#pragma once

#include <cmath>

#include <tenon/kernels/simd.hpp>
#include <tenon/ops/arithmetic.hpp>

namespace tenon {
namespace detail {

struct Sin : Elementwise {
  static constexpr Traits traits{.name = "sin"};

  template <class V>
  static V value(V x) {
    return simd::sin(x);
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return chain(at.upstream(), cosine(at.input(0)));
  }
};

struct Cos : Elementwise {
  static constexpr Traits traits{.name = "cos"};

  template <class V>
  static V value(V x) {
    return simd::cos(x);
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return chain(at.upstream(), -emit(Sin{}, at.input(0)));
  }
};

template <class T>
Term<T> cosine(Term<T> x) {
  return emit(Cos{}, x);
}

struct Tan : Elementwise {
  static constexpr Traits traits{.name = "tan"};

  template <class V>
  static V value(V x) {
    return simd::sin(x) / simd::cos(x);
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return chain(at.upstream(), 1 + at.output() * at.output());
  }
};

struct Atan : Elementwise {
  static constexpr Traits traits{.name = "atan"};

  template <class V>
  static V value(V x) {
    return x.each_lane([](auto value) { return std::atan(value); });
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return chain(at.upstream(), 1 / (1 + at.input(0) * at.input(0)));
  }
};

}  // namespace detail

template <Operand X>
auto sin(const X& x) {
  return detail::checked(detail::apply<detail::Sin{}>(x));
}

inline auto sin(std::string_view name = {}) {
  return detail::step<detail::Sin{}>(name);
}

template <Operand X>
auto cos(const X& x) {
  return detail::checked(detail::apply<detail::Cos{}>(x));
}

inline auto cos(std::string_view name = {}) {
  return detail::step<detail::Cos{}>(name);
}

template <Operand X>
auto tan(const X& x) {
  return detail::checked(detail::apply<detail::Tan{}>(x));
}

inline auto tan(std::string_view name = {}) {
  return detail::step<detail::Tan{}>(name);
}

template <Operand X>
auto atan(const X& x) {
  return detail::checked(detail::apply<detail::Atan{}>(x));
}

inline auto atan(std::string_view name = {}) {
  return detail::step<detail::Atan{}>(name);
}

}  // namespace tenon
