/// The sizes of an array's axes, as numbers.
#pragma once

#include <initializer_list>

#include <tenon/core/text.hpp>

namespace tenon {

inline constexpr int max_rank = 8;

namespace detail {

/// What `Extents` and `Dims` share: up to `max_rank` axes, where a negative axis counts from the end.
/// Loops over axes are inlined everywhere, so they are kept from being unrolled eight times.
template <class Size>
struct Axes {
  int rank = 0;
  Size sizes[max_rank]{};

  constexpr Axes() = default;
  constexpr Axes(std::initializer_list<Size> list) {
    for (const Size& size : list) push_back(size);
  }

  constexpr void push_back(const Size& size) { sizes[rank++] = size; }
  constexpr Size& operator[](int axis) { return sizes[position_of(axis)]; }
  constexpr const Size& operator[](int axis) const { return sizes[position_of(axis)]; }
  constexpr const Size* begin() const { return sizes; }
  constexpr const Size* end() const { return sizes + rank; }

  constexpr bool has_axis(int axis) const { return axis >= -rank && axis < rank; }

  /// The axis counted from the start.
  constexpr int position_of(int axis) const { return axis < 0 ? axis + rank : axis; }

  constexpr Axes without(int dropped) const {
    Axes kept;
#pragma GCC unroll 1
    for (int axis = 0; axis < rank; ++axis) {
      if (axis != position_of(dropped)) kept.push_back(sizes[axis]);
    }
    return kept;
  }

  /// The product of the axes in [first, last).
  constexpr Size product(int first, int last) const {
    Size total = 1;
    const int end = last < max_rank ? last : max_rank;  // spares a false warning from g++ 16
#pragma GCC unroll 1
    for (int axis = first; axis < end; ++axis) total = total * sizes[axis];
    return total;
  }

  constexpr Size size() const { return product(0, rank); }

  /// The product of all axes but the last.
  constexpr Size rows() const { return product(0, rank - 1); }

  friend constexpr bool operator==(const Axes& a, const Axes& b) {
    if (a.rank != b.rank) return false;
#pragma GCC unroll 1
    for (int axis = 0; axis < a.rank; ++axis) {
      if (a.sizes[axis] != b.sizes[axis]) return false;
    }
    return true;
  }
};

}  // namespace detail

using Extents = detail::Axes<Index>;

}  // namespace tenon
