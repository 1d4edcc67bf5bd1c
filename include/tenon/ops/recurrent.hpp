/// `lstm(x, W_x, W_h, b_x, b_h)` and `gru`: [batch, time, in] -> [batch, time, units], with PyTorch's formulas.
///
/// `W_x` is [in, gates * units], `W_h` [units, gates * units], and the biases [gates * units]. The gates are
/// input, forget, candidate and output in an LSTM; and reset, update and candidate in a GRU.
///
/// An initial state may follow, and then integer lengths [batch]. A GRU's state is `h`, [batch, units]; an LSTM's
/// is `h` and `c` side by side, [batch, 2 * units]. Past its length a sequence gives zeros and keeps its state.
#pragma once

#include <initializer_list>
#include <tuple>

#include <tenon/ops/option.hpp>
#include <tenon/ops/recurrence.hpp>

namespace tenon {

struct Backwards {};
struct WithState {};

/// Runs from each sequence's last step to its first.
inline constexpr Backwards backwards{};

/// The result is a tuple: the outputs, then the final state.
inline constexpr WithState with_state{};

namespace detail {

template <class X>
concept HoldsIntegers = Integer<dtype_of<X>>;

/// What the operands after the weights are: a state, lengths, or both in that order.
template <class... Given>
struct SequenceExtras {
  static constexpr bool has_lengths = sizeof...(Given) == 2 || (HoldsIntegers<Given> || ...);
  static constexpr bool has_state = sizeof...(Given) > (has_lengths ? 1 : 0);
};

/// The rule for a sequence, its state of `width` values an example, and its lengths.
constexpr Verdict sequence_rule(const Dims& x, const Dim& width, bool has_state, bool has_lengths,
                                std::initializer_list<Dims> given) {
  if (x.rank != 3) return "the input must be [batch, time, features]";
  if (has_state && *given.begin() != Dims{x[0], width}) {
    return {"a state must have the last of these shapes; if it is the lengths, use integers", Dims{x[0], width}};
  }
  if (has_lengths && *(given.end() - 1) != Dims{x[0]}) return "the lengths must be [batch]";
  return x;
}

/// Checks the operands, and builds the bundle of outputs and final state.
template <class Cell, bool IsBackwards, bool HasState, bool HasLengths, class Loop>
struct Recurrent {
  static constexpr Traits traits{
      .name = Cell::name, .index_operands = HasLengths ? 1U << (HasState ? 6 : 5) : 0, .composes = true};

  template <class... Given>
  static constexpr Verdict rule(const Dims& x, const Dims& w_x, const Dims& w_h, const Dims& b_x, const Dims& b_h,
                                const Given&... given) {
    if (w_h.rank != 2 || w_h[1] != w_h[0] * Cell::gates) {
      return Cell::gates == 4 ? "W_h must be [units, 4 * units]" : "W_h must be [units, 3 * units]";
    }
    if (x.rank == 3 && w_x != Dims{x[2], w_h[1]}) return "W_x must be [in, gates * units]";
    if (b_x != Dims{w_h[1]} || b_h != b_x) return "the biases must be [gates * units]";
    return sequence_rule(x, w_h[0] * Cell::states, HasState, HasLengths, {given...});
  }

  template <class... Operand>
  struct Bundle {
    static constexpr Dims dims = Loop::rule(shape_of<Operand>::dims...).dims;
  };

  static constexpr Loop make_loop() {
    Loop loop;
    static_cast<RecurrentOp&>(loop) = {IsBackwards, HasState, HasLengths};
    return loop;
  }

  template <class X, class... Others>
  static auto compose(const X& x, const Others&... others) {
    using T = dtype_of<X>;
    constexpr Loop loop = make_loop();
    auto bundle = apply_checked<loop, T, ShapeFrom<Bundle<X, Others...>>>(loop, x, others...);
    if constexpr (Symbolic<decltype(bundle)>) {
      Node* result = loop.template taped_in_training<T>(bundle.node());
      const Node& input = *bundle.node()->inputs.front();
      result->sequence_lengths = HasLengths ? bundle.node()->inputs.back() : input.sequence_lengths;
      result->has_ambiguous_lengths = !HasLengths && input.has_ambiguous_lengths;
      return decltype(bundle)(result);
    } else {
      return bundle;
    }
  }
};

template <class Cell, bool IsBackwards, class Loop = Recurrence<Cell>, class X, class Wx, class Wh, class Bx, class Bh,
          class... Given>
auto recur(const X& x, const Wx& w_x, const Wh& w_h, const Bx& b_x, const Bh& b_h, const Given&... given) {
  using Extras = SequenceExtras<Given...>;
  return apply<Recurrent<Cell, IsBackwards, Extras::has_state, Extras::has_lengths, Loop>{}>(x, w_x, w_h, b_x, b_h,
                                                                                             given...);
}

/// The outputs in the bundle that `recur` made from `x`.
template <class Bundle, class X>
auto outputs_in(const Bundle& bundle, const X& x) {
  using S = Shape<dim_of<X, 0>, dim_of<X, 1>, dim_of<Bundle, 1>>;
  if constexpr (Symbolic<Bundle>) {
    const auto outputs = unbundle<BundleHead, S>(bundle);
    outputs.node()->sequence_lengths = bundle.node()->sequence_lengths;
    outputs.node()->has_ambiguous_lengths = bundle.node()->has_ambiguous_lengths;
    return outputs;
  } else {
    return unbundle<BundleHead, S>(bundle, {x.extent(0), x.extent(1), bundle.extent(1)});
  }
}

template <class Cell, class Bundle, class X>
auto final_state_in(const Bundle& bundle, const X& x) {
  using S = Shape<dim_of<X, 0>, derived<shape_of<Bundle>::dims[1] * Cell::states>>;
  if constexpr (Symbolic<Bundle>) {
    return unbundle<BundleTail, S>(bundle);
  } else {
    return unbundle<BundleTail, S>(bundle, {x.extent(0), bundle.extent(1) * Cell::states});
  }
}

template <class Cell, bool GivesState, class Bundle, class X>
auto results_in(const Bundle& bundle, const X& x) {
  if constexpr (Poisoned<Bundle>) {
    return bundle;
  } else if constexpr (GivesState) {
    return std::tuple{outputs_in(bundle, x), final_state_in<Cell>(bundle, x)};
  } else {
    return outputs_in(bundle, x);
  }
}

template <class Cell, auto... Option, class X, class... Others>
auto recurrent_op(const X& x, const Others&... others) {
  constexpr bool is_backwards = has_option<Backwards, Option...>;
  constexpr bool gives_state = has_option<WithState, Option...>;
  if constexpr (sizeof...(Option) != int{is_backwards} + int{gives_state}) {
    return make_compile_error<Diagnostic(Cell::name, "the op's options are backwards and with_state")>();
  } else if constexpr (sizeof...(Others) < 4 || sizeof...(Others) > 6) {
    return make_compile_error<Diagnostic(
        Cell::name, "takes x, W_x, W_h, b_x and b_h, then a state and lengths if there are any")>();
  } else {
    return results_in<Cell, gives_state>(recur<Cell, is_backwards>(x, others...), x);
  }
}

}  // namespace detail

template <auto... Option, Operand X, Operand... Others>
auto lstm(const X& x, const Others&... others) {
  return detail::checked(detail::recurrent_op<detail::LstmCell, Option...>(x, others...));
}

template <auto... Option, Operand X, Operand... Others>
auto gru(const X& x, const Others&... others) {
  return detail::checked(detail::recurrent_op<detail::GruCell, Option...>(x, others...));
}

}  // namespace tenon
