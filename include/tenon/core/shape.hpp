/// Shapes as types: in `Shape<batch, 28, 28, 1>` a number is a static size and `dim<"name">` a dynamic one.
#pragma once

#include <limits>
#include <type_traits>
#include <utility>

#include <tenon/core/dims.hpp>
#include <tenon/core/dtype.hpp>

namespace tenon {

template <Text Name>
struct Named {
  constexpr operator Dim() const { return Dim::named(Name.view()); }
};

namespace detail {

template <class X>
inline constexpr bool is_named = false;
template <auto Name>
inline constexpr bool is_named<Named<Name>> = true;

template <class X>
concept NamedDim = is_named<std::remove_cv_t<X>>;

template <Text Name>
constexpr Named<Name> named_dim() {
  constexpr bool is_valid = is_plain_name(Name.view()) && Name.view().size() <= 32;
  static_assert(is_valid, "dim: a name is up to 32 letters, digits and underscores");
  return {};
}

template <class X>
constexpr Dim to_dim(X size) {
  if constexpr (NamedDim<X> || std::same_as<X, Dim>) {
    return size;
  } else {
    static_assert(Integer<X>, "shape: a dim is an integer or a dim<\"name\">");
    return static_cast<Index>(size);
  }
}

/// The one template argument that stands for a dim: an `int` wherever that holds it.
template <auto dim>
constexpr auto canonical() {
  if constexpr (!dim.is_static()) {
    return Named<text_of<dim.formula.length + 1U>(dim.name())>{};
  } else if constexpr (dim.size <= std::numeric_limits<int>::max()) {
    return static_cast<int>(dim.size);
  } else {
    return dim.size;
  }
}

}  // namespace detail

template <Text Name>
inline constexpr auto dim = detail::named_dim<Name>();

inline constexpr auto batch = dim<"batch">;

/// Spells a dim that ops derive: `derived<(Dim(height) + 1) / 2>`.
template <auto value>
inline constexpr auto derived = detail::canonical<value>();

template <auto A, auto B>
constexpr auto operator*(Named<A> a, Named<B> b) {
  return derived<Dim(decltype(a){}) * Dim(decltype(b){})>;
}

template <auto A, auto B>
constexpr auto operator+(Named<A> a, Named<B> b) {
  return derived<Dim(decltype(a){}) + Dim(decltype(b){})>;
}

// With a number the result is a `Dim`, which `Shape` takes too: `reshape<3 * frames>(x)`.
template <auto Name>
constexpr Dim operator*(Named<Name> a, Integer auto b) {
  return Dim(a) * b;
}

template <auto Name>
constexpr Dim operator*(Integer auto a, Named<Name> b) {
  return Dim(b) * a;
}

template <auto Name>
constexpr Dim operator+(Named<Name> a, Integer auto b) {
  return Dim(a) + b;
}

template <auto Name>
constexpr Dim operator+(Integer auto a, Named<Name> b) {
  return Dim(b) + a;
}

template <auto Name>
constexpr Dim operator-(Named<Name> a, Integer auto b) {
  return Dim(a) - b;
}

template <auto Name>
constexpr Dim operator/(Named<Name> a, Integer auto b) {
  return Dim(a) / b;
}

namespace detail {

template <template <class, auto...> class Of, class T, class S>
struct WithDims;

}  // namespace detail

/// What `Shape` names, once each size has its canonical type.
template <auto... D>
struct ShapeOf {
  static_assert(sizeof...(D) <= max_rank, "shape: there may be at most 8 axes");
  static_assert((!detail::to_dim(D).is_below(0) && ...), "shape: a size cannot be negative");

  static constexpr Dims dims = std::initializer_list<Dim>{detail::to_dim(D)...};
  static constexpr int rank = sizeof...(D);
  static constexpr int dynamic_rank = detail::count_dynamic(dims);
  static constexpr bool is_static = dynamic_rank == 0;

  /// The static sizes, with 0 for each dynamic one.
  static constexpr Extents extents = detail::extents_of(dims);

  /// `Of<T, dims...>`
  template <template <class, auto...> class Of, class T>
  using Typed = detail::WithDims<Of, T, ShapeOf>::Type;
};

template <auto... D>
using Shape = ShapeOf<detail::canonical<detail::to_dim(D)>()...>;

namespace detail {

// A class, because clang 22 gives every dim the type of the last one if an alias expands the pack.
template <template <class, auto...> class Of, class T, auto... D>
struct WithDims<Of, T, ShapeOf<D...>> {
  using Type = Of<T, D...>;
};

template <class Holder, class Axes = std::make_index_sequence<Holder::dims.rank>>
struct ShapeIn;

template <class Holder, std::size_t... Axis>
struct ShapeIn<Holder, std::index_sequence<Axis...>> {
  using Type = ShapeOf<canonical<Holder::dims[Axis]>()...>;
};

/// The shape type for the constant `Holder::dims`.
template <class Holder>
using ShapeFrom = ShapeIn<Holder>::Type;

}  // namespace detail

template <class X>
using shape_of = std::remove_cvref_t<X>::shape_type;

template <class X>
using dtype_of = std::remove_cvref_t<X>::value_type;

/// Dim `Axis` of an operand, as a template argument. A negative axis counts from the end.
template <class X, int Axis>
inline constexpr auto dim_of = derived<shape_of<X>::dims[Axis]>;

}  // namespace tenon
