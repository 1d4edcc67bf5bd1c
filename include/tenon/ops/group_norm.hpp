/// `group_norm<Groups>(x, gamma, beta)`: [batch, ..., channels] with weights [channels] -> the same shape.
///
/// Each example's channels form `Groups` runs, and each run is normalized over its channels and all positions.
#pragma once

#include <tenon/ops/channel_norm.hpp>

namespace tenon {
namespace detail {

template <int Count>
struct NormOfGroups {
  static constexpr Traits traits = NormalizeChannels<false>::traits;

  static constexpr Verdict rule(const Dims& x, const auto&... weights) {
    if (x.rank >= 2 && (Count < 1 || x[-1] / Count * Count != x[-1])) return "groups must divide the channels";
    return norm_rule(2, x, weights...);
  }

  static auto build(double epsilon, const auto& x, const auto& gamma, const auto& beta) {
    const auto statistics = apply<ChannelStatistics{{{}, Count}}>(x);
    return apply<NormalizeChannels<false>{{{}, Count}}>(x, gamma, beta, statistics, epsilon);
  }
};

}  // namespace detail

template <int GroupCount, Operand X, Operand Gamma, Operand Beta>
auto group_norm(const X& x, const Gamma& gamma, const Beta& beta, double epsilon = detail::default_epsilon) {
  return detail::checked(detail::normalize<detail::NormOfGroups<GroupCount>>(epsilon, x, gamma, beta));
}

}  // namespace tenon
