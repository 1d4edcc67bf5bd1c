/// The loop behind `fit`. Every rank runs it in step, and decides only by numbers that all of them share.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>

#include <tenon/fit/finished_schedule.hpp>
#include <tenon/fit/progress.hpp>
#include <tenon/fit/resume.hpp>
#include <tenon/fit/run_saver.hpp>
#include <tenon/fit/steps.hpp>

namespace tenon::detail {

class TrainingLoop {
 public:
  [[gnu::cold]] TrainingLoop(const Metrics& metrics, const Update& update, Feeder& training, Feeder* validation,
                             const FitOptions& options)
      : options_(verified(options)),
        group_(or_alone(options.group ? options.group : update.sharing.group)),
        state_{names_of("fit", metrics)},
        graph_(*metrics[0].value.node()->graph),
        update_(update),
        data_(training),
        validation_data_(validation),
        step_(training, group_, metrics, update, options.threads),
        interrupts_(options.stop_on_interrupt),
        progress_(group_.rank() == 0 ? options.log : nullptr, options.epochs, training.size()),
        best_epoch_(options, graph_, state_),
        saver_(options, group_, graph_, step_.plan(), state_),
        curves_(graph_, state_.names) {
    state_.clear_current();
    state_.batches = training.size().value_or(-1);
    state_.random_stream = step_.plan().random_stream();
    group_.broadcast(std::as_writable_bytes(std::span(&state_.random_stream, 1)), 0);  // as a resume would have it
    state_.first_data_epoch = training.next_epoch();
    group_.broadcast(std::as_writable_bytes(std::span(&state_.first_data_epoch, 1)), 0);  // a rank may have peeked
    best_epoch_.get_score(state_.current.training.means(state_.names));  // a wrong name must not cost an epoch
    const Monitor& monitor = options.monitor;
    if (!monitor.metric.empty())
      monitored_index_ = std::ranges::find(state_.names, monitor.metric) - state_.names.begin();
    state_.monitored = join({monitor.prefers_high ? "the highest " : "the lowest ",
                             validation ? "validation " : "training ", printable(state_.names[monitored_index_])});
    if (training.is_single_pass() && options.epochs > 1) throw_single_pass_error("training");
    if (validation) {
      if (validation->is_single_pass()) throw_single_pass_error("validation");
      // Nor must validation data that does not fit, so one batch is tried.
      if (validation_.emplace(*validation, group_, metrics, options.threads).run(0, interrupts_, 1).examples() == 0)
        fail({"fit: the validation data is empty"});
    }
    if (!options.folder.empty()) open_folder();
  }

  [[gnu::cold, gnu::noinline]] ~TrainingLoop() = default;

  [[gnu::cold]] History run() && {
    try {
      run_epochs();
    } catch (...) {
      saver_.save_after_failure(progress_);
      restore_best_weights();  // which would otherwise be lost with the loop
      throw;
    }
    if (state_.history.ending == Ending::interrupted) {
      const std::string saved = saver_.can_save() ? "; saved " + saver_.get_path().string() : "";
      progress_.say(join({"interrupted after step ", state_.history.steps, saved}));
    }
    restore_best_weights();
    data_.set_next_epoch(data_position().epoch + (state_.position.batch > 0 ? 1 : 0));
    return std::move(state_.history);
  }

 private:
  /// A save waits some milliseconds for the disk, which would show in short epochs.
  static constexpr double least_seconds_between_epoch_saves = 5;

  [[gnu::cold]] void run_epochs() {
    History& history = state_.history;
    bool is_saved = true;
    ScheduleCheck schedules(update_, is_resumed_);
    while (state_.position.epoch < options_.epochs && !is_stopped()) {
      if (best_epoch_.is_out_of_patience()) {
        history.ending = Ending::out_of_patience;
        progress_.say(join({"stopped early: no improvement since epoch ", history.best_epoch.value_or(-1) + 1}));
        break;
      }
      // The rest of a resumed epoch may be only its validation, for which the rate does not matter.
      if (state_.position.batch == 0) schedules.check_before_epoch();
      timed_until_ = seconds_now();
      train();
      if (!is_stopped()) end_epoch();
      is_saved = !has_saved_ || seconds_now() - saved_at_ >= least_seconds_between_epoch_saves;
      if (is_saved) save();
    }
    if (!is_saved) save();
  }

  Position data_position() const { return {state_.first_data_epoch + state_.position.epoch, state_.position.batch}; }
  bool is_stopped() const { return state_.history.ending != Ending::completed; }

  [[noreturn, gnu::cold]] static void throw_single_pass_error(const char* role) {
    fail({"fit: the ", role,
          " data is single-pass, but is read more than once; pass dataset a function that opens a "
          "new range for each pass"});
  }

  [[gnu::cold]] void open_folder() {
    is_resumed_ = saver_.open_directory();
    if (is_resumed_) resume();
    if (saver_.can_save()) curves_.open_files(options_.folder, validation_.has_value(), state_.history.steps);
  }

  [[gnu::cold]] void resume() {
    ResumeCheck check(state_, graph_, group_, best_epoch_);
    check.check_training_data(data_, !validation_);
    const bool is_done = state_.position.epoch >= options_.epochs;
    progress_.say(join({"resuming ", saver_.get_path().string(), " after step ", state_.history.steps,
                        is_done ? "; no epochs are left. To start afresh, remove its folder" : ""}));
    if (validation_ && check.check_validation_data(*validation_data_, *validation_))
      progress_.say("the validation data has changed, so the best epoch is selected again");
  }

  /// Starts the pass at the run's position, and fetches a batch. Returns false if the epoch has none left.
  [[gnu::cold]] bool fetch_first_batch() {
    const auto [epoch, batch] = data_position();
    if (batch > 0) {
      data_.start({epoch, batch - 1}, group_);  // a stream's length is known only by reading it
      if (!data_.fetch()) throw_training_data_changed(join({"which has at least ", batch, " batches in an epoch"}));
      return data_.fetch();
    }
    step_.plan().reset_state();
    const bool needs_fingerprint = !options_.folder.empty();
    first_batch_fingerprint_ = {};
    if (needs_fingerprint && group_.size() > 1)
      first_batch_fingerprint_ = DataSample{data_, epoch, 1}.read_fingerprint(group_);
    data_.start({epoch, 0}, group_);
    if (!data_.fetch()) fail({"fit: the training data is empty"});
    if (needs_fingerprint && group_.size() == 1) data_.add_batch_to(first_batch_fingerprint_);
    return true;
  }

  /// The rest of this epoch's batches.
  [[gnu::cold]] void train() {
    for (bool has_batch = fetch_first_batch(); has_batch; has_batch = !is_stopped() && data_.fetch()) {
      take_step();
      report_step();
      consult(options_.on_step, options_.on_step ? step_.totals().means(state_.names) : Scores{});
      const bool steps_are_up = options_.checkpoint_steps && state_.history.steps % *options_.checkpoint_steps == 0;
      if (!is_stopped() && (steps_are_up || timed_until_ - saved_at_ >= options_.checkpoint_seconds)) save();
    }
    data_.stop();
  }

  void take_step() {
    History& history = state_.history;
    const bool is_last_chance = state_.faults_in_a_row + 1 >= options_.max_non_finite_steps;
    step_.run(state_.random_stream, history.steps, is_last_chance);
    ++history.steps;
    if (++state_.position.batch == 1) state_.training_fingerprint = first_batch_fingerprint_;
    if (step_.totals().faults() > 0) {
      state_.current.training.add(step_.totals());
      ++history.skipped_steps;
      ++state_.faults_in_a_row;
      if (is_last_chance) give_up();
      return;
    }
    state_.faults_in_a_row = 0;
    saver_.mark_progress();
    if (!validation_ && !std::isfinite(step_.totals().sum(monitored_index_))) {
      throw_on_all_ranks(Error(join({"fit: the monitored training metric ", printable(state_.names[monitored_index_]),
                                     " is not finite (", step_.totals().sum(monitored_index_), ") at epoch ",
                                     state_.position.epoch + 1, ", batch ", state_.position.batch})));
    }
    state_.current.training.add(step_.totals());
    if (!saver_.is_overwrite_pending()) return;
    saver_.overwrite_earlier_run();  // only now, so that a run that cannot train leaves the earlier one intact
    curves_.open_files(options_.folder, validation_.has_value(), 0);
  }

  [[noreturn, gnu::cold]] void give_up() {
    const std::string& culprit = step_.culprit();
    const char* elsewhere = group_.size() > 1 ? "on another rank" : "computed from the weights alone";
    throw_on_all_ranks(NonFiniteStep(
        join({"fit: the loss or a gradient was not finite in the last ", state_.faults_in_a_row, " of ",
              state_.history.steps, " steps, which changed nothing. At epoch ", state_.position.epoch + 1, ", batch ",
              state_.position.batch, ", the first to go non-finite was ", culprit.empty() ? elsewhere : culprit})));
  }

  void report_step() {
    count_time();
    const Totals& so_far = state_.current.training;
    if (progress_.count(step_.totals().examples(), timed_until_))
      progress_.show(state_.position, so_far.means(state_.names), static_cast<Index>(so_far.faults()), timed_until_);
    curves_.add(step_.totals());
    if (state_.history.steps % options_.curve_steps == 0) curves_.plot_training(state_.history.steps);
  }

  void count_time() {
    const double now = seconds_now();
    state_.current.seconds += now - std::exchange(timed_until_, now);
  }

  /// Calls back, and has the ranks agree whether to stop.
  void consult(const std::function<void(FitStatus&)>& callback, Scores scores) {
    FitStatus status{state_.history, state_.position, std::move(scores)};
    if (callback) callback(status);
    double votes[]{status.stop ? 1.0 : 0.0, interrupts_.is_signaled() ? 1.0 : 0.0};
    group_.sum(votes);
    if (votes[0] > 0) state_.history.ending = Ending::callback;
    if (votes[1] > 0) state_.history.ending = Ending::interrupted;
  }

  [[gnu::cold]] void end_epoch() {
    History& history = state_.history;
    const Position end = state_.position;
    if (validation_) validate();
    if (is_stopped()) return;
    count_time();
    state_.finish_epoch();
    if (history.steps > history.skipped_steps) saver_.mark_progress();
    best_epoch_.compare_last_epoch();  // before any output, whose failure saves the state
    const Epoch& epoch = history.epochs.back();
    progress_.end_epoch(end, epoch);
    curves_.plot_training(history.steps);
    curves_.plot_validation(epoch.validation, history.steps);
    if (options_.histograms) curves_.plot_weights(history.steps);
    consult(options_.on_epoch, get_monitored_scores(epoch));
  }

  [[gnu::cold]] void validate() {
    progress_.show_validation(state_.position.epoch);
    const bool needs_fingerprint = !options_.folder.empty() && !state_.validation_fingerprint;
    Fingerprint fingerprint;
    const Totals totals = validation_->run(state_.get_validation_stream(), interrupts_, DataSample::all_batches,
                                           needs_fingerprint && group_.size() == 1 ? &fingerprint : nullptr);
    if (totals.faults() > 0) {
      state_.history.ending = Ending::interrupted;
      return;
    }
    if (const auto result = validation_->check_finite(totals, state_.names, state_.position.epoch); !result)
      throw_on_all_ranks(Error(result.error()));
    if (needs_fingerprint && group_.size() > 1)
      fingerprint = DataSample{*validation_data_, 0, DataSample::all_batches}.read_fingerprint(group_);
    if (needs_fingerprint) state_.validation_fingerprint = fingerprint;
    state_.current.validation = totals;
  }

  [[gnu::cold]] void restore_best_weights() {
    if (state_.best_weights.empty()) return;
    store_weights(graph_, state_.best_weights);
    progress_.say(join({"kept the weights of epoch ", *state_.history.best_epoch + 1}));
  }

  [[noreturn, gnu::cold]] void throw_on_all_ranks(const auto& error) {
    saver_.save_before_collective_error(progress_);
    throw error;
  }

  [[gnu::cold]] void save() {
    saver_.save();
    saved_at_ = seconds_now();
    has_saved_ = true;
  }

  const FitOptions& options_;
  Group& group_;
  RunState state_;
  const GraphData& graph_;
  const Update& update_;
  Feeder& data_;
  Feeder* validation_data_;
  TrainingStep step_;
  std::optional<Evaluation> validation_;
  Interrupts interrupts_;
  Progress progress_;
  BestEpochTracker best_epoch_;
  RunSaver saver_;
  Curves curves_;
  std::size_t monitored_index_ = 0;
  Fingerprint first_batch_fingerprint_;  ///< of the current epoch
  bool is_resumed_ = false;
  double timed_until_ = 0;
  double saved_at_ = seconds_now();
  bool has_saved_ = false;
};

}  // namespace tenon::detail
