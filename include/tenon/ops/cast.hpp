/// `cast<T>(x)`: the only way from one dtype to another.
///
/// A float becomes an integer by dropping its fraction; one out of range saturates, and NaN gives 0.
/// An integer that does not fit a narrower one wraps.
#pragma once

#include <limits>

#include <tenon/ops/sum.hpp>

namespace tenon {
namespace detail {

template <class To>
struct Cast : Elementwise {
  static constexpr Traits traits{.name = "cast", .takes = Takes::anything};

  template <class>
  using Result = To;

  template <class From>
  static auto value(From x) {
    if constexpr (!Number<From>) {
      return x;
    } else if constexpr (Floating<From> && Integer<To>) {
      using Limits = std::numeric_limits<To>;
      if (x >= static_cast<From>(Limits::max())) return Limits::max();
      if (x <= static_cast<From>(Limits::lowest())) return Limits::lowest();
      return std::isnan(x) ? To{0} : static_cast<To>(x);
    } else {
      return static_cast<To>(x);
    }
  }

  template <class From>
    requires Floating<To>
  Term<From> gradient(At<From> at, int) const {
    at.site.algebras.of(dtype<From>) = &AlgebraOf<From>::table;
    return emit(Cast<From>{}, Term<To>{at.site.upstream});
  }
};

}  // namespace detail

template <Element T, Operand X>
auto cast(const X& x) {
  return detail::checked(detail::apply<detail::Cast<T>{}>(x));
}

template <Element T>
auto cast(std::string_view name = {}) {
  return detail::step<detail::Cast<T>{}>(name);
}

}  // namespace tenon
