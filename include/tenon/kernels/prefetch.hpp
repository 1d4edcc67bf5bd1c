/// Memory that a kernel will need next, fetched into the second-level cache in step with its arithmetic.
///
/// A burst of prefetches would stall as the loads do, so the tile issues one on each pass of its inner loop.
#pragma once

#include <algorithm>
#include <cstdint>

#include <tenon/core/bytes.hpp>

namespace tenon::detail {

/// Addresses are integers here, since a stream may run past the end of its object.
struct PrefetchStream {
  std::uintptr_t address = 0;
  Index step = 0;  ///< bytes for each pass

  /// Covers `bytes` from `start` in `passes` passes, or as much as one line a pass does.
  static PrefetchStream over(const void* start, Index bytes, Index passes) {
    return {reinterpret_cast<std::uintptr_t>(start), std::min(cache_line, bytes / std::max<Index>(passes, 1) + 1)};
  }

  void fetch() {
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
    address += step;
  }
};

/// Several ranges, one after another.
class PrefetchQueue {
 public:
  void add(const void* start, Index bytes) {
    if (count_ == capacity || bytes <= 0) return;
    ranges_[count_++] = {static_cast<const std::byte*>(start), bytes};
    total_ += bytes;
  }

  /// Spreads all that was added over this many passes.
  void pace(Index passes) { step_ = PrefetchStream::over(nullptr, total_, passes).step; }

  /// The stream for the next `passes` passes, or one that stays at `idle` once all is fetched.
  PrefetchStream next(Index passes, const void* idle) {
    if (current_ == count_) return {reinterpret_cast<std::uintptr_t>(idle), 0};
    const PrefetchStream stream{reinterpret_cast<std::uintptr_t>(ranges_[current_].start + done_), step_};
    done_ += step_ * passes;
    if (done_ >= ranges_[current_].bytes) {
      ++current_;
      done_ = 0;
    }
    return stream;
  }

 private:
  struct Stretch {
    const std::byte* start;
    Index bytes;
  };

  static constexpr int capacity = 6;
  Stretch ranges_[capacity]{};
  int count_ = 0;
  int current_ = 0;
  Index total_ = 0;
  Index done_ = 0;
  Index step_ = 0;
};

}  // namespace tenon::detail
