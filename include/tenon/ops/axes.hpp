/// The axes that an op works over, as its template arguments spell them: `sum<0, -1, keep_dims>(x)`.
#pragma once

#include <tenon/core/dims.hpp>
#include <tenon/graph/kernel.hpp>

namespace tenon {

struct KeepDims {};

/// Leaves each reduced axis in place, with size 1.
inline constexpr KeepDims keep_dims{};

namespace detail {

/// No axes stands for all of them.
struct AxisSet {
  signed char axes[max_rank]{};
  int count = 0;
  bool keep = false;
  bool is_valid = true;

  template <class... Argument>
  static constexpr AxisSet of(Argument... arguments) {
    AxisSet set;
    (set.add(arguments), ...);
    return set;
  }

  constexpr void add(KeepDims) { keep = true; }

  template <class Argument>
  constexpr void add(Argument axis) {
    if constexpr (Integer<Argument>) {
      if (count < max_rank && static_cast<Index>(axis) >= -max_rank && static_cast<Index>(axis) < max_rank) {
        axes[count++] = static_cast<signed char>(axis);
        return;
      }
    }
    is_valid = false;
  }

  constexpr bool contains(int axis, int rank) const {
#pragma GCC unroll 1
    for (int i = 0; i < count; ++i) {
      if (axes[i] == axis || axes[i] + rank == axis) return true;
    }
    return count == 0;
  }

  template <class Size>
  constexpr Axes<Size> reduce(const Axes<Size>& shape, bool keeping) const {
    Axes<Size> result;
#pragma GCC unroll 1
    for (int axis = 0; axis < shape.rank; ++axis) {
      if (!contains(axis, shape.rank)) {
        result.push_back(shape[axis]);
      } else if (keeping) {
        result.push_back(1);
      }
    }
    return result;
  }

  [[gnu::cold]] constexpr Verdict rule(const Dims& x) const {
    if (!is_valid) return "no such axis";
    for (int i = 0; i < count; ++i) {
      if (!x.has_axis(axes[i])) return "no such axis";
    }
    if (count > 0 && reduce(x, false).rank != x.rank - count) return "an axis is repeated";
    return reduce(x, keep);
  }

  /// How many elements go into each result.
  Index length(const Extents& shape) const {
    Index total = 1;
#pragma GCC unroll 1
    for (int axis = 0; axis < shape.rank; ++axis) total *= contains(axis, shape.rank) ? shape[axis] : 1;
    return total;
  }

  void describe(AttributeSink& sink) const {
    for (int i = 0; i < count; ++i) sink.add("axes", {axes[i]});
    sink.add("keep_dims", {keep});
  }
};

}  // namespace detail
}  // namespace tenon
