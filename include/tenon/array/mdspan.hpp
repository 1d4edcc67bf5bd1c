/// `view(mdspan)` and `as_mdspan(array)`.
#pragma once

#include <array>
#include <cstddef>
#include <mdspan>
#include <type_traits>
#include <utility>

#include <tenon/array/view.hpp>

namespace tenon {
namespace detail {

/// The dims of an mdspan's extents. A dynamic one on axis 1 is named `extent_1`.
template <class MdspanExtents>
struct MdspanDims {
  static constexpr Dims dims = [] {
    Dims result;
    for (std::size_t axis = 0; axis < MdspanExtents::rank(); ++axis) {
      const std::size_t size = MdspanExtents::static_extent(axis);
      const Formula name = Formula{} << "extent_" << static_cast<Index>(axis);
      result.push_back(size == std::dynamic_extent ? Dim::named(name.view()) : Dim(static_cast<Index>(size)));
    }
    return result;
  }();
};

template <class S, std::size_t... Axis>
auto make_mdspan_extents(const Extents& extents, std::index_sequence<Axis...>) {
  return std::extents<std::size_t, (S::dims[Axis].is_static() ? std::size_t{S::extents[Axis]}
                                                              : std::dynamic_extent)...>(extents[Axis]...);
}

template <class S>
auto make_mdspan_extents(const Extents& extents) {
  return make_mdspan_extents<S>(extents, std::make_index_sequence<S::rank>{});
}

}  // namespace detail

/// `view(span)`, or with its dims spelled, `view<batch, 3>(span)`. `layout_right` gives a `View`, and any other strided
/// layout a `StridedView`.
template <auto... D, class T, class MdspanExtents, class Layout>
  requires(Layout::template mapping<MdspanExtents>::is_always_strided())
auto view(const std::mdspan<T, MdspanExtents, Layout>& span) {
  using namespace detail;
  using Own = ShapeFrom<MdspanDims<MdspanExtents>>;
  using S = std::conditional_t<sizeof...(D) == 0, Own, Shape<D...>>;
  if constexpr (!may_match(Own::dims, S::dims)) {
    return checked(make_compile_error<diagnose_shape_mismatch("view", Own::dims, S::dims)>());
  } else {
    Extents extents;
    for (int axis = 0; axis < S::rank; ++axis) extents.push_back(static_cast<Index>(span.extent(axis)));
    if constexpr (std::same_as<Layout, std::layout_right> || S::rank == 0) {
      return typename S::template Typed<View, T>(span.data_handle(), extents);
    } else {
      std::array<Index, S::rank> strides{};
      for (int axis = 0; axis < S::rank; ++axis) strides[axis] = static_cast<Index>(span.stride(axis));
      return typename S::template Typed<StridedView, T>(span.data_handle(), extents, strides);
    }
  }
}

/// A row-major `std::mdspan` of an array or a view. Static sizes stay static.
template <Contiguous X>
auto as_mdspan(X&& x) {
  using namespace detail;
  if constexpr (!std::is_reference_v<X> && !requires { x.borrows({}); }) {
    constexpr auto error = make_compile_error<Diagnostic("as_mdspan", "a temporary array would be gone before its view",
                                                         shape_of<X>::dims)>();
    return checked(error);
  } else {
    return std::mdspan(borrow_data(x), make_mdspan_extents<shape_of<X>>(x.extents()));
  }
}

}  // namespace tenon
