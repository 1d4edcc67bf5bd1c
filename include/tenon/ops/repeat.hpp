/// Ops that repeat their operand: `tile<2, 1>(x)` so many times along each axis, and `broadcast_to<dims...>(x)`.
#pragma once

#include <tenon/ops/sum.hpp>

namespace tenon {
namespace detail {

struct Tiling {
  static constexpr Traits traits{.name = "tile", .takes = Takes::anything, .fuses = true};
  Extents counts;

  template <class T>
  void run(const Call& call) const {
    const Extents& shape = call.shape(0);
    Walk walk;
    for (int axis = 0; axis < shape.rank; ++axis) {
      walk.nest({counts[axis], 0});
      walk.nest({shape[axis], shape.product(axis + 1, shape.rank)});
    }
    copy_along(call, call.in<T>(0), walk);
  }

  /// One axis at a time, the copies get an axis of their own and are summed over it.
  template <class T>
  Term<T> gradient(At<T> at, int) const {
    Term<T> total = at.upstream();
    for (int axis = 0; axis < counts.rank; ++axis) {
      if (counts[axis] == 1) continue;
      Dims apart;
      for (int i = 0; i < counts.rank; ++i) {
        if (i == axis) apart.push_back(counts[axis]);
        apart.push_back(i == axis ? at.dims(0)[i] : total.dims()[i]);
      }
      total = emit<T>(Sum{{AxisSet::of(axis)}}, apart.without(axis), {reshaped(total, apart).node});
    }
    return total;
  }

  void describe(AttributeSink& sink) const {
    for (const Index count : counts) sink.add("counts", {count});
  }
};

template <Index... Count>
struct TileBy {
  static constexpr Traits traits = Tiling::traits;
  static constexpr Tiling lowered() { return {Extents{Count...}}; }

  static constexpr Verdict rule(const Dims& x) {
    if (Index{sizeof...(Count)} != x.rank) return "needs one count for each axis";
    if (x.rank == max_rank) return "there may be at most 7 axes";
    if (((Count < 1) || ...)) return "a count must be 1 or more";
    Dims result = x;
    for (int axis = 0; axis < x.rank; ++axis) result[axis] = x[axis] * lowered().counts[axis];
    return result;
  }
};

struct Broadcasting {
  static constexpr Traits traits{.name = "broadcast_to", .takes = Takes::anything, .fuses = true};

  template <class T>
  void run(const Call& call) const {
    copy_along(call, call.in<T>(0), Walk::broadcasting(call.shape(0), call.result.shape));
  }

  /// Differentiation sums it back to the operand's shape.
  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return at.upstream();
  }
};

template <class S>
struct BroadcastTo {
  static constexpr Traits traits = Broadcasting::traits;
  static constexpr bool names_its_dims = true;
  static constexpr Broadcasting lowered() { return {}; }

  static constexpr Verdict rule(const Dims& x) {
    const Verdict both = broadcast(x, S::dims);
    if (both.broken_rule || both.dims != S::dims) return Verdict("shapes do not broadcast", S::dims);
    return both;
  }
};

}  // namespace detail

template <Index... Count, Operand X>
auto tile(const X& x) {
  return detail::checked(detail::apply<detail::TileBy<Count...>{}>(x));
}

template <Index... Count>
auto tile(std::string_view name = {}) {
  return detail::step<detail::TileBy<Count...>{}>(name);
}

/// A named dim that `x` lacks takes its size from the function's inputs, so only a tensor can gain one.
template <auto... D, Operand X>
auto broadcast_to(const X& x) {
  return detail::checked(detail::apply<detail::BroadcastTo<Shape<D...>>{}>(x));
}

template <auto... D>
auto broadcast_to(std::string_view name = {}) {
  return detail::step<detail::BroadcastTo<Shape<D...>>{}>(name);
}

}  // namespace tenon
