/// What `fit` returns, and what it shows a callback.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <tenon/data/pass.hpp>
#include <tenon/fit/metrics.hpp>

namespace tenon {

struct Epoch {
  Scores training;    ///< in training mode, as the weights changed
  Scores validation;  ///< empty without validation data
  Index skipped_steps = 0;
  double seconds = 0;
};

enum class Ending : std::uint8_t { completed, out_of_patience, callback, interrupted };

/// It includes what came before a resume.
struct History {
  std::vector<Epoch> epochs;
  std::optional<Index> best_epoch;  ///< an index into `epochs`; none until an epoch has a score
  Index steps = 0;                  ///< batches, skipped ones too
  Index skipped_steps = 0;          ///< those that were not finite
  Ending ending = Ending::completed;
};

struct FitStatus {
  const History& history;
  Position position;  ///< of the next batch

  /// After a step, the batch's, which are NaN if it was skipped. After an epoch, validation's, or else training's.
  Scores scores;

  /// Set it to save and stop.
  bool stop = false;
};

}  // namespace tenon
