/// `norm<Axes...>(x)`: the Euclidean norm over those axes, or over all of them. It takes `keep_dims` too.
///
/// Its gradient at a vector of zeros is zero, as in PyTorch, where that of `sqrt(sum(square(x)))` is NaN.
#pragma once

#include <string_view>

#include <tenon/ops/math.hpp>
#include <tenon/ops/reductions.hpp>

namespace tenon {
namespace detail {

struct SqrtOfSquares : Sqrt {
  template <class T>
  Term<T> gradient(At<T> at, int) const {
    const Term<T> is_positive = emit(Sign{}, at.output());
    return chain(at.upstream(), chain(is_positive, 0.5 / at.output()));
  }
};

template <auto... Axes>
struct NormOver {
  static constexpr Traits traits{.name = "norm", .composes = true};

  static constexpr Verdict rule(const Dims& x) { return SumOver<Axes...>::rule(x); }

  static auto compose(const auto& x) { return apply<SqrtOfSquares{}>(SumOver<Axes...>::compose(apply<Square{}>(x))); }
};

}  // namespace detail

template <auto... Axes, Operand X>
auto norm(const X& x) {
  return detail::checked(detail::apply<detail::NormOver<Axes...>{}>(x));
}

template <auto... Axes>
auto norm(std::string_view name = {}) {
  return detail::step<detail::NormOver<Axes...>{}>(name);
}

}  // namespace tenon
