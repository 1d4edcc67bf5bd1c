/// Selects a run's best epoch, keeps its weights, and counts the patience.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <vector>

#include <tenon/core/shared_object.hpp>
#include <tenon/fit/options.hpp>
#include <tenon/fit/run_state.hpp>

namespace tenon::detail {

inline const Scores& get_monitored_scores(const Epoch& epoch) {
  return epoch.validation.empty() ? epoch.training : epoch.validation;
}

[[gnu::cold]] inline Weights copy_weights(const GraphData& graph) {
  Weights weights;
  for (const Node* variable : model_variables_of(graph)) {
    variable->storage->read();
    weights.push_back(make_shared_object<Storage>(*variable->storage));
  }
  return weights;
}

[[gnu::cold]] inline void store_weights(const GraphData& graph, const Weights& weights) {
  for (std::size_t i = 0; i < weights.size(); ++i) model_variables_of(graph)[i]->storage->store(weights[i]->buffer());
}

class BestEpochTracker {
 public:
  BestEpochTracker(const FitOptions& options, const GraphData& graph, RunState& state)
      : options_(options), graph_(graph), state_(state) {}

  [[gnu::cold]] double get_score(const Scores& scores) const {
    return options_.monitor.metric.empty() ? scores.values[0] : scores[options_.monitor.metric];
  }

  /// The graph must hold the weights of the last finished epoch.
  [[gnu::cold]] void compare_last_epoch() {
    const std::vector<Epoch>& epochs = state_.history.epochs;
    std::optional<Index>& best = state_.history.best_epoch;
    const double score = get_score(get_monitored_scores(epochs.back()));
    if (std::isnan(score)) return;  // every step of the epoch was skipped
    if (best && !options_.monitor.prefers(score, get_score(get_monitored_scores(epochs[*best])))) return;
    if (options_.keep_best) state_.best_weights = copy_weights(graph_);
    best = std::ssize(epochs) - 1;
  }

  bool is_out_of_patience() const {
    const Index first_counted = std::max(state_.history.best_epoch.value_or(-1) + 1, state_.first_comparable_epoch);
    return options_.patience && state_.position.epoch - first_counted >= *options_.patience;
  }

 private:
  const FitOptions& options_;
  const GraphData& graph_;
  RunState& state_;
};

}  // namespace tenon::detail
