/// Joins operands: `concat<Axis>(a, b, ...)` along an axis they have, and `stack<Axis>(a, b, ...)` along a new one.
///
/// All other dims must be equal. Dynamic sizes add up: [n, 3] and [2, 3] give [n+2, 3].
#pragma once

#include <vector>

#include <tenon/ops/placement.hpp>

namespace tenon {
namespace detail {

template <bool Stacks>
struct Joining {
  static constexpr Traits traits{.name = Stacks ? "stack" : "concat", .takes = Takes::anything};
  int axis = 0;  ///< of the result

  template <class... More>
  constexpr Verdict rule(const Dims& first, const More&... more) const {
    if constexpr (Stacks) {
      if (axis > first.rank || axis < -first.rank - 1) return "no such axis";
      if (first.rank == max_rank) return "there may be at most 8 axes";
      if (((more != first) || ...)) return "shapes differ";
      const int position = axis < 0 ? axis + first.rank + 1 : axis;
      Dims result;
      for (int i = 0; i <= first.rank; ++i) {
        if (i == position) result.push_back(Index{1 + sizeof...(More)});
        if (i < first.rank) result.push_back(first[i]);
      }
      return result;
    } else {
      if (!first.has_axis(axis)) return "no such axis";
      Dims result = first;
      for (const Dims* other : {&more...}) {
        if (other->rank != first.rank || other->without(axis) != first.without(axis))
          return "shapes differ on another axis";
        result[axis] = result[axis] + (*other)[axis];
      }
      return result;
    }
  }

  template <class T>
  void run(const Call& call) const {
    call.threads.each_part([&](int part) {
      Index start = 0;
      for (const Buffer& input : call.inputs) {
        const Strip<T> strip({axis, start}, call.result, input.shape);
        scatter(strip.first, strip.walk, input.as<T>(), call.threads.share(part, input.shape.size(), map_lanes));
        start += Stacks ? 1 : input.shape[axis];
      }
    });
  }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    Cut cut{{axis}};
    std::vector<Node*> inputs{at.upstream().node};
    for (int earlier = 0; earlier < operand; ++earlier) {
      const Dim length = Stacks ? Dim(1) : at.dims(earlier)[axis];
      if (length.is_static()) {
        cut.place.start += length.size;
      } else {
        inputs.push_back(at.input(earlier).node);
      }
    }
    return emit<T>(cut, at.dims(operand), inputs);
  }

  void describe(AttributeSink& sink) const { sink.add("axis", {axis}); }
};

}  // namespace detail

template <int Axis, Operand A, Operand B, Operand... More>
auto concat(const A& a, const B& b, const More&... more) {
  return detail::checked(detail::apply<detail::Joining<false>{Axis}>(a, b, more...));
}

/// The step that puts `b` after its input.
template <int Axis, Operand B>
auto concat(const B& b) {
  return detail::step<detail::Joining<false>{Axis}>("", b);
}

template <int Axis, Operand A, Operand B, Operand... More>
auto stack(const A& a, const B& b, const More&... more) {
  return detail::checked(detail::apply<detail::Joining<true>{Axis}>(a, b, more...));
}

template <int Axis, Operand B>
auto stack(const B& b) {
  return detail::step<detail::Joining<true>{Axis}>("", b);
}

}  // namespace tenon
