/// The primitives behind sums and means, and behind the gradient of broadcasting. Each is the other's gradient.
#pragma once

#include <algorithm>

#include <tenon/kernels/reduce.hpp>
#include <tenon/ops/arithmetic.hpp>
#include <tenon/ops/axes.hpp>
#include <tenon/ops/reshape.hpp>

namespace tenon::detail {

/// A reduction as passes over runs of adjacent axes, the last run first.
struct Passes {
  struct Pass {
    Index outer, length, inner;
  };

  Pass passes[max_rank / 2]{};
  int count = 0;

  [[gnu::noinline]] Passes(const AxisSet& axes, const Extents& shape) {
    Index inner = 1;
#pragma GCC unroll 1
    for (int axis = shape.rank - 1; axis >= 0; --axis) {
      if (!axes.contains(axis, shape.rank)) {
        inner *= shape[axis];
        continue;
      }
      if (axis == shape.rank - 1 || !axes.contains(axis + 1, shape.rank)) passes[count++].length = 1;
      passes[count - 1] = {shape.product(0, axis), passes[count - 1].length * shape[axis], inner};
    }
    if (count == 0) passes[count++] = {1, 1, 1};
  }

  /// Elements of scratch: each thread's partial results, then what all but the last pass give.
  Index scratch(Threads threads) const {
    Index total = partials(threads);
    for (int i = 0; i + 1 < count; ++i) total += passes[i].outer * passes[i].inner;
    return total;
  }

  Index partials(Threads threads) const { return threads.parts() > 1 ? threads.parts() * passes[count - 1].inner : 0; }

  template <class Fold, class T>
  void run(const Call& call) const {
    T* const shared = reinterpret_cast<T*>(call.scratch);
    T* spare = shared + partials(call.threads);
    const T* from = call.in<T>(0);
    for (int i = 0; i < count; ++i) {
      const auto [outer, length, inner] = passes[i];
      T* to = i + 1 == count ? call.out<T>() : spare;
      Reduction<Fold, T>::run(from, outer, length, inner, to, shared,
                              call.result.shape.size() == 0 ? Threads() : call.threads);
      from = to;
      if (i + 1 < count) spare += outer * inner;
    }
  }
};

/// Only floats are averaged.
template <class T>
[[gnu::noinline]] void divide_all([[maybe_unused]] T* values, [[maybe_unused]] Index count,
                                  [[maybe_unused]] T divisor) {
  if constexpr (Floating<T>) {
    using V = simd::Vector<T>;
    for (Index i = 0; i < count; i += V::width) (V::load(values + i, count - i) / divisor).store(values + i, count - i);
  }
}

/// What all reductions share.
struct Reducing {
  AxisSet axes;

  constexpr Verdict rule(const Dims& x) const { return axes.rule(x); }
  void describe(AttributeSink& sink) const { axes.describe(sink); }

  template <class T>
  Index scratch(const Call& call) const {
    return Passes(axes, call.shape(0)).scratch(call.threads) * Index{sizeof(T)};
  }
};

struct Sum : Reducing {
  static constexpr Traits traits{.name = "sum", .takes = Takes::numbers};
  bool averages = false;

  template <class T>
  [[gnu::noinline]] void run(const Call& call) const {
    Passes(axes, call.shape(0)).run<SumFold, T>(call);
    if (!averages) return;
    const auto length = static_cast<T>(axes.length(call.shape(0)));
    divide_all(call.out<T>(), call.result.shape.size(), length);
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const;
};

struct Mean : Sum {
  static constexpr Traits traits{.name = "mean"};

  constexpr Mean() { averages = true; }
};

/// Repeats its operand along `axes` of the result, divided by their length if it `averages`.
struct Spread {
  static constexpr Traits traits{.name = "spread", .takes = Takes::anything, .fuses = true};
  AxisSet axes;
  bool averages = false;

  template <class T>
  void run(const Call& call) const {
    const Extents& shape = call.result.shape;
    const Walk walk = Walk::broadcasting(axes.reduce(shape, true), shape);
    const auto length = static_cast<T>(axes.length(shape));
    fill_blocks(call, [&](Range range) {
      T* to = call.out<T>() + range.begin;
      gather(to, call.in<T>(0), sizeof(T), walk, range.begin, range.size());
      if (averages) divide_all(to, range.size(), length);
    });
  }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    if (operand > 0) return {};
    return emit<T>(Sum{{axes}, averages}, at.dims(0), {at.upstream().node});
  }

  void describe(AttributeSink& sink) const {
    axes.describe(sink);
    sink.add("averages", {averages});
  }
};

template <class T>
Term<T> Sum::gradient(At<T> at, int) const {
  return emit<T>(Spread{axes, averages}, at.dims(0), {at.upstream().node});
}

/// The sum over `axes`, which stay with size 1.
template <class T>
Term<T> summed(Term<T> x, const AxisSet& axes) {
  return emit<T>(Sum{{axes}}, axes.reduce(x.dims(), true), {x.node});
}

/// The axes along which `small` is repeated to give `large`. Here, none means none.
[[gnu::cold]] constexpr AxisSet broadcast_axes(const Dims& small, const Dims& large) {
  AxisSet axes;
  for (int axis = 0; axis < large.rank; ++axis) {
    const int own = axis - (large.rank - small.rank);
    if (own < 0 || small[own] != large[axis]) axes.add(axis);
  }
  return axes;
}

/// `value` in the shape of `like`. It waits for `like` only if an `ensure_shape` on the way there may name a size.
template <class T>
[[gnu::cold]] Node* filled(Node* like, double value) {
  Node* scalar = Term<T>{like}.constant(value).node;
  return (like->follows_assertion ? emit<T>(Spread{}, like->dims, {scalar, like})
                                  : emit<T>(Spread{}, like->dims, {scalar}))
      .node;
}

template <class T>
struct AlgebraOf {
  [[gnu::cold]] static Node* add(Node* a, Node* b) { return (Term<T>{a} + Term<T>{b}).node; }

  [[gnu::cold]] static Node* sum_to(Node* value, const Dims& dims) {
    return emit<T>(Sum{{broadcast_axes(dims, value->dims)}}, dims, {value}).node;
  }

  [[gnu::cold]] static Node* by_mode(Node* training, Node* inference) {
    return emit<T>(ByMode{}, training->dims, {training, inference}).node;
  }

  [[gnu::visibility("hidden")]] static constexpr Algebra table{add, sum_to, filled<T>, by_mode};
};

}  // namespace tenon::detail
