/// Reconciles a loaded run with the data that it resumes on. Every rank takes the same decisions.
#pragma once

#include <string>

#include <tenon/fit/best_epoch.hpp>
#include <tenon/fit/data_change.hpp>
#include <tenon/fit/steps.hpp>

namespace tenon::detail {

[[noreturn, gnu::cold]] inline void throw_training_data_changed(const std::string& consequence) {
  fail({"fit: the training data, its order or its batch size differs from the checkpoint's, ", consequence,
        "; resume with the original data, or load the checkpoint and fit in another folder"});
}

class ResumeCheck {
 public:
  ResumeCheck(RunState& state, const GraphData& graph, Group& group, BestEpochTracker& best_epoch)
      : state_(state), graph_(graph), group_(group), best_epoch_(best_epoch) {}

  /// Other training data is valid from an epoch's start, unless the best weights were selected by training scores.
  [[gnu::cold]] void check_training_data(Feeder& training, bool is_monitored) {
    const auto [epoch, batch] = state_.position;
    if (!state_.training_fingerprint || (batch == 0 && (!is_monitored || epoch == 0))) return;
    const DataSample first_batch{training, state_.first_data_epoch + (batch > 0 ? epoch : epoch - 1), 1};
    if (!state_.has_batch_count_changed && !first_batch.differs_from(*state_.training_fingerprint, group_)) return;
    if (batch > 0) throw_training_data_changed(join({"which is at batch ", batch, " of epoch ", epoch + 1}));
    if (!state_.best_weights.empty())
      throw_training_data_changed("whose best weights were selected by training scores, without validation data");
    state_.history.best_epoch.reset();
    state_.first_comparable_epoch = epoch;
  }

  /// Returns whether the data changed. If so, the epochs whose weights still exist are scored again, and the best
  /// epoch is selected among those.
  [[gnu::cold]] bool check_validation_data(Feeder& data, Evaluation& evaluation) {
    if (state_.history.epochs.empty()) return false;
    std::optional<Fingerprint>& expected = state_.validation_fingerprint;
    const bool has_changed = expected && DataSample{data, 0, DataSample::all_batches}.differs_from(*expected, group_);
    // A checkpoint of an earlier release has no fingerprint. On unchanged data, rescoring changes nothing.
    if (!state_.best_weights.empty() && (has_changed || !expected)) {
      const Weights last_weights = copy_weights(graph_);
      store_weights(graph_, state_.best_weights);
      rescore_epoch(*state_.history.best_epoch, evaluation);
      store_weights(graph_, last_weights);
    }
    if (!has_changed) return false;

    state_.first_comparable_epoch = state_.position.epoch;
    if (state_.best_weights.empty()) state_.history.best_epoch.reset();
    if (state_.position.batch == 0) {
      rescore_epoch(state_.position.epoch - 1, evaluation);
      best_epoch_.compare_last_epoch();
    }
    expected = DataSample{data, 0, DataSample::all_batches}.read_fingerprint(group_);
    return true;
  }

 private:
  [[gnu::cold]] void rescore_epoch(Index epoch, Evaluation& evaluation) {
    const Totals totals = evaluation.run(state_.get_validation_stream(), Interrupts(false));
    if (const auto result = evaluation.check_finite(totals, state_.names, epoch); !result) throw Error(result.error());
    state_.finished[epoch].validation = totals;
    state_.history.epochs[epoch].validation = totals.means(state_.names);
  }

  RunState& state_;
  const GraphData& graph_;
  Group& group_;
  BestEpochTracker& best_epoch_;
};

}  // namespace tenon::detail
