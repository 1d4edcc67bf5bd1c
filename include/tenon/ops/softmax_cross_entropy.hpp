/// Cross-entropy of logits [..., classes], against integer labels [...] or probabilities [..., classes].
///
/// The formulas are PyTorch's. With labels, the mean is over the weights of the rows that are not ignored.
#pragma once

#include <tenon/ops/cross_entropy.hpp>
#include <tenon/ops/loss_averaging.hpp>
#include <tenon/ops/probability_check.hpp>

namespace tenon {

struct CrossEntropyOptions {
  /// A row with this label adds nothing to the loss or to a gradient.
  Index ignore_index = detail::default_ignore_index;
  /// The share of each target that is spread evenly over the classes.
  double label_smoothing = 0;
};

namespace detail {

/// Only checks the operands.
template <bool HasLabels>
struct CrossEntropyOperands {
  static constexpr Traits traits{.name = "softmax_cross_entropy", .index_operands = HasLabels ? 0b10U : 0U};

  static constexpr Verdict rule(const Dims& logits, const Dims& target, const auto&... class_weights) {
    if (!HasLabels && logits != target) return "needs integer labels, or probabilities shaped like the logits";
    const Verdict verdict = HasLabels ? CrossEntropy::rule(logits, target) : RowWise::rule(logits);
    if (!verdict.broken_rule && ((class_weights != Dims{logits[-1]}) || ...))
      return "the class weights must be [classes]";
    return verdict;
  }
};

/// `weights * x`, where a weight of zero gives zero even for an infinite `x`, as the logarithm of a masked class is.
auto weigh_terms(const auto& x) {
  return x;
}

auto weigh_terms(const auto& x, const auto& weights, const auto&... more) {
  return weigh_terms(apply<ChainRule{}>(weights, x), more...);
}

/// `Smooths` is false where no label smoothing can be asked for, so that it is not compiled.
/// `compute_uniform_losses(source)` gives the losses against equal probabilities.
template <bool Smooths>
auto smooth_losses(const auto& losses, double share, const auto& source, const auto& compute_uniform_losses) {
  if constexpr (Smooths) {
    if (share > 0) return materialize(weigh_terms(losses, 1 - share) + compute_uniform_losses(source) * share);
  }
  return materialize(losses);
}

/// Division by a count of rows, which has no gradient.
struct DivideByCount : Divide {
  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return at.upstream() / at.input(1);
  }
};

/// The sum of `values` over that of `weights`; or for each example, the mean over its rows that are counted.
template <Averaging How, class Values>
auto average_rows(const Values& values, const auto& weights, [[maybe_unused]] const auto& is_counted) {
  if constexpr (How == Averaging::batch_mean) {
    return materialize(apply<DivideByCount{}>(sum(values), sum(weights)));
  } else if constexpr (Values::rank <= 1) {
    return values;
  } else {
    return materialize(sum<1>(flatten(values)) / maximum(sum<1>(flatten(is_counted)), 1));
  }
}

template <class Logits, class Labels, class... Weights>
auto get_label_weights(const LabelledRows& rows, const Labels& labels, const Weights&... class_weights) {
  return apply_checked<LabelWeights{}, dtype_of<Logits>, shape_of<Labels>>({rows}, labels, class_weights...);
}

template <Averaging How, bool Smooths, class Logits, class Labels, class... Weights>
auto compute_label_loss(const Logits& logits, const Labels& labels, const CrossEntropyOptions& options,
                        const Weights&... class_weights) {
  const LabelledRows rows{{}, options.ignore_index};
  const auto unweighted = apply_checked<CrossEntropy{}, dtype_of<Logits>, shape_of<Labels>>({rows}, logits, labels);
  const auto is_counted = get_label_weights<Logits>(rows, labels);
  const auto smooth = [&](const auto& losses) {
    return smooth_losses<Smooths>(losses, options.label_smoothing, logits, [&](const auto& x) {
      return weigh_terms(-mean<-1>(weigh_terms(log_softmax(x), class_weights...)), is_counted);
    });
  };
  if constexpr (sizeof...(Weights) == 0) {
    return average_rows<How>(smooth(unweighted), is_counted, is_counted);
  } else {
    const auto row_weights = get_label_weights<Logits>(rows, labels, class_weights...);
    return average_rows<How>(smooth(weigh_terms(unweighted, row_weights)), row_weights, is_counted);
  }
}

template <Averaging How, bool Smooths, class Logits, class Probabilities, class... Weights>
auto compute_probability_loss(const Logits& logits, const Probabilities& probabilities,
                              const CrossEntropyOptions& options, const Weights&... class_weights) {
  const auto target = apply<CheckProbability<"softmax_cross_entropy: a target">{}>(probabilities);
  const auto terms = weigh_terms(log_softmax(logits), class_weights...);
  return average<How>(smooth_losses<Smooths>(-sum<-1>(weigh_terms(terms, target)), options.label_smoothing, terms,
                                             [](const auto& x) { return -mean<-1>(x); }));
}

template <Averaging How, bool Smooths, class Logits, class Target, class... Weights>
auto cross_entropy(const Logits& logits, const Target& target, const CrossEntropyOptions& options,
                   const Weights&... class_weights) {
  if constexpr (Poisoned<Logits> || Poisoned<Target> || (Poisoned<Weights> || ...)) {
    return first_poison(logits, target, class_weights...);
  } else {
    constexpr bool has_labels = !Floating<dtype_of<Target>>;
    using Check = OpCheck<CrossEntropyOperands<has_labels>{}, typename Describe<Logits>::Type,
                          typename Describe<Target>::Type, typename Describe<Weights>::Type...>;
    const double share = options.label_smoothing;
    require_range(share >= 0 && share <= 1, "softmax_cross_entropy", "label_smoothing", "in [0, 1]", share);
    if constexpr (!Check::passes) {
      return make_compile_error<Check::diagnose()>();
    } else if constexpr (has_labels) {
      return compute_label_loss<How, Smooths>(logits, target, options, class_weights...);
    } else {
      return compute_probability_loss<How, Smooths>(logits, target, options, class_weights...);
    }
  }
}

}  // namespace detail

/// A label of -100 is ignored, and any other that is no class throws.
template <Averaging How = Averaging::batch_mean, Operand Logits, Operand Target>
auto softmax_cross_entropy(const Logits& logits, const Target& target) {
  return detail::checked(detail::cross_entropy<How, false>(logits, target, {}));
}

template <Averaging How = Averaging::batch_mean, Operand Logits, Operand Target>
auto softmax_cross_entropy(const Logits& logits, const Target& target, const CrossEntropyOptions& options) {
  return detail::checked(detail::cross_entropy<How, true>(logits, target, options));
}

template <Averaging How = Averaging::batch_mean, Operand Logits, Operand Target, Number Share>
auto softmax_cross_entropy(const Logits& logits, const Target& target, Share label_smoothing) {
  return detail::checked(
      detail::cross_entropy<How, true>(logits, target, {.label_smoothing = static_cast<double>(label_smoothing)}));
}

/// `class_weights` is [classes].
template <Averaging How = Averaging::batch_mean, Operand Logits, Operand Target, Operand Weights>
auto softmax_cross_entropy(const Logits& logits, const Target& target, const Weights& class_weights,
                           const CrossEntropyOptions& options = {}) {
  return detail::checked(detail::cross_entropy<How, true>(logits, target, options, class_weights));
}

}  // namespace tenon
