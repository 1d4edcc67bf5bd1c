/// Whether a type refers to memory that it does not own.
#pragma once

#include <concepts>
#include <iterator>
#include <ranges>
#include <type_traits>
#include <utility>

#include <tenon/array/view.hpp>
#include <tenon/nested/structure.hpp>

namespace tenon::detail {

/// `Depth` ends the recursion for a type that contains itself, such as a tree.
template <class X, int Depth = 6>
constexpr bool is_borrowing();

/// Initializes any field of an aggregate, or with `AcceptsBorrowing` false, any field that owns its memory.
template <bool AcceptsBorrowing, int Depth, std::size_t FieldIndex>
struct FieldProbe {
  template <class Field>
  operator Field() const;

  template <class Field>
    requires(!AcceptsBorrowing && is_borrowing<Field, Depth>())
  operator Field() const = delete;
};

/// Tries one more initializer each time, until the aggregate has no more fields.
template <class X, int Depth, std::size_t... I>
constexpr bool has_borrowing_field() {
  constexpr std::size_t max_field_count = 32;
  if constexpr (sizeof...(I) > max_field_count || !requires { X{FieldProbe<true, Depth, I>{}...}; }) {
    return false;
  } else if constexpr (!requires { X{FieldProbe<false, Depth, I>{}...}; }) {
    return true;
  } else {
    return has_borrowing_field<X, Depth, I..., sizeof...(I)>();
  }
}

template <class X>
concept TupleOrVariant =
    (!TypedMap<X> && requires { std::tuple_size<X>::value; }) || requires(X x) { x.valueless_by_exception(); };

template <class X, int Depth>
inline constexpr bool has_borrowing_argument = false;
template <template <class...> class Template, class... Argument, int Depth>
inline constexpr bool has_borrowing_argument<Template<Argument...>, Depth> = (is_borrowing<Argument, Depth>() || ...);

template <class X, int Depth>
constexpr bool is_borrowing() {
  if constexpr (Depth == 0) {
    return false;
  } else if constexpr (std::is_reference_v<std::unwrap_reference_t<X>>) {
    return true;
  } else if constexpr (std::is_const_v<X>) {
    return is_borrowing<std::remove_const_t<X>, Depth>();
  } else if constexpr (Concrete<X>) {
    return !std::same_as<X, ArrayFor<X>>;
  } else if constexpr (std::ranges::view<X> || std::input_iterator<X>) {
    return true;
  } else if constexpr (requires { typename X::value_type; }) {
    return is_borrowing<typename X::value_type, Depth - 1>();
  } else if constexpr (TupleOrVariant<X>) {
    return has_borrowing_argument<X, Depth - 1>;
  } else if constexpr (TypedContainer<X>) {
    return []<std::size_t... I>(std::index_sequence<I...>) {
      return (
          is_borrowing<std::remove_cvref_t<decltype(Members<X>::template at<I>(std::declval<X&>()))>, Depth - 1>() ||
          ...);
    }(std::make_index_sequence<Members<X>::count>{});
  } else if constexpr (std::is_aggregate_v<X>) {
    return has_borrowing_field<X, Depth - 1, 0>();
  } else {
    return false;
  }
}

}  // namespace tenon::detail
