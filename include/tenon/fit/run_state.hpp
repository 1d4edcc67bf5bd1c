/// All that a run carries from one step to the next, besides the graph's variables.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <tenon/data/fingerprint.hpp>
#include <tenon/fit/history.hpp>
#include <tenon/graph/collections.hpp>

namespace tenon::detail {

/// The sums behind an epoch's scores.
struct EpochTotals {
  Totals training;
  Totals validation;
  double seconds = 0;
};

/// By model variable.
using Weights = std::vector<std::shared_ptr<Storage>>;

struct RunState {
  std::vector<std::string> names;  ///< of the metrics
  std::string monitored{};         ///< `the lowest validation loss`
  Position position{};
  Index first_data_epoch = 0;  ///< the data set's number for the run's epoch 0
  Index batches = -1;          ///< of an epoch, if the data set tells
  Index faults_in_a_row = 0;
  std::uint64_t random_stream = 0;
  EpochTotals current{};
  std::vector<EpochTotals> finished{};
  History history{};
  Weights best_weights{};  ///< empty unless they are kept
  Index first_comparable_epoch =
      0;  ///< earlier epochs were scored on other data, and do not count against the patience
  std::optional<Fingerprint> training_fingerprint{};    ///< of the first batch of the latest epoch that has a step
  std::optional<Fingerprint> validation_fingerprint{};  ///< of all its batches
  bool has_batch_count_changed = false;                 ///< since the checkpoint that was loaded

  std::uint64_t get_validation_stream() const { return Random::derive(random_stream, "validation"); }

  [[gnu::cold]] void clear_current() { current = {Totals(names.size()), Totals(names.size())}; }

  /// Moves the current epoch into the history.
  [[gnu::cold]] void finish_epoch() {
    const auto& [training, validation, seconds] = current;
    history.epochs.push_back({training.means(names), validation.examples() > 0 ? validation.means(names) : Scores{},
                              static_cast<Index>(training.faults()), seconds});
    finished.push_back(current);
    clear_current();
    position = {position.epoch + 1, 0};
  }
};

inline const std::vector<Node*>& model_variables_of(const GraphData& graph) {
  return members_of(graph, collection::model_variables);
}

}  // namespace tenon::detail
