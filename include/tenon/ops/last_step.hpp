/// `last_step`: [batch, time, features] -> [batch, features], at the end of each given length.
///
/// Without lengths, a tensor takes those of the recurrent layer that it follows from, or else the end of time.
#pragma once

#include <tenon/ops/step.hpp>

namespace tenon {
namespace detail {

/// Takes each sequence's last step, or with `Spreads` puts it back among zeros. Each is the other's gradient.
template <bool Spreads>
struct LastStep {
  static constexpr Traits traits{
      .name = Spreads ? "last_step_gradient" : "last_step", .index_operands = 0b10, .checks_sizes = !Spreads};

  static constexpr Verdict rule(const Dims& x) {
    if (x.rank != 3) return "the input must be [batch, time, features]";
    if (x[1].is_below(1)) return "needs at least one step";
    return x.without(1);
  }

  static constexpr Verdict rule(const Dims& x, const Dims& lengths) {
    if (x.rank == 3 && lengths != Dims{x[0]}) return "the lengths must be [batch]";
    return rule(x);
  }

  Index work(const Call&) const { return 0; }

  template <class T>
  void run(const Call& call) const {
    const Extents& shape = Spreads ? call.result.shape : call.shape(0);
    const Index steps = shape[1];
    const Index features = shape[2];
    if constexpr (Spreads) zero_bytes(call.result.data, call.result.bytes());
    for (Index example = 0; example < shape[0]; ++example) {
      const Index length = call.inputs.size() > 1 ? call.inputs[1].index_at(example) : steps;
      if (length < 1 || length > steps) {
        fail({"last_step: length ", length, " of example ", example, " is not from 1 to ", steps});
      }
      const Index last = example * steps + length - 1;
      copy_bytes(call.out<T>() + (Spreads ? last : example) * features,
                 call.in<T>(0) + (Spreads ? example : last) * features, features * Index{sizeof(T)});
    }
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    if (at.site.node->inputs.size() == 1) return emit<T>(LastStep<!Spreads>{}, at.dims(0), {at.upstream().node});
    return emit<T>(LastStep<!Spreads>{}, at.dims(0), {at.upstream().node, at.input(1).node});
  }

  void describe(AttributeSink& sink) const { sink.add("axis", {1}); }
};

struct LastValidStep {
  static constexpr Traits traits{.name = "last_step", .composes = true};

  static constexpr Verdict rule(const Dims& x) { return LastStep<false>::rule(x); }

  template <class X>
  static auto compose(const X& x) {
    using Result = decltype(apply<LastStep<false>{}>(x));
    if constexpr (Symbolic<X>) {
      Node* node = x.node();
      if (node->has_ambiguous_lengths) {
        fail({"last_step: ", node->name,
              " follows from padded sequences, but their lengths do not apply to it; pass its lengths to last_step"});
      }
      if (Node* lengths = node->sequence_lengths)
        return Result(emit<dtype_of<X>>(LastStep<false>{}, shape_of<Result>::dims, {node, lengths}).node);
    }
    return apply<LastStep<false>{}>(x);
  }
};

}  // namespace detail

/// Integers alone are lengths, and give the layer.
template <Operand X>
auto last_step(const X& x) {
  if constexpr (requires { requires Integer<dtype_of<X>> && X::rank == 1; }) {
    return detail::step<detail::LastStep<false>{}>("", x);
  } else {
    return detail::checked(detail::apply<detail::LastValidStep{}>(x));
  }
}

template <Operand X, Operand Lengths>
auto last_step(const X& x, const Lengths& lengths) {
  return detail::checked(detail::apply<detail::LastStep<false>{}>(x, lengths));
}

inline auto last_step(std::string_view name = {}) {
  return detail::step<detail::LastValidStep{}>(name);
}

}  // namespace tenon
