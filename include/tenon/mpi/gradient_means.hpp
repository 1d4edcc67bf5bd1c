/// The ops that turn each rank's gradients into their weighted mean over the ranks.
///
/// A plan runs its ops depth first. Each send has the send before it as its first operand and its gradient as the
/// next, so it runs as soon as that gradient is made. Each mean has the last send as an operand, so none waits until
/// the backward pass is over.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include <tenon/core/shared_object.hpp>
#include <tenon/mpi/anchor.hpp>
#include <tenon/mpi/buckets.hpp>
#include <tenon/ops/primitive.hpp>

namespace tenon::detail {

/// A factor of zero gives zeros whatever the values, since a rank with no examples may have NaN.
template <class T>
void copy_scaled(const T* from, T* to, Index count, double factor, const Threads& threads) {
  using V = simd::Vector<T>;
  if (factor == 0) return zero_bytes(to, count * Index{sizeof(T)});
  threads.split(count, map_lanes, [=, scale = V(static_cast<T>(factor))](Range range) {
    for (Index i = range.begin; i < range.end; i += V::width)
      (V::load(from + i, range.end - i) * scale).store(to + i, range.end - i);
  });
}

/// Operands: the op to follow, the gradient, this rank's weight, and the anchor of the buckets.
template <class T>
struct SendGradient {
  static constexpr Traits traits{.name = "send_gradient"};
  Buckets<T>* buckets;
  Index part;

  template <class>
  void run(const Call& call) const {
    const double weight = *call.in<double>(2);
    copy_scaled(call.in<T>(1), buckets->room_for(part), call.shape(1).size(), weight, call.threads);
    buckets->submit(part, weight);
  }
};

/// Operands: the last send, and this rank's gradient, through which `fit` traces a value that is not finite.
template <class T>
struct MeanOverRanks {
  static constexpr Traits traits{.name = "mean_over_ranks", .joins_ranks = true};
  Buckets<T>* buckets;
  Index part;

  template <class>
  void run(const Call& call) const {
    const auto [sums, weight] = buckets->wait_for(part);
    copy_scaled(sums, call.out<T>(), call.result.shape.size(), weight == 0 ? 0 : 1 / weight, call.threads);
  }
};

/// Replaces `gradients`, which are in the order they become ready. Their sizes must follow from the variables'.
template <class T>
void average_gradients(const std::shared_ptr<Link>& link, std::span<Node**> gradients, Node* weight,
                       Index bucket_bytes) {
  Sizes known("data_parallel");
  weight->graph->bind_variable_sizes(known);
  std::vector<Index> sizes;
  for (Node** gradient : gradients) sizes.push_back(known.resolve((*gradient)->dims, (*gradient)->name).size());
  const auto buckets = make_shared_object<Buckets<T>>(link, sizes, bucket_bytes);
  Node* anchor = add_anchor(*weight->graph, buckets);

  Node* sent = weight;
  for (Index i = 0; i < std::ssize(gradients); ++i)
    sent = emit<T>(SendGradient<T>{buckets.get(), i}, {0}, {sent, *gradients[i], weight, anchor}).node;
  for (Index i = 0; i < std::ssize(gradients); ++i) {
    Node*& gradient = *gradients[i];
    gradient = emit<T>(MeanOverRanks<T>{buckets.get(), i}, gradient->dims, {sent, gradient}).node;
  }
}

}  // namespace tenon::detail
