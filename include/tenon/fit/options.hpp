/// The options of `fit` and `evaluate`.
#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <tenon/fit/group.hpp>
#include <tenon/fit/history.hpp>

namespace tenon {

/// Which epoch is the best: `lowest("loss")` or `highest("accuracy")`.
struct Monitor {
  std::string metric;  ///< empty for the first
  bool prefers_high = false;
  double min_change = 0;  ///< an improvement must be larger

  Monitor() = default;
  Monitor(std::string_view name, bool high, double margin) : metric(name), prefers_high(high), min_change(margin) {}

  bool prefers(double score, double best) const { return (prefers_high ? score - best : best - score) > min_change; }
};

inline Monitor lowest(std::string_view metric, double min_change = 0) {
  return {metric, false, min_change};
}

inline Monitor highest(std::string_view metric, double min_change = 0) {
  return {metric, true, min_change};
}

/// What to do if the folder has a checkpoint. Without one, all three start at the beginning.
enum class IfExists : std::uint8_t { refuse, resume, overwrite };

struct FitOptions {
  /// In all, counting those before a resume.
  Index epochs = 1;

  /// Looks at the validation scores, or without any at training's.
  Monitor monitor{};

  /// Stops after this many epochs in a row that were not the best.
  std::optional<Index> patience{};

  /// Leaves the model with the best epoch's weights and statistics, however the run ends.
  bool keep_best = false;

  /// For the checkpoint and TensorBoard's events. Without it, no file is written.
  std::filesystem::path folder{};
  IfExists if_exists = IfExists::refuse;

  /// Saves this often, besides on stopping or an exception, and after an epoch if the last save is 5 seconds old.
  double checkpoint_seconds = 300;
  std::optional<Index> checkpoint_steps{};

  /// Ctrl-C or SIGTERM saves and returns.
  bool stop_on_interrupt = false;

  /// A point of a training curve is the mean over this many steps.
  Index curve_steps = 100;

  /// Of each trainable variable, after each epoch.
  bool histograms = true;

  /// This many non-finite steps in a row throw `NonFiniteStep`.
  Index max_non_finite_steps = 10;

  /// Gets a progress bar if it is a terminal, and else plain lines. Null for silence.
  std::FILE* log = stderr;

  std::function<void(FitStatus&)> on_step{};
  std::function<void(FitStatus&)> on_epoch{};

  /// As for `compile`.
  int threads = 0;

  /// The processes that share each batch.
  Group* group = nullptr;
};

struct EvaluateOptions {
  int threads = 0;
  Group* group = nullptr;
};

namespace detail {

[[gnu::cold]] inline const FitOptions& verified(const FitOptions& options) {
  const auto require_at_least = [](const char* name, Index value, Index minimum) {
    require_range(value >= minimum, "fit", name, join({"at least ", minimum}), value);
  };
  require_at_least("epochs", options.epochs, 0);
  require_at_least("patience", options.patience.value_or(1), 1);
  require_at_least("checkpoint_steps", options.checkpoint_steps.value_or(1), 1);
  require_at_least("curve_steps", options.curve_steps, 1);
  require_at_least("max_non_finite_steps", options.max_non_finite_steps, 1);
  require_range(options.checkpoint_seconds >= 0, "fit", "checkpoint_seconds", "at least 0", options.checkpoint_seconds);
  require_range(options.monitor.min_change >= 0, "fit", "monitor.min_change", "at least 0", options.monitor.min_change);
  if (options.folder.empty() && (options.if_exists == IfExists::resume || options.checkpoint_steps))
    fail({"fit: checkpoints need a folder"});
  return options;  // NOLINT(bugprone-return-const-ref-from-parameter): for a member initializer
}

}  // namespace detail
}  // namespace tenon
