/// Finds offsets for buffers whose lives overlap, reusing the space of those that have ended.
#pragma once

#include <cstdint>
#include <utility>

#include <tenon/core/bounded_list.hpp>
#include <tenon/core/formula.hpp>
#include <tenon/kernels/threads.hpp>

namespace tenon::detail {

enum class Refill : std::uint8_t {
  any_gap,
  same_size,  ///< threads split such buffers alike, so each finds its share in its own cache and not another's
};

class ArenaLayout {
 public:
  ArenaLayout(Index most_buffers, Refill refill) : gaps_(most_buffers + 1), refill_(refill) {}

  /// Takes the lowest gap that fits, so that a small plan stays in few cache lines.
  [[gnu::cold, gnu::noinline]] Index take(Index bytes) {
    bytes = round_up(bytes, cache_line);
    if (refill_ == Refill::same_size) return take_same_size(bytes);
    Range* gap = gaps_.begin();
    while (gap != gaps_.end() && gap->size() < bytes && gap->end != size_) ++gap;
    const Index offset = gap == gaps_.end() ? size_ : gap->begin;
    if (gap != gaps_.end()) {
      gap->begin += bytes;
      if (gap->size() <= 0) erase(gap);
    }
    size_ = std::max(size_, offset + bytes);
    return offset;
  }

  [[gnu::cold, gnu::noinline]] void release(Index offset, Index bytes) {
    Range freed{offset, offset + round_up(bytes, cache_line)};
    if (freed.size() == 0) return;
    Range* next = refill_ == Refill::same_size ? gaps_.end() : gaps_.begin();
    while (next != gaps_.end() && next->end < freed.begin) ++next;
    while (next != gaps_.end() && next->begin <= freed.end) {
      freed = {std::min(freed.begin, next->begin), std::max(freed.end, next->end)};
      erase(next);
    }
    gaps_.push_back(freed);
    copy_bytes(next + 1, next, (gaps_.end() - next - 1) * Index{sizeof(Range)});
    *next = freed;
  }

  Index size() const { return size_; }

 private:
  Index take_same_size(Index bytes) {
    constexpr Index most_looks = 64;  // keeps a large plan's layout linear
    for (Index i = gaps_.size() - 1; i >= std::max<Index>(0, gaps_.size() - most_looks); --i) {
      if (gaps_[i].size() != bytes) continue;
      const Index offset = gaps_[i].begin;
      erase(&gaps_[i]);
      return offset;
    }
    return std::exchange(size_, size_ + bytes);
  }

  void erase(Range* gap) {
    copy_bytes(gap, gap + 1, (gaps_.end() - gap - 1) * Index{sizeof(Range)});
    gaps_.truncate(gaps_.size() - 1);
  }

  BoundedList<Range> gaps_;  ///< sorted and never touching; for `same_size`, in the order of their release
  Refill refill_;
  Index size_ = 0;
};

}  // namespace tenon::detail
