/// Batch norm: [batch, ..., channels] with weights [channels] -> the same shape.
///
/// Each channel becomes (x - mean) / sqrt(variance + epsilon) * gamma + beta, with the statistics of the batch
/// or with given ones. Given ones make it a multiply-add, whose two vectors a plan works out ahead of time.
#pragma once

#include <tenon/kernels/finite.hpp>
#include <tenon/ops/channel_norm.hpp>
#include <tenon/ops/math.hpp>

namespace tenon {
namespace detail {

struct ScaleAndShift : Elementwise {
  static constexpr Traits traits{.name = "scale_and_shift", .map_role = MapRole::scale_and_shift};

  static auto value(auto x, auto scale, auto shift) { return multiply_add(x, scale, shift); }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    return operand == 2 ? at.upstream() : chain(at.upstream(), at.input(1 - operand));
  }
};

/// Moves the running mean and variance towards a batch's. Operands: those two, its statistics, the momentum,
/// and the skip flags of the function's optimizers.
///
/// As in PyTorch the variance is the unbiased one. One value has none, and so moves only the mean.
struct TrackStatistics {
  static constexpr Traits traits{.name = "batch_norm_update", .writes = 0b11, .reads_skip_flags = true};

  Index work(const Call&) const { return 0; }

  template <class T>
  void run(const Call& call) const {
    const Index channels = call.shape(0).size();
    T* mean = call.inputs[0].as<T>();
    T* variance = call.inputs[1].as<T>();
    const T* statistics = call.in<T>(2);
    const T momentum = *call.in<T>(3);
    // Twice each value, which leaves room for the variance's correction.
    if (!are_finite(statistics, 2 * channels, T{2})) return;
    for (const Buffer& skips : call.inputs.subspan(4)) {
      if (*skips.as<bool>()) return;
    }
    for (Index c = 0; c < channels; ++c) {
      const T count = statistics[2 * channels + c];
      if (count > 0) mean[c] = (1 - momentum) * mean[c] + momentum * statistics[c];
      if (count > 1)
        variance[c] = (1 - momentum) * variance[c] + momentum * statistics[channels + c] * (count / (count - 1));
    }
  }
};

/// Has every function that computes `normalized`, or its gradient, update the variables `mean` and `variance`.
template <class T>
void track_statistics(Node* normalized, Node* mean, Node* variance, double momentum) {
  Node* statistics = normalized->inputs[3];
  Node* weight = Term<T>{mean}.constant(momentum).node;
  statistics->effects.push_back(emit<T>(TrackStatistics{}, {0}, {mean, variance, statistics, weight}).node);
}

struct NormOfBatch {
  static constexpr Traits traits{.name = "batch_norm"};

  static constexpr Verdict rule(const Dims& x, const auto&... weights) { return norm_rule(2, x, weights...); }

  static auto build(double epsilon, const auto& x, const auto& gamma, const auto& beta) {
    return apply<NormalizeChannels<true>{}>(x, gamma, beta, apply<ChannelStatistics{}>(x), epsilon);
  }

  static auto build(double epsilon, const auto& x, const auto& gamma, const auto& beta, const auto& mean,
                    const auto& variance) {
    // Left lazy, an expression over the weights would be computed again for every row.
    const auto scale = materialize(gamma * rsqrt(variance + epsilon));
    return apply<ScaleAndShift{}>(x, scale, materialize(beta - mean * scale));
  }
};

}  // namespace detail

/// With the batch's own mean and biased variance, in either mode.
template <Operand X, Operand Gamma, Operand Beta>
auto batch_norm(const X& x, const Gamma& gamma, const Beta& beta, double epsilon = detail::default_epsilon) {
  return detail::checked(detail::normalize<detail::NormOfBatch>(epsilon, x, gamma, beta));
}

/// With these statistics, in either mode.
template <Operand X, Operand Gamma, Operand Beta, Operand Mean, Operand Variance>
auto batch_norm(const X& x, const Gamma& gamma, const Beta& beta, const Mean& mean, const Variance& variance,
                double epsilon = detail::default_epsilon) {
  return detail::checked(detail::normalize<detail::NormOfBatch>(epsilon, x, gamma, beta, mean, variance));
}

}  // namespace tenon
