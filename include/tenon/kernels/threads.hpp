/// Splits a kernel's work among threads, the same way on every call.
#pragma once

#include <algorithm>
#include <exception>

#include <tenon/core/formula.hpp>
#include <tenon/kernels/float_mode.hpp>
#include <tenon/kernels/pool.hpp>

namespace tenon::detail {

struct Range {
  Index begin = 0;
  Index end = 0;

  Index size() const { return end - begin; }
};

class Threads {
 public:
  Threads() = default;

  /// `work` counts multiply-adds. A part is worth a thread from about 2 microseconds, several times the hand-over.
  Threads(int team, Index work) : parts_(static_cast<int>(std::clamp<Index>(work / least_work, 1, team))) {}

  /// On all the cores that the process may use.
  explicit Threads(Index work) : Threads(is_worth_sharing(work) ? available_threads() : 1, work) {}

  /// From about 10 microseconds, which also pays for moving the data between the cores' caches.
  static bool is_worth_sharing(Index work) { return work >= 4 * least_work; }

  int parts() const { return parts_; }

  /// Part `part` of [0, count), cut at multiples of `grain`.
  Range share(int part, Index count, Index grain = 1) const {
    const Index grains = (count + grain - 1) / grain;
    return {std::min(count, grains * part / parts_ * grain), std::min(count, grains * (part + 1) / parts_ * grain)};
  }

  /// Calls `task(part)` for each part, and rethrows the first exception that any throws.
  template <class Task>
  void each_part(const Task& task) const {
    run([](const void* context, int part) { (*static_cast<const Task*>(context))(part); }, &task);
  }

  /// Calls `task(range)` for each part's share of [0, count).
  template <class Task>
  void split(Index count, Index grain, const Task& task) const {
    each_part([&](int part) { task(share(part, count, grain)); });
  }

 private:
  static constexpr Index least_work = 100'000;

  struct Job {
    void (*task)(const void*, int);
    const void* context;
    FloatMode::Word callers_mode = FloatMode::current();
    std::atomic<bool> has_failed = false;
    std::exception_ptr error{};

    static void run_part(void* argument, int part) noexcept {
      Job& job = *static_cast<Job*>(argument);
      try {
        const FloatMode mode(job.callers_mode);
        job.task(job.context, part);
      } catch (...) {
        if (!job.has_failed.exchange(true)) job.error = std::current_exception();
      }
    }
  };

  [[gnu::noinline]] void run(void (*task)(const void*, int), const void* context) const {
    if (parts_ == 1) return task(context, 0);
    Job job{task, context};
    WorkerPool::run(Job::run_part, &job, parts_);
    if (job.error) std::rethrow_exception(job.error);
  }

  int parts_ = 1;
};

}  // namespace tenon::detail
