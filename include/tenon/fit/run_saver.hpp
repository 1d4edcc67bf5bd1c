/// Decides whether a run's checkpoint is written, and by which rank.
#pragma once

#include <exception>
#include <filesystem>
#include <optional>

#include <tenon/fit/guard.hpp>
#include <tenon/fit/progress.hpp>
#include <tenon/fit/run_checkpoint.hpp>
#include <tenon/fit/run_folder.hpp>

namespace tenon::detail {

class RunSaver {
 public:
  RunSaver(const FitOptions& options, Group& group, const GraphData& graph, Plan& plan, RunState& state)
      : options_(options), group_(group), graph_(graph), plan_(plan), state_(state) {}

  std::filesystem::path get_path() const { return options_.folder / checkpoint_name; }

  /// True on rank 0 alone, and there not while an earlier run awaits its replacement.
  bool can_save() const { return folder_ && !is_overwrite_pending_; }
  bool is_overwrite_pending() const { return is_overwrite_pending_; }

  /// Locks the directory, and returns whether a checkpoint was loaded from it. Every rank calls this.
  [[gnu::cold]] bool open_directory() {
    if (group_.rank() == 0) folder_.emplace(options_.folder, options_.if_exists);
    is_overwrite_pending_ = folder_ && options_.if_exists == IfExists::overwrite;
    if (!on_any_rank(group_, folder_ && folder_->resumes())) return false;
    make_checkpoint().load(get_path(), options_.keep_best);
    return true;
  }

  void mark_progress() { has_unsaved_progress_ = true; }

  /// Replaces the earlier checkpoint instead of removing it, so that the directory always holds one.
  [[gnu::cold]] void overwrite_earlier_run() {
    is_overwrite_pending_ = false;
    if (std::filesystem::exists(get_path())) save();
    folder_->remove_event_files();
  }

  [[gnu::cold]] void save() {
    if (!can_save()) return;
    make_checkpoint().save(get_path());
    has_unsaved_progress_ = false;
  }

  /// Any rank saves here: rank 0 may be blocked in a collective call that the failed rank will never make.
  /// An error is only logged, so that the caller gets the original one.
  [[gnu::cold]] void save_after_failure(Progress& progress) try {
    if (options_.folder.empty() || !has_unsaved_progress_) return;
    for (const Node* variable : members_of(graph_, collection::trainable_variables)) {
      const Buffer values = variable->storage->read();
      if (!are_finite(values, {0, values.shape.size()})) fail({"the variable ", variable->name, " is not finite"});
    }
    make_checkpoint().save(get_path());
    if (is_overwrite_pending_) folder_->remove_event_files();
    progress.say(join({"failed after step ", state_.history.steps, "; saved ", get_path().string()}));
  } catch (const std::exception& error) {
    progress.say(join({"no checkpoint was saved after the failure: ", error.what()}));
  }

  /// For an error that every rank throws. The others wait for rank 0, since the first to exit aborts the job.
  [[gnu::cold]] void save_before_collective_error(Progress& progress) {
    if (group_.rank() == 0) save_after_failure(progress);
    has_unsaved_progress_ = false;
    on_any_rank(group_, true);
  }

 private:
  RunCheckpoint make_checkpoint() { return {graph_, plan_, state_, group_.size() == 1}; }

  const FitOptions& options_;
  Group& group_;
  const GraphData& graph_;
  Plan& plan_;
  RunState& state_;
  std::optional<RunFolder> folder_;  ///< on rank 0 alone
  bool is_overwrite_pending_ = false;
  bool has_unsaved_progress_ = false;
};

}  // namespace tenon::detail
