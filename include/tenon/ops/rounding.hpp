/// Elementwise `floor`, `ceil` and `round`, which takes halves to the even neighbour. They pass on no gradient.
#pragma once

#include <cmath>

#include <tenon/kernels/simd.hpp>
#include <tenon/ops/step.hpp>

namespace tenon {
namespace detail {

struct Floor : Elementwise {
  static constexpr Traits traits{.name = "floor", .blocks_gradient = true};

  template <class V>
  static V value(V x) {
    return simd::floor(x);
  }
};

struct Ceil : Elementwise {
  static constexpr Traits traits{.name = "ceil", .blocks_gradient = true};

  template <class V>
  static V value(V x) {
    return -simd::floor(-x);
  }
};

struct Round : Elementwise {
  static constexpr Traits traits{.name = "round", .blocks_gradient = true};

  template <class V>
  static V value(V x) {
    return x.each_lane([](auto value) { return std::nearbyint(value); });
  }
};

}  // namespace detail

template <Operand X>
auto floor(const X& x) {
  return detail::checked(detail::apply<detail::Floor{}>(x));
}

inline auto floor(std::string_view name = {}) {
  return detail::step<detail::Floor{}>(name);
}

template <Operand X>
auto ceil(const X& x) {
  return detail::checked(detail::apply<detail::Ceil{}>(x));
}

inline auto ceil(std::string_view name = {}) {
  return detail::step<detail::Ceil{}>(name);
}

template <Operand X>
auto round(const X& x) {
  return detail::checked(detail::apply<detail::Round{}>(x));
}

inline auto round(std::string_view name = {}) {
  return detail::step<detail::Round{}>(name);
}

}  // namespace tenon
