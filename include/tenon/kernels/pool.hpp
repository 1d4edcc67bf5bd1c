/// The worker threads.
///
/// A worker is only offered its part of a job. If it has not started by the time the caller is free, the caller
/// takes the part back, so a busy machine slows a plan in proportion. OpenMP's join must wait for every thread to
/// be scheduled, which made a 0.1 ms network take 16 ms beside another process.
#pragma once

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include <tenon/core/bytes.hpp>
#include <tenon/kernels/cpu_quota.hpp>

namespace tenon::detail {

inline constexpr int max_threads = 256;

/// Lowered by a process that knows it shares its cores with others.
inline std::atomic<int> thread_limit = max_threads;

/// `OMP_NUM_THREADS`, which job schedulers set, or else the cores that this process may use, within its quota.
[[gnu::cold]] inline int available_threads() {
  static const long count = [] {
    const char* setting = std::getenv("OMP_NUM_THREADS");
    if (const long asked = setting ? std::strtol(setting, nullptr, 10) : 0; asked > 0) return asked;
#ifdef __linux__
    if (cpu_set_t cores; sched_getaffinity(getpid(), sizeof cores, &cores) == 0)
      return std::min<long>(CPU_COUNT(&cores), read_cpu_quota());
#endif
    return sysconf(_SC_NPROCESSORS_ONLN);
  }();
  return static_cast<int>(std::clamp<long>(count, 1, thread_limit));
}

/// Each shared library has its own, since workers that ran one library's code for another could not survive `dlclose`.
class [[gnu::visibility("hidden")]] WorkerPool {
 public:
  using Task = void (*)(void* context, int part) noexcept;

  /// Runs every part, on this thread alone if another has the workers. Part `i` goes to the same worker each time,
  /// whose cache then still holds its data.
  [[gnu::noinline]] static void run(Task task, void* context, int parts) {
    WorkerPool& pool = instance();
    const bool has_workers = !is_taken.exchange(true, std::memory_order_acquire);
    const int helpers = has_workers ? pool.offer(task, context, parts - 1) : 0;
    task(context, 0);
    for (int part = 1; part < parts; ++part) {
      if (part > helpers || pool.workers_[part - 1].change(offered, idle)) task(context, part);
    }
    for (int i = 0; i < helpers; ++i) {
      for (int spins = 1; pool.workers_[i].state.load(std::memory_order_acquire) == running; ++spins) relax(spins);
    }
    if (has_workers) is_taken.store(false, std::memory_order_release);
  }

  /// Starts the workers for that many parts now, so that no later job has to.
  [[gnu::cold]] static void prepare(int parts) {
    if (parts == 1) return;
    WorkerPool& pool = instance();
    while (is_taken.exchange(true)) {
      if (is_closed || pool.owner_ != getpid()) return;
      sched_yield();
    }
    pool.hire(parts - 1);
    is_taken = false;
  }

  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;

 private:
  enum State : int { idle, offered, running, asleep, dismissed };

  struct alignas(2 * cache_line) Worker {
    std::atomic<int> state = idle;
    int part = 0;
    Task task = nullptr;
    void* context = nullptr;
    pthread_t thread{};

    bool change(int from, State to) {
      return state.load(std::memory_order_relaxed) == from && state.compare_exchange_strong(from, to);
    }

    void tell(State next) {
      if (state.exchange(next) == asleep) state.notify_one();
    }
  };

  WorkerPool() = default;

  static WorkerPool& instance() {
    static WorkerPool pool;
    return pool;
  }

  /// Leaves `is_taken` set, so that a plan run from a later destructor runs alone. A forked child has no workers.
  [[gnu::cold]] ~WorkerPool() {
    is_closed = true;
    if (is_taken.exchange(true) || owner_ != getpid()) return;
    for (int i = 0; i < count_; ++i) {
      workers_[i].tell(dismissed);
      pthread_join(workers_[i].thread, nullptr);
    }
  }

  int offer(Task task, void* context, int wanted) {
    if (count_ < wanted) hire(wanted);
    const int helpers = std::min(count_, wanted);
    for (int i = 0; i < helpers; ++i) {
      workers_[i].task = task;
      workers_[i].context = context;
      workers_[i].tell(offered);
    }
    return helpers;
  }

  [[gnu::cold]] void hire(int wanted) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, std::size_t{2} << 20);
#ifdef __GLIBC__
    // Not the caller's cores, which may be a single one.
    if (cpu_set_t cores; sched_getaffinity(owner_, sizeof cores, &cores) == 0)
      pthread_attr_setaffinity_np(&attributes, sizeof cores, &cores);
#endif
    for (; count_ < wanted; ++count_) {
      Worker& worker = workers_[count_];
      worker.part = count_ + 1;
      if (pthread_create(&worker.thread, &attributes, work, &worker) != 0) break;
    }
    pthread_attr_destroy(&attributes);
  }

  static void* work(void* argument) {
    // About half a millisecond: longer than the gaps within a call, and than waking from sleep takes.
    constexpr int patience = 20'000;
    Worker& worker = *static_cast<Worker*>(argument);
    for (int spins = 1; worker.state.load(std::memory_order_relaxed) != dismissed; ++spins) {
      if (worker.change(offered, running)) {
        worker.task(worker.context, worker.part);
        worker.state.store(idle, std::memory_order_release);
        spins = 0;
      } else if (spins < patience) {
        relax(spins);
      } else {
        if (worker.change(idle, asleep)) worker.state.wait(asleep);
        spins = 0;
      }
    }
    return nullptr;
  }

  /// Now and then lets another thread have the core, which may be the one that is waited for.
  static void relax(int spins) {
    if (spins % 512 == 0) sched_yield();
#if defined(__SSE2__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");  // `yield` takes no time on most cores
#endif
  }

  static inline std::atomic<bool> is_taken = false;
  static inline std::atomic<bool> is_closed = false;
  Worker workers_[max_threads - 1];
  int count_ = 0;
  pid_t owner_ = getpid();
};

}  // namespace tenon::detail
