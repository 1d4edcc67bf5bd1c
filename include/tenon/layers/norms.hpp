/// The norm layers. Each keeps its input's shape, and has vectors over the last axis: `gamma`, which starts at 1,
/// and but for `rms_norm` also `beta`, which starts at 0. They read `Options::epsilon`.
#pragma once

#include <tenon/layers/chain.hpp>
#include <tenon/ops/batch_norm.hpp>
#include <tenon/ops/group_norm.hpp>
#include <tenon/ops/layer_norm.hpp>
#include <tenon/ops/reshape.hpp>

namespace tenon {
namespace detail {

template <class X>
auto channel_variable(std::string_view name, double value) {
  return plain_variable<dtype_of<X>, dim_of<X, -1>>(name, value);
}

/// A variable over the channels that is saved with the model, but that no optimizer moves.
template <class X>
auto running_statistic(std::string_view name, double value) {
  using Vector = Tensor<dtype_of<X>, dim_of<X, -1>>;
  const Options options{.initializer = constant(value), .regularizer = no_regularizer, .trainable = false};
  return Vector(obtain_variable(name, dtype<dtype_of<X>>, shape_of<Vector>::dims, options));
}

template <class X>
double scoped_epsilon(const X& x) {
  return scoped(&Options::epsilon, no_options(), *x.node()->graph).value_or(default_epsilon);
}

}  // namespace detail

/// Training uses the batch's statistics and moves `moving_mean` and `moving_variance` towards them, by
/// `Options::momentum`. Inference uses the moving ones. So does a frozen layer, in either mode.
struct BatchNormLayer : detail::WithVariables {
  using WithVariables::WithVariables;
  static constexpr std::string_view kind = "batch_norm";

  template <class Input>
  static constexpr Dim parameters = Input::dims[-1] * 2;

  template <class X>
  auto operator()(const X& x) const {
    using namespace detail;
    if constexpr (Poisoned<decltype(check_features<"batch_norm", X, 2>())>) {
      return check_features<"batch_norm", X, 2>();
    } else {
      const double epsilon = valid_epsilon(kind, scoped_epsilon(x));
      const double momentum = scoped(&Options::momentum, no_options(), *x.node()->graph).value_or(0.1);
      require_range(momentum >= 0 && momentum <= 1, kind, "momentum", "in [0, 1]", momentum);

      const auto gamma = channel_variable<X>("gamma", 1);
      const auto beta = channel_variable<X>("beta", 0);
      const auto mean = running_statistic<X>("moving_mean", 0);
      const auto variance = running_statistic<X>("moving_variance", 1);
      const auto inference = NormOfBatch::build(epsilon, x, gamma, beta, mean, variance);
      // A reused layer may have been frozen where it was made, or only here.
      const bool trains = scoped(&Options::trainable, no_options(), *x.node()->graph).value_or(true);
      if (!trains || !gamma.node()->variable.trainable) return inference;

      const auto training = NormOfBatch::build(epsilon, x, gamma, beta);
      track_statistics<dtype_of<X>>(training.node(), mean.node(), variance.node(), momentum);
      return apply<ByMode{}>(training, inference);
    }
  }
};

struct LayerNormLayer : detail::WithVariables {
  using WithVariables::WithVariables;
  static constexpr std::string_view kind = "layer_norm";

  template <class Input>
  static constexpr Dim parameters = Input::dims[-1] * 2;

  template <class X>
  auto operator()(const X& x) const {
    using namespace detail;
    if constexpr (Poisoned<decltype(check_features<"layer_norm", X>())>) {
      return check_features<"layer_norm", X>();
    } else {
      const auto gamma = channel_variable<X>("gamma", 1);
      const auto beta = channel_variable<X>("beta", 0);
      return normalize<NormOfRows<true>>(scoped_epsilon(x), x, gamma, beta);
    }
  }
};

struct RmsNormLayer : detail::WithVariables {
  using WithVariables::WithVariables;
  static constexpr std::string_view kind = "rms_norm";

  template <class Input>
  static constexpr Dim parameters = Input::dims[-1];

  template <class X>
  auto operator()(const X& x) const {
    using namespace detail;
    if constexpr (Poisoned<decltype(check_features<"rms_norm", X>())>) {
      return check_features<"rms_norm", X>();
    } else {
      const auto gamma = channel_variable<X>("gamma", 1);
      if (!scoped(&Options::epsilon, no_options(), *x.node()->graph)) gamma.node()->variable.has_default_epsilon = true;
      return normalize<NormOfRows<false>>(scoped_epsilon(x), x, gamma);
    }
  }
};

template <int GroupCount>
struct GroupNormLayer : detail::WithVariables {
  using WithVariables::WithVariables;
  static constexpr std::string_view kind = "group_norm";

  template <class Input>
  static constexpr Dim parameters = Input::dims[-1] * 2;

  template <class X>
  auto operator()(const X& x) const {
    using namespace detail;
    if constexpr (Poisoned<decltype(check_features<"group_norm", X, 2>())>) {
      return check_features<"group_norm", X, 2>();
    } else {
      const auto gamma = channel_variable<X>("gamma", 1);
      const auto beta = channel_variable<X>("beta", 0);
      return normalize<NormOfGroups<GroupCount>>(scoped_epsilon(x), x, gamma, beta);
    }
  }
};

// Those without template arguments are templates all the same, so that a program that uses none compiles none.

template <auto... None>
  requires(sizeof...(None) == 0)
Layer<BatchNormLayer> batch_norm(std::string_view name, const Options& options = detail::no_options()) {
  return {std::string(name), BatchNormLayer(options)};
}

template <auto... None>
auto batch_norm() {
  return detail::checked(detail::unnamed<"batch_norm", None...>());
}

template <auto... None>
  requires(sizeof...(None) == 0)
Layer<LayerNormLayer> layer_norm(std::string_view name, const Options& options = detail::no_options()) {
  return {std::string(name), LayerNormLayer(options)};
}

template <auto... None>
auto layer_norm() {
  return detail::checked(detail::unnamed<"layer_norm", None...>());
}

template <auto... None>
  requires(sizeof...(None) == 0)
Layer<RmsNormLayer> rms_norm(std::string_view name, const Options& options = detail::no_options()) {
  return {std::string(name), RmsNormLayer(options)};
}

template <auto... None>
auto rms_norm() {
  return detail::checked(detail::unnamed<"rms_norm", None...>());
}

template <int GroupCount>
Layer<GroupNormLayer<GroupCount>> group_norm(std::string_view name, const Options& options = detail::no_options()) {
  return {std::string(name), GroupNormLayer<GroupCount>(options)};
}

template <int GroupCount>
auto group_norm() {
  return detail::checked(detail::unnamed<"group_norm", GroupCount>());
}

}  // namespace tenon
