/// The primitives behind group norm, and behind batch norm in training.
///
/// The statistics are a node of their own, which the backward pass and the running averages share. They count as
/// constants, since the norm's gradient already allows for them. That gradient cannot be differentiated again.
#pragma once

#include <tenon/kernels/channel_norm.hpp>
#include <tenon/ops/norm_rules.hpp>
#include <tenon/ops/placement.hpp>

namespace tenon::detail {

struct ChannelGroups : NormKernel {
  int groups = 0;  ///< in each sample, or 0 for each channel across the batch

  template <class T>
  ChannelNorm<T> layout(const Call& call) const {
    const Extents& x = call.shape(0);
    if (groups == 0) return {1, x.rows(), x[-1], 1};
    return {x[0], x.product(1, x.rank - 1), x[-1], x[-1] / groups};
  }

  /// `count` numbers for each channel of each sample.
  constexpr Dims per_channel(const Dims& x, Index count) const { return {groups == 0 ? Dim(1) : x[0], count, x[-1]}; }

  template <class T>
  Index scratch(const Call& call) const {
    return layout<T>(call).scratch(call.threads);
  }

  void describe(AttributeSink& sink) const {
    if (groups > 0) sink.add("groups", {groups});
  }
};

struct ChannelStatistics : ChannelGroups {
  static constexpr Traits traits{.name = "norm_statistics", .blocks_gradient = true};

  constexpr Verdict rule(const Dims& x) const { return per_channel(x, 3); }

  template <class T>
  void run(const Call& call) const {
    layout<T>(call).statistics(call.in<T>(0), call);
  }
};

/// Operands: upstream, x, statistics, epsilon.
template <bool Batch>
struct ChannelNormSums : ChannelGroups {
  static constexpr Traits traits{.name = Batch ? "batch_norm_gradient_sums" : "group_norm_gradient_sums"};

  template <class T>
  void run(const Call& call) const {
    layout<T>(call).gradient_sums(call.in<T>(0), call.in<T>(1), call.in<T>(2), epsilon_of<T>(call), call);
  }
};

/// Operands: upstream, x, gamma, statistics, sums, epsilon.
template <bool Batch>
struct ChannelNormGradient : ChannelGroups {
  static constexpr Traits traits{.name = Batch ? "batch_norm_gradient" : "group_norm_gradient", .fuses = true};

  template <class T>
  void run(const Call& call) const {
    layout<T>(call).input_gradient(call.in<T>(0), call.in<T>(1), call.in<T>(2), call.in<T>(3), call.in<T>(4),
                                   epsilon_of<T>(call), call);
  }
};

/// Operands: x, gamma, beta, statistics, epsilon.
template <bool Batch>
struct NormalizeChannels : ChannelGroups {
  static constexpr Traits traits{.name = Batch ? "batch_norm" : "group_norm", .fuses = true};

  template <class T>
  void run(const Call& call) const {
    layout<T>(call).forward(call.in<T>(0), call.in<T>(1), call.in<T>(2), call.in<T>(3), epsilon_of<T>(call), call);
  }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    if (operand > 2) return {};
    Node* upstream = at.upstream().node;
    Node* x = at.input(0).node;
    Node* statistics = at.input(3).node;
    Node* epsilon = at.input(4).node;
    Node*& sums = at.site.shared;
    if (!sums) {
      const ChannelNormSums<Batch> summing{{{}, groups}};
      sums = emit<T>(summing, per_channel(x->dims, 2), {upstream, x, statistics, epsilon}).node;
    }
    if (operand == 0) {
      const ChannelNormGradient<Batch> backward{{{}, groups}};
      return emit<T>(backward, x->dims, {upstream, x, at.input(1).node, statistics, sums, epsilon});
    }
    // Differentiation adds up the samples.
    const Cut row{{.axis = 1, .start = operand == 1 ? 1 : 0}};
    return emit<T>(row, Batch ? at.dims(operand) : sums->dims.without(1), {sums});
  }
};

}  // namespace tenon::detail
