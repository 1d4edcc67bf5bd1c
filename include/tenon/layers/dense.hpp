/// `dense<Units>(name)`: [..., features] -> [..., Units], with variables `W` [features, Units] and `b` [Units].
#pragma once

#include <tenon/layers/chain.hpp>
#include <tenon/ops/matmul.hpp>
#include <tenon/ops/option.hpp>

namespace tenon {

template <auto Units, auto... Option>
struct DenseLayer : detail::WithVariables {
  using WithVariables::WithVariables;
  static constexpr std::string_view kind = "dense";
  static constexpr bool has_bias = !detail::has_option<NoBias, Option...>;

  template <class Input>
  static constexpr Dim parameters = (Input::dims[-1] + (has_bias ? 1 : 0)) * detail::to_dim(Units);

  template <class X>
  auto operator()(const X& x) const {
    using namespace detail;
    using T = dtype_of<X>;
    if constexpr (Poisoned<decltype(check_features<"dense", X>())>) {
      return check_features<"dense", X>();
    } else if constexpr (to_dim(Units).is_below(1) || !can_size_weights(to_dim(Units))) {
      return make_compile_error<Diagnostic("dense", "needs a fixed number of units, 1 or more", Dims{to_dim(Units)})>();
    } else if constexpr (sizeof...(Option) > (has_bias ? 0 : 1)) {
      return make_compile_error<Diagnostic("dense", "its only option is no_bias")>();
    } else {
      const auto w = weights<T, dim_of<X, -1>, Units>("W");
      if constexpr (has_bias) {
        return apply<Dense{}>(x, w, plain_variable<T, Units>("b"));
      } else {
        return apply<Dense{}>(x, w);
      }
    }
  }
};

template <auto Units, auto... Option>
Layer<DenseLayer<Units, Option...>> dense(std::string_view name, const Options& options = detail::no_options()) {
  return {std::string(name), DenseLayer<Units, Option...>(options)};
}

template <auto Units, auto... Option>
auto dense() {
  return detail::checked(detail::unnamed<"dense", Units>());
}

}  // namespace tenon
