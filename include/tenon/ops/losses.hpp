/// Regression losses. Each returns the mean over the batch, or with `<per_example>` one value for each example.
///
/// Prediction and target must have the same shape: broadcasting would compare every example with every other.
#pragma once

#include <tenon/ops/loss_averaging.hpp>
#include <tenon/ops/math.hpp>
#include <tenon/ops/select.hpp>

namespace tenon {

namespace detail {

struct SquaredError {
  static constexpr std::string_view name = "mean_squared_error";
  static auto of(const auto& prediction, const auto& target) { return square(subtract(prediction, target)); }
};

struct AbsoluteError {
  static constexpr std::string_view name = "mean_absolute_error";
  static auto of(const auto& prediction, const auto& target) { return abs(subtract(prediction, target)); }
};

struct HuberError {
  static constexpr std::string_view name = "huber_loss";

  static auto of(const auto& prediction, const auto& target, double delta) {
    require_range(delta > 0, "huber_loss", "delta", "> 0", delta);
    const auto error = subtract(prediction, target);
    const auto inner = clip(error, -delta, delta);
    return multiply(inner, subtract(error, multiply(inner, 0.5)));
  }
};

}  // namespace detail

template <Averaging How = Averaging::batch_mean, Operand Prediction, Operand Target>
auto mean_squared_error(const Prediction& prediction, const Target& target) {
  return detail::checked(detail::apply<detail::ElementLoss<detail::SquaredError, How>{}>(prediction, target));
}

template <Averaging How = Averaging::batch_mean, Operand Prediction, Operand Target>
auto mean_absolute_error(const Prediction& prediction, const Target& target) {
  return detail::checked(detail::apply<detail::ElementLoss<detail::AbsoluteError, How>{}>(prediction, target));
}

/// Half the squared error up to `delta`, and linear beyond.
template <Averaging How = Averaging::batch_mean, Operand Prediction, Operand Target>
auto huber_loss(const Prediction& prediction, const Target& target, double delta = 1) {
  return detail::checked(detail::apply<detail::ElementLoss<detail::HuberError, How>{}>(prediction, target, delta));
}

}  // namespace tenon
