/// Binary cross-entropy, from logits or from probabilities, against targets in [0, 1].
#pragma once

#include <tenon/ops/activations.hpp>
#include <tenon/ops/loss_averaging.hpp>
#include <tenon/ops/probability_check.hpp>

namespace tenon {
namespace detail {

struct LogisticError {
  static constexpr std::string_view name = "sigmoid_cross_entropy";

  // Two terms, where `softplus(x) - x * target` would cancel for a large logit. One of weight zero adds nothing.
  static auto of(const auto& logits, const auto& unchecked_target) {
    const auto target = apply<CheckProbability<"sigmoid_cross_entropy: a target">{}>(unchecked_target);
    const auto positive_part = apply<ChainRule{}>(target, softplus(negate(logits)));
    return add(positive_part, apply<ChainRule{}>(subtract(1, target), softplus(logits)));
  }
};

/// With PyTorch's two bounds, a certain and wrong prediction has a finite loss, and a finite gradient that is not zero.
struct BinaryCrossEntropy : Elementwise {
  static constexpr Traits traits{.name = "binary_cross_entropy"};

  template <class V>
  static V value(V probability, V target) {
    const auto floored_log = [](V x) { return simd::maximum(simd::log(x), V(-100)); };
    return (target - 1) * floored_log(1 - probability) - target * floored_log(probability);
  }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    const Term<T> p = at.input(0);
    if (operand == 1) return chain(at.upstream(), emit(*this, p, p.constant(1)) - emit(*this, p, p.constant(0)));
    return chain(at.upstream(), (p - at.input(1)) / emit(Maximum{}, p * (1 - p), p.constant(1e-12)));
  }
};

struct ProbabilityError {
  static constexpr std::string_view name = "binary_cross_entropy";

  static auto of(const auto& probabilities, const auto& target) {
    return apply<BinaryCrossEntropy{}>(apply<CheckProbability<"binary_cross_entropy: a probability">{}>(probabilities),
                                       apply<CheckProbability<"binary_cross_entropy: a target">{}>(target));
  }
};

}  // namespace detail

/// Binary cross-entropy from logits, which is the stable way.
template <Averaging How = Averaging::batch_mean, Operand Logits, Operand Target>
auto sigmoid_cross_entropy(const Logits& logits, const Target& target) {
  return detail::checked(detail::apply<detail::ElementLoss<detail::LogisticError, How>{}>(logits, target));
}

/// Binary cross-entropy from probabilities.
template <Averaging How = Averaging::batch_mean, Operand Probabilities, Operand Target>
auto binary_cross_entropy(const Probabilities& probabilities, const Target& target) {
  return detail::checked(detail::apply<detail::ElementLoss<detail::ProbabilityError, How>{}>(probabilities, target));
}

}  // namespace tenon
