/// Records SIGINT and SIGTERM while any `fit` of the process has `stop_on_interrupt`.
#pragma once

#include <signal.h>
#include <time.h>

#include <atomic>
#include <cstdint>
#include <mutex>

namespace tenon::detail {

/// Lifetimes may overlap in any order: the first instance installs the handlers, and the last restores the previous.
class Interrupts {
 public:
  [[gnu::cold]] explicit Interrupts(bool is_enabled) : is_enabled_(is_enabled) {
    if (!is_enabled) return;
    const std::lock_guard lock(mutex);
    first_sigint_milliseconds = no_sigint;
    if (instance_count++ > 0) return;
    struct sigaction action{};
    action.sa_handler = handle_signal;
    action.sa_flags = SA_RESTART;
    ::sigaction(SIGINT, &action, &previous_sigint_action);
    ::sigaction(SIGTERM, &action, &previous_sigterm_action);
  }

  Interrupts(const Interrupts&) = delete;
  Interrupts& operator=(const Interrupts&) = delete;

  ~Interrupts() {
    if (!is_enabled_) return;
    const std::lock_guard lock(mutex);
    if (--instance_count > 0) return;
    ::sigaction(SIGINT, &previous_sigint_action, nullptr);
    ::sigaction(SIGTERM, &previous_sigterm_action, nullptr);
  }

  bool is_signaled() const { return is_enabled_ && signal_count != initial_signal_count_; }

 private:
  static constexpr std::int64_t no_sigint = -1;

  /// `timeout` and job launchers signal both a process and its group, so an immediate repeat is the same request.
  static constexpr std::int64_t duplicate_window_milliseconds = 1000;

  /// A second Ctrl-C terminates a process that is stuck. A sender of SIGTERM escalates with SIGKILL instead.
  static void handle_signal(int number) {
    ++signal_count;
    if (number != SIGINT) return;
    timespec time{};
    ::clock_gettime(CLOCK_MONOTONIC, &time);
    const std::int64_t now = std::int64_t{time.tv_sec} * 1000 + time.tv_nsec / 1'000'000;
    std::int64_t first = no_sigint;
    if (first_sigint_milliseconds.compare_exchange_strong(first, now)) return;
    if (now - first < duplicate_window_milliseconds) return;
    ::signal(SIGINT, SIG_DFL);
    ::raise(SIGINT);
  }

  static inline std::atomic<unsigned> signal_count = 0;
  static inline std::atomic<std::int64_t> first_sigint_milliseconds = no_sigint;
  static inline std::mutex mutex;  ///< guards the next three
  static inline int instance_count = 0;
  static inline struct sigaction previous_sigint_action{};
  static inline struct sigaction previous_sigterm_action{};

  bool is_enabled_;
  unsigned initial_signal_count_ = signal_count;
};

}  // namespace tenon::detail
