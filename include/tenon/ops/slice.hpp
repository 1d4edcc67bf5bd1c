/// Parts of one axis: `slice<Axis, Begin, End, Step>(x)`, and `slice_at<Axis, Position>(x)`, which drops the axis.
///
/// Negative numbers count from the end. A bound outside the axis is an error, never clamped: at compile time
/// for a static axis, and before any kernel runs for a dynamic one.
#pragma once

#include <limits>

#include <tenon/ops/placement.hpp>

namespace tenon {

/// In `slice`, the end of the axis.
inline constexpr Index to_end = std::numeric_limits<Index>::max();

namespace detail {

struct SliceRange : Cut {
  static constexpr Traits traits{.name = "slice", .takes = Takes::anything, .fuses = true, .checks_sizes = true};
  Index end = to_end;

  constexpr Verdict rule(const Dims& x) const {
    if (!x.has_axis(place.axis)) return "no such axis";
    if (place.step < 1) return "the step must be 1 or more";
    const Dim& length = x[place.axis];
    const Dim first = place.start < 0 ? length + place.start : Dim(place.start);
    const Dim last = end == to_end ? length : end < 0 ? length + end : Dim(end);
    if (first.is_below(0) || last.is_below(0) || (length - first).is_below(0) || (length - last).is_below(0))
      return "a bound is outside the axis";
    if ((last - first).is_below(0)) return "it ends before it begins";
    // Such a slice would shrink as the axis grows, so that no size could be reserved for it.
    if (!first.is_static() && last.is_static()) return "on a dynamic axis, a negative begin needs a negative end";
    Dims result = x;
    result[place.axis] = (last - first + (place.step - 1)) / place.step;
    return result;
  }
};

struct SliceAt : Cut {
  static constexpr Traits traits{.name = "slice_at", .takes = Takes::anything, .fuses = true, .checks_sizes = true};

  constexpr Verdict rule(const Dims& x) const {
    if (!x.has_axis(place.axis)) return "no such axis";
    if (x[place.axis].is_below(place.start < 0 ? -place.start : place.start + 1))
      return "the position is outside the axis";
    return x.without(place.axis);
  }
};

}  // namespace detail

/// Positions `Begin`, `Begin + Step`, ... up to but not including `End`.
template <int Axis, Index Begin, Index End = to_end, Index Step = 1, Operand X>
auto slice(const X& x) {
  return detail::checked(detail::apply<detail::SliceRange{{{Axis, Begin, Step}}, End}>(x));
}

template <int Axis, Index Begin, Index End = to_end, Index Step = 1>
auto slice(std::string_view name = {}) {
  return detail::step<detail::SliceRange{{{Axis, Begin, Step}}, End}>(name);
}

template <int Axis, Index Position, Operand X>
auto slice_at(const X& x) {
  return detail::checked(detail::apply<detail::SliceAt{{{Axis, Position}}}>(x));
}

template <int Axis, Index Position>
auto slice_at(std::string_view name = {}) {
  return detail::step<detail::SliceAt{{{Axis, Position}}}>(name);
}

}  // namespace tenon
