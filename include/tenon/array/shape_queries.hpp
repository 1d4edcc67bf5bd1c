/// Questions about declared shapes, for typed operands, untyped handles and shapes alike.
#pragma once

#include <algorithm>
#include <optional>

#include <tenon/array/operand.hpp>

namespace tenon {

/// A shape whose rank may be unknown.
using MaybeDims = std::optional<Dims>;
inline constexpr MaybeDims unknown_rank{};

namespace detail {

template <Text Name, class X>
constexpr MaybeDims declared_dims(const X& x) {
  if constexpr (requires { shape_of<X>::dims; }) {
    return shape_of<X>::dims;
  } else if constexpr (requires { x.dims(); }) {
    return x.dims();
  } else if constexpr (requires { X::dims; }) {
    return X::dims;
  } else if constexpr (std::same_as<X, Dims> || std::same_as<X, MaybeDims>) {
    return x;
  } else {
    if constexpr (!Poisoned<X>)
      checked(make_compile_error<Diagnostic(Name.view(), "needs a tensor, an array or a shape"), X>());
    return {};
  }
}

}  // namespace detail

/// Whether every dim is the number 1, as with [], [1] and [1, 1].
template <class X>
constexpr bool is_scalar(const X& x) {
  const MaybeDims dims = detail::declared_dims<"is_scalar">(x);
  return dims && std::all_of(dims->begin(), dims->end(), [](const Dim& dim) { return dim == 1; });
}

/// Identity, not compatibility: a named dim equals only that name, and an unknown rank only an unknown rank.
template <class X, class Y>
constexpr bool same_shape(const X& x, const Y& y) {
  return detail::declared_dims<"same_shape">(x) == detail::declared_dims<"same_shape">(y);
}

}  // namespace tenon
