/// Reads ahead on a thread. An exception reaches the consumer after the elements that came before it.
#pragma once

#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include <tenon/data/pass.hpp>

namespace tenon::detail {

template <class E>
class Prefetcher {
 public:
  /// A forked child has no producer thread, and its copy of the mutex may be locked. It therefore gets an error from
  /// the cursor, and leaks the prefetcher, whose destructor would block.
  static Cursor<E> make_cursor(Cursor<E> source, Index depth) {
    const pid_t owner_pid = ::getpid();
    const auto delete_in_owner = [owner_pid](Prefetcher* prefetcher) {
      if (::getpid() == owner_pid) delete prefetcher;
    };
    return [owner_pid,
            prefetcher = std::shared_ptr<Prefetcher>(new Prefetcher(std::move(source), depth), delete_in_owner)] {
      if (::getpid() != owner_pid)
        fail({"prefetch: this pass began before fork, and the child process lacks its thread; begin a new pass"});
      return prefetcher->next();
    };
  }

 private:
  Prefetcher(Cursor<E> source, Index depth) : source_(std::move(source)), depth_(depth), thread_([this] { fill(); }) {}

  /// Waits for the element that is being made, if there is one.
  ~Prefetcher() {
    finish(nullptr);
    thread_.join();
  }

  std::optional<E> next() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !ready_.empty() || is_over_; });
    if (ready_.empty()) {
      if (failure_) std::rethrow_exception(failure_);
      return std::nullopt;
    }
    std::optional<E> element(std::move(ready_.front()));
    ready_.pop_front();
    lock.unlock();
    changed_.notify_one();
    return element;
  }

  void fill() try {
    while (wait_for_room()) {
      std::optional<E> element = source_();
      if (!element) return finish(nullptr);
      const std::lock_guard lock(mutex_);
      ready_.push_back(std::move(*element));
      changed_.notify_one();
    }
  } catch (...) {
    finish(std::current_exception());
  }

  /// False if the consumer has left.
  bool wait_for_room() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return std::ssize(ready_) < depth_ || is_over_; });
    return !is_over_;
  }

  void finish(std::exception_ptr failure) {
    const std::lock_guard lock(mutex_);
    is_over_ = true;
    failure_ = std::move(failure);
    changed_.notify_one();
  }

  Cursor<E> source_;
  Index depth_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<E> ready_;
  std::exception_ptr failure_;
  bool is_over_ = false;
  std::thread thread_;  ///< last, since it starts at once
};

}  // namespace tenon::detail
