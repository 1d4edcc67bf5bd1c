/// `pad<Axis, Before, After>(x, value)` lengthens one axis with copies of a number, which is 0 unless it is given.
#pragma once

#include <tenon/ops/placement.hpp>

namespace tenon {
namespace detail {

/// Operands: the tensor and the scalar.
struct PadAxis {
  static constexpr Traits traits{.name = "pad", .takes = Takes::anything};
  int axis = 0;
  Index before = 0;
  Index after = 0;

  constexpr Verdict rule(const Dims& x, const Dims&) const {
    if (!x.has_axis(axis)) return "no such axis";
    if (before < 0 || after < 0) return "a width cannot be negative";
    Dims result = x;
    result[axis] = x[axis] + (before + after);
    return result;
  }

  template <class T>
  void run(const Call& call) const {
    paste(call, Strip<T>({axis, before}, call.result, call.shape(0)), *call.in<T>(1));
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return emit<T>(Cut{{axis, before}}, at.dims(0), {at.upstream().node});
  }

  void describe(AttributeSink& sink) const {
    sink.add("axis", {axis});
    sink.add("widths", {before, after});
  }
};

}  // namespace detail

template <int Axis, Index Before, Index After, Operand X, Number Value = int>
auto pad(const X& x, Value value = 0) {
  return detail::checked(detail::apply<detail::PadAxis{Axis, Before, After}>(x, value));
}

template <int Axis, Index Before, Index After, Number Value = int>
auto pad(Value value = 0) {
  return detail::step<detail::PadAxis{Axis, Before, After}>("", value);
}

}  // namespace tenon
