/// What all the norms ask of their operands.
#pragma once

#include <string_view>

#include <tenon/ops/step.hpp>

namespace tenon::detail {

inline constexpr double default_epsilon = 1e-5;

/// `x` has `least_rank` axes or more, and each of `weights` is a vector over its last.
template <class... Weights>
constexpr Verdict norm_rule(int least_rank, const Dims& x, const Weights&... weights) {
  if (x.rank < least_rank) return "the input has too few axes";
  if (((weights != Dims{x[-1]}) || ...)) return "the weights must be [channels]";
  return x;
}

inline double valid_epsilon(std::string_view op, double epsilon) {
  require_range(epsilon >= 0, op, "epsilon", ">= 0", epsilon);
  return epsilon;
}

/// Checks a norm's tensors alone, so that an error does not list epsilon among their shapes.
/// `Norm` has `traits`, `rule(dims...)` and `build(epsilon, operands...)`.
template <class Norm, class... X>
auto normalize(double epsilon, const X&... x) {
  if constexpr ((Poisoned<X> || ...)) {
    return first_poison(x...);
  } else {
    using Check = OpCheck<Norm{}, typename Describe<X>::Type...>;
    if constexpr (Check::passes) {
      return Norm::build(valid_epsilon(Norm::traits.name, epsilon), settled(x)...);
    } else {
      return make_compile_error<Check::diagnose()>();
    }
  }
}

/// The base of a norm's primitives, whose operands `normalize` has checked.
struct NormKernel {
  static constexpr Verdict rule(const Dims& x, const auto&...) { return x; }

  Index work(const Call& call) const { return call.shape(0).size() * 2 * work_per_element; }

  /// Epsilon is the last operand.
  template <class T>
  static T epsilon_of(const Call& call) {
    return *call.inputs.back().as<T>();
  }
};

}  // namespace tenon::detail
