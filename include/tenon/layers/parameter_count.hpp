/// `parameter_count<Chain, Shape>`: the trainable elements of a layer or a chain for that input, at compile time.
#pragma once

#include <type_traits>
#include <utility>

#include <tenon/layers/chain.hpp>

namespace tenon {
namespace detail {

/// The parameters counted so far, and the type of tensor that has been reached. `X` may be a fault.
template <class X, Index Total>
struct Tally {
  using Reached = X;
  static constexpr Index total = Total;

  template <class... Layers>
  auto operator>>(std::type_identity<Chain<Layers...>>) const {
    return (*this >> ... >> std::type_identity<Layers>{});
  }

  template <class F>
  auto operator>>(std::type_identity<F>) const {
    if constexpr (Poisoned<X>) {
      return *this;
    } else if constexpr (Poisoned<F>) {
      return Tally<Poison, 0>{};
    } else if constexpr (!is_layer<F>) {
      return Tally<
          decltype(make_compile_error<Diagnostic(
                       "parameter_count", "cannot see inside a function; count_parameters() counts at run time")>()),
          0>{};
    } else if constexpr (!LibraryBody<decltype(F::body)>) {
      return *this >> std::type_identity<decltype(F::body)>{};
    } else {
      return after<decltype(F::body), decltype(std::declval<const F&>().body(std::declval<const X&>()))>();
    }
  }

  template <class Body, class Next>
  static auto after() {
    if constexpr (Poisoned<Next>) {
      return Tally<Next, 0>{};
    } else if constexpr (!Body::template parameters<shape_of<X>>.is_static()) {
      return Tally<decltype(make_compile_error<Diagnostic("parameter_count",
                                                          "a size is named; count_parameters() counts at run time",
                                                          shape_of<X>::dims)>()),
                   0>{};
    } else {
      return Tally<Next, Total + Body::template parameters<shape_of<X>>.size>{};
    }
  }
};

template <class F, class S, class T>
using Tallied =
    decltype(Tally<typename S::template Typed<Tensor, T>, 0>{} >> std::type_identity<std::remove_cvref_t<F>>{});

/// The count after a mistake. It equals any number, so that a `static_assert` on it adds no second error.
struct AnyCount {
  constexpr operator Index() const { return 0; }
  friend constexpr bool operator==(AnyCount, Integer auto) { return true; }
};

template <class Result>
constexpr auto total_of() {
  if constexpr (Poisoned<typename Result::Reached>) {
    checked(typename Result::Reached{});
    return AnyCount{};
  } else {
    return Result::total;
  }
}

}  // namespace detail

/// `T` is the input's dtype.
template <class F, class S, class T = float>
inline constexpr auto parameter_count = detail::total_of<detail::Tallied<F, S, T>>();

}  // namespace tenon
