/// Moves batch norm's running statistics by those of the whole batch, so that they are the same on every rank.
///
/// Each layer has a sum of its own, since a function may run any few of the layers. Statistics are rows of means,
/// variances and counts; they travel as sums of values and of squares, in double.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include <tenon/core/shared_object.hpp>
#include <tenon/graph/order.hpp>
#include <tenon/mpi/anchor.hpp>
#include <tenon/mpi/buckets.hpp>
#include <tenon/ops/batch_norm.hpp>
#include <tenon/ops/reshape.hpp>

namespace tenon::detail {

/// Operands: this rank's statistics, and the anchor of the bucket.
struct SendStatistics {
  static constexpr Traits traits{.name = "send_statistics"};
  Buckets<double>* bucket;

  template <class T>
  void run(const Call& call) const {
    const Index channels = call.shape(0)[-1];
    const T* own = call.in<T>(0);
    const double count = channels > 0 ? own[2 * channels] : 0;
    double* sums = bucket->room_for(0);
    for (Index c = 0; c < channels; ++c) {
      const double mean = own[c];
      sums[c] = count == 0 ? 0 : count * mean;
      sums[channels + c] = count == 0 ? 0 : count * (own[channels + c] + mean * mean);
    }
    bucket->submit(0, count);
  }
};

/// Operands: the send, and this rank's statistics.
struct StatisticsOverRanks {
  static constexpr Traits traits{.name = "statistics_over_ranks", .joins_ranks = true};
  Buckets<double>* bucket;

  template <class T>
  void run(const Call& call) const {
    const Index channels = call.result.shape[-1];
    const auto [sums, count] = bucket->wait_for(0);
    T* all = call.out<T>();
    for (Index c = 0; c < channels; ++c) {
      const double mean = sums[c] / std::max(count, 1.0);
      const double variance = sums[channels + c] / std::max(count, 1.0) - mean * mean;
      all[c] = static_cast<T>(mean);
      all[channels + c] = static_cast<T>(std::max(variance, 0.0));
      all[2 * channels + c] = static_cast<T>(count);
    }
  }
};

/// Has a `TrackStatistics` read the statistics of all ranks, unless it does already. Returns their send.
template <class T>
Node* track_over_ranks(const std::shared_ptr<Link>& link, Node& tracker) {
  Node*& statistics = tracker.inputs[2];
  if (!statistics->kernel.traits().joins_ranks) {
    const Index sizes[]{2 * tracker.inputs[0]->storage->shape.size()};
    const auto bucket = make_shared_object<Buckets<double>>(link, sizes, 0);
    Node* sent = emit<T>(SendStatistics{bucket.get()}, {0}, {statistics, add_anchor(*tracker.graph, bucket)}).node;
    statistics = emit<T>(StatisticsOverRanks{bucket.get()}, statistics->dims, {sent, statistics}).node;
  }
  return statistics->inputs[0];
}

/// For every batch norm of the graph. Returns ops that, in training, send the statistics which `step` computes:
/// a step that runs those early has their sums by the time it writes.
[[gnu::cold]] inline std::vector<Node*> share_statistics(const std::shared_ptr<Link>& link, GraphData& graph,
                                                         const Order& step) {
  std::vector<Node*> sends;
  for (Node* tracker : graph.list_nodes()) {
    if (tracker->kernel.traits().name != TrackStatistics::traits.name) continue;
    Node* sent = tracker->dtype == dtype<float> ? track_over_ranks<float>(link, *tracker)
                                                : track_over_ranks<double>(link, *tracker);
    Node* anchor = sent->inputs[1];
    if (step.position(sent->inputs[0]) >= 0) sends.push_back(emit<bool>(ByMode{}, {0}, {sent, anchor}).node);
  }
  return sends;
}

}  // namespace tenon::detail
