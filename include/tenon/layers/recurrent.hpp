/// `lstm<Units, options...>(name)` and `gru`: [batch, time, in] -> [batch, time, Units], with variables
/// `W_x` [in, gates * Units], `W_h` [Units, gates * Units], and `b_x` and `b_h` [gates * Units].
///
/// An initial state may follow the name, and then lengths; `ops/recurrent.hpp` has their shapes. The options are
/// `bidirectional` or `backwards`, `with_state` and `stateful`.
#pragma once

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/unpack.hpp>
#include <tuple>

#include <tenon/layers/chain.hpp>
#include <tenon/layers/streaming.hpp>
#include <tenon/ops/concat.hpp>
#include <tenon/ops/last_step.hpp>
#include <tenon/ops/recurrent.hpp>
#include <tenon/ops/slice.hpp>

namespace tenon {

struct Bidirectional {};

/// Adds a backwards pass, with variables under `reverse/`. Its outputs and state follow the first on the last axis.
inline constexpr Bidirectional bidirectional{};

namespace detail {

/// A recurrent layer as an op. It checks what the user gave before any variable is made, so that an error shows
/// only those shapes.
template <class Cell, bool HasState, bool HasLengths, auto Units, auto... Option>
struct RecurrentLayerOp {
  static constexpr Traits traits{
      .name = Cell::name, .index_operands = HasLengths ? 1U << (HasState ? 2 : 1) : 0, .composes = true};
  static constexpr bool both_ways = has_option<Bidirectional, Option...>;
  static constexpr bool is_backwards = has_option<Backwards, Option...>;
  static constexpr bool gives_state = has_option<WithState, Option...>;
  static constexpr bool is_stateful = has_option<Stateful, Option...>;
  static constexpr Index units = to_dim(Units).size;
  static constexpr Index columns = Cell::gates * units;
  static constexpr Index state_width = Cell::states * units;

  template <class... Given>
  static constexpr Verdict rule(const Dims& x, const Given&... given) {
    if (units < 1) return "needs a static number of units, 1 or more";
    if (sizeof...(Option) != int{both_ways || is_backwards} + int{gives_state} + int{is_stateful}) {
      return "its options are bidirectional or backwards, with_state and stateful";
    }
    if (is_stateful && (both_ways || is_backwards)) return "a stateful layer can only run forwards";
    if (is_stateful && HasState) return "a stateful layer takes no initial state";
    if (x.rank == 3 && !can_size_weights(x[2])) return "the last axis must have a fixed size";
    return sequence_rule(x, (both_ways ? 2 : 1) * state_width, HasState, HasLengths, {given...});
  }

  template <class X, class... Given>
  static auto compose(const X& x, const Given&... given) {
    if constexpr (both_ways) {
      const auto first = half<false>(x, given...);
      const auto second = half<true>(x, given...);
      const auto outputs = tenon::concat<2>(outputs_in(first, x), outputs_in(second, x));
      if constexpr (gives_state) {
        return std::tuple{outputs, tenon::concat<1>(final_state_in<Cell>(first, x), final_state_in<Cell>(second, x))};
      } else {
        return outputs;
      }
    } else if constexpr (is_stateful) {
      const auto state = streaming_state<dtype_of<X>, dim_of<X, 0>, state_width>(x);
      const auto bundle = pass<false>(x, state, given...);
      carry_over<dtype_of<X>>(state, bundle, {.by_example = false});
      return results_in<Cell, gives_state>(bundle, x);
    } else {
      return results_in<Cell, gives_state>(pass<is_backwards>(x, given...), x);
    }
  }

 private:
  using Loop =
      std::conditional_t<is_stateful && units <= most_small_units, StreamingRecurrence<Cell, units>, Recurrence<Cell>>;

  /// Makes one direction's variables, and returns its bundle.
  template <bool IsBackwards, class X, class... Given>
  static auto pass(const X& x, const Given&... given) {
    using T = dtype_of<X>;
    constexpr bool is_second = both_ways && IsBackwards;
    const auto w_x = weights<T, dim_of<X, 2>, columns>(is_second ? "reverse/W_x" : "W_x");
    const auto w_h = weights<T, units, columns>(is_second ? "reverse/W_h" : "W_h");
    const auto b_x = plain_variable<T, columns>(is_second ? "reverse/b_x" : "b_x");
    const auto b_h = plain_variable<T, columns>(is_second ? "reverse/b_h" : "b_h");
    return recur<Cell, IsBackwards, Loop>(x, w_x, w_h, b_x, b_h, given...);
  }

  /// One direction of two, with its half of the state.
  template <bool IsBackwards, class X, class... Given>
  static auto half(const X& x, const Given&... given) {
    [[maybe_unused]] const auto own = []<class G>(const G& operand) {
      constexpr Index first = IsBackwards ? state_width : 0;
      if constexpr (HoldsIntegers<G>) {
        return operand;
      } else {
        return tenon::slice<1, first, first + state_width>(operand);
      }
    };
    return pass<IsBackwards>(x, own(given)...);
  }
};

}  // namespace detail

template <class Op, class... Given>
struct RecurrentLayer : detail::WithVariables {
  static constexpr std::string_view kind = Op::traits.name;

  template <class Input>
  static constexpr Dim parameters = (Input::dims[-1] + Op::units + 2) * Op::columns * (Op::both_ways ? 2 : 1);

  explicit RecurrentLayer(const Options& chosen, const Given&... given) : WithVariables(chosen), given_(given...) {}

  template <class X>
  auto operator()(const X& x) const {
    return boost::hana::unpack(given_, [&](const Given&... given) { return detail::apply<Op{}>(x, given...); });
  }

 private:
  boost::hana::basic_tuple<Given...> given_;
};

namespace detail {

template <class Cell, auto Units, auto... Option, class... Given>
auto recurrent_layer(std::string_view name, const Options& options, const Given&... given) {
  using Extras = SequenceExtras<Given...>;
  using Op = RecurrentLayerOp<Cell, Extras::has_state, Extras::has_lengths, Units, Option...>;
  return Layer<RecurrentLayer<Op, Given...>>{std::string(name), RecurrentLayer<Op, Given...>(options, given...)};
}

}  // namespace detail

template <auto Units, auto... Option>
auto lstm(std::string_view name, const Options& options = detail::no_options()) {
  return detail::recurrent_layer<detail::LstmCell, Units, Option...>(name, options);
}

template <auto Units, auto... Option, Operand StateOrLengths>
auto lstm(std::string_view name, const StateOrLengths& given, const Options& options = detail::no_options()) {
  return detail::recurrent_layer<detail::LstmCell, Units, Option...>(name, options, given);
}

template <auto Units, auto... Option, Operand State, Operand Lengths>
auto lstm(std::string_view name, const State& state, const Lengths& lengths,
          const Options& options = detail::no_options()) {
  return detail::recurrent_layer<detail::LstmCell, Units, Option...>(name, options, state, lengths);
}

template <auto Units, auto... Option>
auto lstm() {
  return detail::checked(detail::unnamed<"lstm", Units>());
}

template <auto Units, auto... Option>
auto gru(std::string_view name, const Options& options = detail::no_options()) {
  return detail::recurrent_layer<detail::GruCell, Units, Option...>(name, options);
}

template <auto Units, auto... Option, Operand StateOrLengths>
auto gru(std::string_view name, const StateOrLengths& given, const Options& options = detail::no_options()) {
  return detail::recurrent_layer<detail::GruCell, Units, Option...>(name, options, given);
}

template <auto Units, auto... Option, Operand State, Operand Lengths>
auto gru(std::string_view name, const State& state, const Lengths& lengths,
         const Options& options = detail::no_options()) {
  return detail::recurrent_layer<detail::GruCell, Units, Option...>(name, options, state, lengths);
}

template <auto Units, auto... Option>
auto gru() {
  return detail::checked(detail::unnamed<"gru", Units>());
}

}  // namespace tenon
