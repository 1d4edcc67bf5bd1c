/// `conv2d<Filters, Kernel, options...>(name)` and `conv1d`, with variables `W` [Kernel..., channels / groups, Filters]
/// and `b` [Filters]. `ops/convolution.hpp` has the shapes, and `ops/window.hpp` the options.
///
/// A `causal` `conv1d` may be `stateful`: in place of its padding it reads the last inputs of earlier calls.
#pragma once

#include <tenon/layers/chain.hpp>
#include <tenon/layers/streaming.hpp>
#include <tenon/ops/concat.hpp>
#include <tenon/ops/convolution.hpp>

namespace tenon {

template <int Rank, auto Filters, auto Kernel, auto... Option>
struct ConvLayer : detail::WithVariables {
  using WithVariables::WithVariables;
  static constexpr std::string_view kind = detail::Conv<Rank>::traits.name;
  static constexpr bool has_bias = !detail::has_option<NoBias, Option...>;
  static constexpr bool is_stateful = detail::has_option<Stateful, Option...>;
  static constexpr detail::Window window = [] {
    detail::Window made{.rank = Rank};
    made.set(Kernel);
    ((detail::has_option<Stateful, Option> ? void() : made.set(Option)), ...);
    return made;
  }();

  template <class Input>
  struct Weights {
    static constexpr Dims dims = window.filter_dims(Input::dims[-1] / window.groups, detail::to_dim(Filters));
  };

  template <class Input>
  static constexpr Dim parameters = Weights<Input>::dims.size() + (has_bias ? detail::to_dim(Filters) : 0);

  template <class X>
  auto operator()(const X& x) const {
    using namespace detail;
    using T = dtype_of<X>;
    constexpr const Dims& dims = shape_of<X>::dims;
    using Check = decltype(check_features<Text<7>(kind), X>());
    if constexpr (window.slide_over(dims).broken_rule != nullptr) {
      return make_compile_error<Diagnostic(kind, window.slide_over(dims).broken_rule, "input", dims, "kernel",
                                           Dims{window.taps[0], window.taps[1]}.without(Rank == 1 ? 0 : 2))>();
    } else if constexpr (Poisoned<Check>) {
      return Check{};
    } else if constexpr (to_dim(Filters).is_below(1) || !can_size_weights(to_dim(Filters))) {
      return make_compile_error<Diagnostic(kind, "needs a fixed number of filters, 1 or more",
                                           Dims{to_dim(Filters)})>();
    } else if constexpr (dims[-1] / window.groups * window.groups != dims[-1]) {
      return make_compile_error<Diagnostic(kind, "groups must divide the channels", "input", dims, "groups",
                                           Index{window.groups})>();
    } else if constexpr (is_stateful && (Rank != 1 || window.pad != Window::Pad::causal)) {
      return make_compile_error<Diagnostic(kind, "stateful needs a causal conv1d", dims)>();
    } else if constexpr (is_stateful && window.stride[1] != 1) {
      return make_compile_error<Diagnostic(kind, "stateful needs a stride of 1", dims)>();
    } else {
      using W = ShapeFrom<Weights<shape_of<X>>>::template Typed<Tensor, T>;
      const W w(obtain_parameter("W", dtype<T>, shape_of<W>::dims));
      if constexpr (has_bias) {
        return run(x, w, plain_variable<T, Filters>("b"));
      } else {
        return run(x, w);
      }
    }
  }

 private:
  template <class X, class W, class... Bias>
  static auto run(const X& x, const W& w, const Bias&... bias) {
    using namespace detail;
    using T = dtype_of<X>;
    constexpr Method method = method_for<X, W>(window);
    using Result = decltype(apply<Conv<Rank, method>{{window}}>(x, w, bias...));
    if constexpr (!is_stateful || window.span(1) == 1 || Poisoned<Result>) {
      return apply<Conv<Rank, method>{{window}}>(x, w, bias...);
    } else {
      const auto history = streaming_state<T, dim_of<X, 0>, window.span(1) - 1, dim_of<X, 2>>(x);
      const auto joined = tenon::concat<1>(history, x);
      carry_over<T>(history, joined, {.by_example = true});
      Window unpadded = window;
      unpadded.set(valid);
      // Without `Conv`'s rule, which would refuse an empty block as shorter than the window.
      const Convolve<Unknown::output, method> op{unpadded};
      return Result(emit<T>(op, shape_of<Result>::dims, {joined.node(), w.node(), bias.node()...}).node);
    }
  }
};

template <auto Filters, auto Kernel, auto... Option>
Layer<ConvLayer<2, Filters, Kernel, Option...>> conv2d(std::string_view name,
                                                       const Options& options = detail::no_options()) {
  return {std::string(name), ConvLayer<2, Filters, Kernel, Option...>(options)};
}

template <auto Filters, auto Kernel, auto... Option>
auto conv2d() {
  return detail::checked(detail::unnamed<"conv2d", Filters>());
}

template <auto Filters, auto Kernel, auto... Option>
Layer<ConvLayer<1, Filters, Kernel, Option...>> conv1d(std::string_view name,
                                                       const Options& options = detail::no_options()) {
  return {std::string(name), ConvLayer<1, Filters, Kernel, Option...>(options)};
}

template <auto Filters, auto Kernel, auto... Option>
auto conv1d() {
  return detail::checked(detail::unnamed<"conv1d", Filters>());
}

}  // namespace tenon
