/// `conv2d_transpose<Filters, Kernel, options...>(name)` and `conv1d_transpose`, with variables
/// `W` [Kernel..., Filters / groups, channels] and `b` [Filters]. `ops/convolution_transpose.hpp` has the shapes.
#pragma once

#include <tenon/layers/chain.hpp>
#include <tenon/ops/convolution_transpose.hpp>

namespace tenon {

template <int Rank, int Filters, auto Kernel, auto... Option>
struct ConvTransposeLayer : detail::WithVariables {
  using WithVariables::WithVariables;
  static constexpr std::string_view kind = detail::ConvTranspose<Rank>::traits.name;
  static constexpr bool has_bias = !detail::has_option<NoBias, Option...>;
  static constexpr detail::Window window = detail::Window::of(Rank, Kernel, valid, Option...);

  template <class Input>
  struct Weights {
    static constexpr Dims dims = window.filter_dims(Filters / window.groups, Input::dims[-1]);
  };

  template <class Input>
  static constexpr Dim parameters = Weights<Input>::dims.size() + (has_bias ? Filters : 0);

  template <class X>
  auto operator()(const X& x) const {
    using namespace detail;
    using T = dtype_of<X>;
    constexpr const Dims& dims = shape_of<X>::dims;
    using Check = decltype(check_features<text_of<kind.size() + 1>(kind), X>());
    if constexpr (window.spread_over(dims).broken_rule != nullptr) {
      return make_compile_error<Diagnostic(kind, window.spread_over(dims).broken_rule, dims)>();
    } else if constexpr (Poisoned<Check>) {
      return Check{};
    } else if constexpr (Filters < 1 || Filters % window.groups != 0) {
      return make_compile_error<Diagnostic(kind, "needs 1 filter or more for each group", "filters", Index{Filters},
                                           "groups", Index{window.groups}),
                                X>();
    } else {
      using W = ShapeFrom<Weights<shape_of<X>>>::template Typed<Tensor, T>;
      const W w(obtain_parameter("W", dtype<T>, shape_of<W>::dims));
      if constexpr (has_bias) {
        return apply<ConvTranspose<Rank>{{window}}>(x, w, plain_variable<T, Filters>("b"));
      } else {
        return apply<ConvTranspose<Rank>{{window}}>(x, w);
      }
    }
  }
};

template <int Filters, auto Kernel, auto... Option>
auto conv2d_transpose(std::string_view name, const Options& options = detail::no_options()) {
  return layer(name, ConvTransposeLayer<2, Filters, Kernel, Option...>(options));
}

template <int Filters, auto Kernel, auto... Option>
auto conv2d_transpose() {
  return detail::checked(detail::unnamed<"conv2d_transpose", Filters>());
}

template <int Filters, auto Kernel, auto... Option>
auto conv1d_transpose(std::string_view name, const Options& options = detail::no_options()) {
  return layer(name, ConvTransposeLayer<1, Filters, Kernel, Option...>(options));
}

template <int Filters, auto Kernel, auto... Option>
auto conv1d_transpose() {
  return detail::checked(detail::unnamed<"conv1d_transpose", Filters>());
}

}  // namespace tenon
