/// The primitives that copy a part out of a whole, and back into zeros. Each is the other's gradient.
///
/// A part is evenly spaced positions of one axis. A part that lacks the axis is a single position.
#pragma once

#include <algorithm>
#include <vector>

#include <tenon/kernels/scatter.hpp>
#include <tenon/ops/step.hpp>

namespace tenon::detail {

/// Where a part lies. Its length is left to its shape, which may be dynamic.
struct Placement {
  int axis = 0;     ///< of the whole
  Index start = 0;  ///< a negative one counts from the end
  Index step = 1;
  Index share = 0;  ///< moves the start on by `share / shares` of the axis
  Index shares = 1;

  void describe(AttributeSink& sink) const {
    sink.add("axis", {axis});
    sink.add("start", {start});
    sink.add("step", {step});
    if (shares > 1) sink.add("share", {share, shares});
  }
};

/// The elements of a part, inside the memory of its whole.
template <class T>
struct Strip {
  T* first;
  Walk walk;

  /// The part starts later by the length of each of `before` along the axis.
  [[gnu::noinline]] Strip(const Placement& place, const Buffer& whole, const Extents& part,
                          std::span<const Buffer> before = {}) {
    const Extents& shape = whole.shape;
    const int axis = shape.position_of(place.axis);
    const Index length = shape[axis];
    const Index inner = shape.product(axis + 1, shape.rank);
    Index start = (place.start < 0 ? length + place.start : place.start) + length / place.shares * place.share;
    for (const Buffer& earlier : before) start += earlier.shape[axis];
    first = whole.as<T>() + (part.size() == 0 ? 0 : start * inner);
    walk.nest({shape.product(0, axis), length * inner});
    walk.nest({part.rank < shape.rank ? 1 : part[axis], place.step * inner});
    walk.nest({inner, 1});
  }
};

/// Fills the result with `filler`, and lays the first operand over it.
template <class T>
void paste(const Call& call, const Strip<T>& strip, T filler) {
  call.threads.split(call.result.shape.size(), map_lanes,
                     [&](Range range) { std::fill_n(call.out<T>() + range.begin, range.size(), filler); });
  call.threads.split(call.shape(0).size(), map_lanes,
                     [&](Range range) { scatter(strip.first, strip.walk, call.in<T>(0), range); });
}

/// The gradient of `Cut` or `Paste`: the other one, on the upstream gradient and the same further operands.
template <class Opposite, class T>
Term<T> opposite_copy(const Placement& place, At<T> at, int operand) {
  if (operand > 0) return {};
  std::vector<Node*> inputs = at.site.node->inputs;
  inputs[0] = at.upstream().node;
  return emit<T>(Opposite{place}, at.dims(0), inputs);
}

struct Paste;

/// Operands: the whole, then any that lie before the part, of which only the sizes are read.
struct Cut {
  static constexpr Traits traits{.name = "slice", .takes = Takes::anything, .fuses = true};
  Placement place;

  Index work(const Call& call) const { return call.result.shape.size() * work_per_element; }

  template <class T>
  void run(const Call& call) const {
    const Strip<T> strip(place, call.inputs[0], call.result.shape, call.inputs.subspan(1));
    copy_along(call, strip.first, strip.walk);
  }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    return opposite_copy<Paste>(place, at, operand);
  }

  void describe(AttributeSink& sink) const { place.describe(sink); }
};

/// Operands: the part, then any that lie before it.
struct Paste {
  static constexpr Traits traits{.name = "slice_gradient"};
  Placement place;

  template <class T>
  void run(const Call& call) const {
    paste(call, Strip<T>(place, call.result, call.shape(0), call.inputs.subspan(1)), T{});
  }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    return opposite_copy<Cut>(place, at, operand);
  }

  void describe(AttributeSink& sink) const { place.describe(sink); }
};

}  // namespace tenon::detail
