/// `prelu(name)`: x where that is positive and else alpha * x, with a variable `alpha` that starts at 0.25.
///
/// `alpha` is [channels], over the last axis, or [1] for `prelu<shared_alpha>(name)`.
#pragma once

#include <tenon/layers/chain.hpp>
#include <tenon/ops/activations.hpp>
#include <tenon/ops/option.hpp>

namespace tenon {

struct SharedAlpha {};

/// One slope for all channels.
inline constexpr SharedAlpha shared_alpha{};

namespace detail {

struct Prelu : LeakyRelu {
  static constexpr Traits traits{.name = "prelu"};

  static constexpr Verdict rule(const Dims& x, const Dims& alpha) {
    if (x.rank == 0) return "the input needs an axis";
    if (alpha != Dims{x[-1]} && alpha != Dims{1}) return "alpha must be [channels] or [1]";
    return x;
  }
};

}  // namespace detail

template <auto... Option>
struct PreluLayer : detail::WithVariables {
  using WithVariables::WithVariables;
  static constexpr std::string_view kind = "prelu";
  static constexpr bool is_shared = detail::has_option<SharedAlpha, Option...>;

  template <class Input>
  static constexpr Dim parameters = is_shared ? Dim(1) : Input::dims[-1];

  template <class X>
  auto operator()(const X& x) const {
    using namespace detail;
    using T = dtype_of<X>;
    if constexpr (sizeof...(Option) > (is_shared ? 1 : 0)) {
      return make_compile_error<Diagnostic("prelu", "its only option is shared_alpha"), X>();
    } else if constexpr (is_shared) {
      return apply<Prelu{}>(x, plain_variable<T, 1>("alpha", 0.25));
    } else if constexpr (Poisoned<decltype(check_features<"prelu", X>())>) {
      return check_features<"prelu", X>();
    } else {
      return apply<Prelu{}>(x, plain_variable<T, dim_of<X, -1>>("alpha", 0.25));
    }
  }
};

template <Operand X, Operand Alpha>
auto prelu(const X& x, const Alpha& alpha) {
  return detail::checked(detail::apply<detail::Prelu{}>(x, alpha));
}

template <auto... Option>
Layer<PreluLayer<Option...>> prelu(std::string_view name, const Options& options = detail::no_options()) {
  return {std::string(name), PreluLayer<Option...>(options)};
}

template <auto... Option>
auto prelu() {
  return detail::checked(detail::unnamed<"prelu", Option...>());
}

}  // namespace tenon
