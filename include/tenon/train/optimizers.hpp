/// The optimizers, with PyTorch's formulas and defaults.
///
/// Each has a `Rule`: the `slots` it keeps beside a variable, and `stepper`, which gives the update of one vector
/// of weights at a given rate, after a given count of updates.
#pragma once

#include <array>
#include <cmath>
#include <string_view>

#include <tenon/kernels/math.hpp>
#include <tenon/train/learning_rate.hpp>

namespace tenon {
namespace detail {

inline void require_fraction(std::string_view optimizer, const char* parameter, double value) {
  require_range(value >= 0 && value < 1, optimizer, parameter, "in [0, 1)", value);
}

inline void require_non_negative(std::string_view optimizer, const char* parameter, double value) {
  require_range(value >= 0 && std::isfinite(value), optimizer, parameter, "finite and >= 0", value);
}

struct SgdRule {
  static constexpr std::string_view name = "SGD";
  static constexpr std::array<std::string_view, 1> slot_names{"momentum"};
  static constexpr bool stores_squares = false;
  static constexpr bool counts_updates = false;
  double momentum, weight_decay;
  bool nesterov;

  int slots() const { return momentum == 0 ? 0 : 1; }
  [[gnu::cold]] void validate() const {
    require_fraction(name, "momentum", momentum);
    require_range(!nesterov || momentum > 0, name, "momentum", "> 0 with nesterov", momentum);
  }

  template <class V>
  auto stepper(double rate, Index) const {
    return [rate = V(rate), momentum = V(momentum), decay = V(weight_decay), nesterov = nesterov](V& weight, V gradient,
                                                                                                  V* slot) {
      gradient = multiply_add(weight, decay, gradient);
      slot[0] = multiply_add(slot[0], momentum, gradient);
      weight = weight - rate * (nesterov ? multiply_add(slot[0], momentum, gradient) : slot[0]);
    };
  }
};

struct AdamRule {
  static constexpr std::string_view name = "Adam";
  static constexpr std::array<std::string_view, 2> slot_names{"m", "v"};
  static constexpr bool stores_squares = true;
  static constexpr bool counts_updates = true;
  double beta1, beta2, epsilon, weight_decay;
  bool decoupled;

  int slots() const { return 2; }
  [[gnu::cold]] void validate() const {
    require_fraction(name, "beta1", beta1);
    require_fraction(name, "beta2", beta2);
    require_non_negative(name, "epsilon", epsilon);
  }

  template <class V>
  auto stepper(double rate, Index update_count) const {
    const auto count = static_cast<double>(update_count + 1);
    const double root = std::sqrt(1 - std::pow(beta2, count));
    // Both bias corrections are folded into the step and epsilon.
    const V size = rate * root / (1 - std::pow(beta1, count));
    const V floor = epsilon * root;
    const V kept = decoupled ? 1 - rate * weight_decay : 1;
    const V decay = decoupled ? 0 : weight_decay;
    return [=, mean_share = V(1 - beta1), square_kept = V(beta2), square_share = V(1 - beta2)](V& weight, V gradient,
                                                                                               V* slot) {
      gradient = multiply_add(weight, decay, gradient);
      slot[0] = multiply_add(gradient - slot[0], mean_share, slot[0]);
      slot[1] = multiply_add(gradient * square_share, gradient, slot[1] * square_kept);
      weight = weight * kept - size * slot[0] / (simd::sqrt(slot[1]) + floor);
    };
  }
};

struct RmsPropRule {
  static constexpr std::string_view name = "RMSprop";
  static constexpr std::array<std::string_view, 2> slot_names{"square", "momentum"};
  static constexpr bool stores_squares = true;
  static constexpr bool counts_updates = false;
  double alpha, epsilon, weight_decay, momentum;

  int slots() const { return momentum == 0 ? 1 : 2; }
  [[gnu::cold]] void validate() const {
    require_fraction(name, "alpha", alpha);
    require_fraction(name, "momentum", momentum);
    require_non_negative(name, "epsilon", epsilon);
  }

  template <class V>
  auto stepper(double rate, Index) const {
    return [rate = V(rate), kept = V(alpha), share = V(1 - alpha), floor = V(epsilon), decay = V(weight_decay),
            momentum = V(momentum)](V& weight, V gradient, V* slot) {
      gradient = multiply_add(weight, decay, gradient);
      slot[0] = multiply_add(gradient * share, gradient, slot[0] * kept);
      slot[1] = multiply_add(slot[1], momentum, gradient / (simd::sqrt(slot[0]) + floor));
      weight = weight - rate * slot[1];
    };
  }
};

}  // namespace detail

struct SGD {
  LearningRate learning_rate = 1e-3;
  double momentum = 0;
  bool nesterov = false;
  double weight_decay = 0;

  detail::SgdRule rule() const { return {momentum, weight_decay, nesterov}; }
};

struct Adam {
  LearningRate learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;

  detail::AdamRule rule() const { return {beta1, beta2, epsilon, weight_decay, false}; }
};

/// Adam, with a weight decay that shrinks the weights directly instead of joining the gradient.
struct AdamW {
  LearningRate learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 1e-2;

  detail::AdamRule rule() const { return {beta1, beta2, epsilon, weight_decay, true}; }
};

struct RMSprop {
  LearningRate learning_rate = 1e-2;
  double alpha = 0.99;
  double epsilon = 1e-8;
  double weight_decay = 0;
  double momentum = 0;

  detail::RmsPropRule rule() const { return {alpha, epsilon, weight_decay, momentum}; }
};

template <class X>
concept Optimizer = requires(const X& optimizer) {
  optimizer.learning_rate;
  optimizer.rule();
};

}  // namespace tenon
