/// `transpose(x)` swaps the last two axes. `transpose<0, 2, 1>(x)` lists, for each axis of the result, the axis it was.
#pragma once

#include <tenon/kernels/transpose.hpp>
#include <tenon/ops/step.hpp>

namespace tenon {
namespace detail {

struct Permute {
  static constexpr Traits traits{
      .name = "transpose", .takes = Takes::anything, .fuses = true, .reorders_elements = true};
  int order[max_rank]{};
  int count = 0;  ///< 0 swaps the last two

  constexpr int source_of(int axis, int rank) const {
    if (count == 0) return axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    return order[axis] < 0 ? order[axis] + rank : order[axis];
  }

  bool swaps_axes() const { return source_of(0, 2) == 1; }

  constexpr Verdict rule(const Dims& x) const {
    if (count == 0 && x.rank < 2) return "needs two axes or more";
    if (count > 0 && count != x.rank) return "must list every axis once";
    Dims result;
    unsigned seen = 0;
    for (int axis = 0; axis < x.rank; ++axis) {
      const int source = source_of(axis, x.rank);
      if (source < 0 || source >= x.rank || has_bit(seen, source)) return "must list every axis once";
      seen |= 1U << source;
      result.push_back(x[source]);
    }
    return result;
  }

  template <class T>
  void run(const Call& call) const {
    const Extents& shape = call.shape(0);
    Walk walk;
    for (int axis = 0; axis < shape.rank; ++axis) {
      const int source = source_of(axis, shape.rank);
      walk.nest({shape[source], shape.product(source + 1, shape.rank)});
    }
    if constexpr (Floating<T>) {
      if (transpose_matrices<T>(walk, call)) return;
    }
    copy_along(call, call.in<T>(0), walk);
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    Permute inverse{.count = at.dims(0).rank};
    for (int axis = 0; axis < inverse.count; ++axis) inverse.order[source_of(axis, inverse.count)] = axis;
    return emit<T>(inverse, at.dims(0), {at.upstream().node});
  }

  void describe(AttributeSink& sink) const {
    for (int axis = 0; axis < count; ++axis) sink.add("order", {order[axis]});
  }
};

template <int... Order>
struct Transpose {
  static constexpr Traits traits = Permute::traits;
  static constexpr Permute lowered() { return {{Order...}, sizeof...(Order)}; }
  static constexpr Verdict rule(const Dims& x) { return lowered().rule(x); }
};

}  // namespace detail

template <int... Order, Operand X>
auto transpose(const X& x) {
  return detail::checked(detail::apply<detail::Transpose<Order...>{}>(x));
}

template <int... Order>
auto transpose(std::string_view name = {}) {
  return detail::step<detail::Transpose<Order...>{}>(name);
}

}  // namespace tenon
