/// Rejects an update whose learning rate schedule has already decayed to zero.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include <tenon/plan/update.hpp>

namespace tenon::detail {

/// A run that starts a schedule at step 0 may outlast it. One that inherits a step count may not start an epoch at rate
/// 0.
class ScheduleCheck {
 public:
  [[gnu::cold]] ScheduleCheck(const Update& update, bool is_resumed) : is_resumed_(is_resumed) {
    for (const ScheduleBinding& schedule : update.schedules) {
      if (read_step_count(schedule) > 0) inherited_.push_back(&schedule);
    }
  }

  /// A resumed run is rejected only if nothing is left to train, since it would have continued without the stop.
  [[gnu::cold]] void check_before_epoch() {
    const auto finished = std::ranges::find_if(inherited_, is_finished);
    if (finished != inherited_.end() && (!is_resumed_ || std::ranges::all_of(inherited_, is_finished))) {
      const ScheduleBinding& schedule = **finished;
      const Index step = read_step_count(schedule);
      fail({"fit: the schedule has finished: the learning rate is ", schedule.compute_rate(step), " at step ", step,
            " (the variable ", schedule.step_count->name, "); lengthen the schedule, or call load before minimize"});
    }
    if (is_resumed_) inherited_.clear();
  }

 private:
  static Index read_step_count(const ScheduleBinding& schedule) {
    return *schedule.step_count->storage->read().as<std::int64_t>();
  }

  static bool is_finished(const ScheduleBinding* schedule) {
    constexpr double negligible_fraction = 1e-9;  // an exponential decay never reaches exactly 0
    return schedule->compute_rate(read_step_count(*schedule)) < negligible_fraction * schedule->compute_rate(0);
  }

  bool is_resumed_;
  std::vector<const ScheduleBinding*> inherited_;
};

}  // namespace tenon::detail
