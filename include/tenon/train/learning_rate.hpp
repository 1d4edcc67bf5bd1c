/// A learning rate: a number, a scalar tensor that the caller sets or feeds, or a schedule over the optimizer's steps.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <optional>

#include <tenon/graph/tensor.hpp>

namespace tenon {

/// Steps count from 0, as in PyTorch's schedulers.
struct Schedule {
  enum class Decay : std::uint8_t { none, stepped, exponential, linear, cosine };

  double initial = 0;
  Decay decay = Decay::none;
  double parameter = 0;  ///< the factor of a stepped or exponential decay, or the final rate of the others
  Index steps = 1;
  Index warmup = 0;

  /// Rises linearly for `count` steps, the last of them at the initial rate. The schedule starts after them.
  Schedule with_warmup(Index count) const {
    Schedule result = *this;
    result.warmup = count;
    return result;
  }

  double operator()(Index step) const {
    if (step < warmup) return initial * static_cast<double>(step + 1) / static_cast<double>(warmup);
    if (decay == Decay::none) return initial;
    const double periods = static_cast<double>(step - warmup) / static_cast<double>(steps);
    if (decay == Decay::stepped) return initial * std::pow(parameter, std::floor(periods));
    if (decay == Decay::exponential) return initial * std::pow(parameter, periods);
    const double done = std::min(periods, 1.0);
    const double left = decay == Decay::linear ? 1 - done : (1 + std::cos(std::numbers::pi * done)) / 2;
    return parameter + (initial - parameter) * left;
  }
};

inline Schedule constant_rate(double rate) {
  return {rate};
}

/// Multiplies by `factor` after every `steps` steps.
inline Schedule step_decay(double initial, double factor, Index steps) {
  return {initial, Schedule::Decay::stepped, factor, steps};
}

/// Multiplies smoothly, by `factor` over every `steps` steps.
inline Schedule exponential_decay(double initial, double factor, Index steps = 1) {
  return {initial, Schedule::Decay::exponential, factor, steps};
}

/// Reaches `last` after `steps` steps, and stays there.
inline Schedule linear_decay(double initial, Index steps, double last = 0) {
  return {initial, Schedule::Decay::linear, last, steps};
}

/// Reaches `last` after `steps` steps along half a cosine, and stays there.
inline Schedule cosine_decay(double initial, Index steps, double last = 0) {
  return {initial, Schedule::Decay::cosine, last, steps};
}

struct LearningRate {
  Schedule schedule;
  std::optional<AnyTensor> scale;  ///< multiplies the schedule

  LearningRate(double rate) : schedule{rate} {}
  LearningRate(const Schedule& given) : schedule(given) {}

  template <Floating T>
  LearningRate(const Tensor<T>& rate) : schedule{1}, scale(rate) {}
};

}  // namespace tenon
