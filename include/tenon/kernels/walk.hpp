/// A walk through memory: nested loops, each with a count and a stride.
///
/// Broadcasts, transposes, slices and the patches of a convolution are all walks, so they share kernels.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <initializer_list>
#include <span>

#include <tenon/core/extents.hpp>

namespace tenon::detail {

struct Loop {
  Index count;
  Index stride;
};

class Walk {
 public:
  /// One position, at offset 0.
  Walk() { loops_[0] = {1, 0}; }

  Walk(Index count, Index stride) { loops_[0] = {count, stride}; }

  /// Outermost loop first.
  [[gnu::noinline]] Walk(std::initializer_list<Loop> loops) : Walk() {
    for (const Loop& loop : loops) nest(loop);
  }

  /// The walk that reads an operand, with these `strides` or else row-major, as if it had the shape `result`.
  [[gnu::noinline]] static Walk broadcasting(const Extents& operand, const Extents& result,
                                             const Index* strides = nullptr) {
    Walk walk;
#pragma GCC unroll 1
    for (int axis = 0; axis < result.rank; ++axis) {
      const int own = axis - (result.rank - operand.rank);
      const bool moves = own >= 0 && operand[own] != 1;
      walk.nest({result[axis], !moves ? 0 : strides ? strides[own] : operand.product(own + 1, operand.rank)});
    }
    return walk;
  }

  /// Adds an innermost loop, merged with the one around it where the two form a single run.
  void nest(Loop loop) {
    Loop& last = loops_[depth_ - 1];
    if (loop.count == 1) return;
    if (last.count == 1 || last.stride == loop.count * loop.stride) {
      last = {last.count * loop.count, loop.stride};
    } else {
      loops_[depth_++] = loop;
    }
  }

  Index size() const {
    Index total = 1;
#pragma GCC unroll 1
    for (int level = 0; level < depth_; ++level) total *= loops_[level].count;
    return total;
  }

  bool is_linear() const { return depth_ == 1; }
  const Loop& innermost() const { return loops_[depth_ - 1]; }
  std::span<const Loop> loops() const { return {loops_, static_cast<std::size_t>(depth_)}; }
  bool is_contiguous() const { return is_linear() && (loops_[0].stride == 1 || loops_[0].count <= 1); }

  /// The length of the one contiguous row that it reads over and over, as for a bias, or else 0.
  Index period() const { return depth_ == 2 && loops_[0].stride == 0 && loops_[1].stride == 1 ? loops_[1].count : 0; }

  /// The mask that turns a position into its offset, or 0 if there is none.
  Index index_mask() const {
    if (is_contiguous()) return -1;
    const Index row = period();
    return row > 0 && (row & (row - 1)) == 0 ? row - 1 : 0;
  }

  bool is_stationary() const { return is_linear() && loops_[0].stride == 0; }

  /// Calls `visit(done, offset, count)` for each stretch of the innermost loop among `total` positions from `first`.
  template <class Visit>
  void for_each_run(Index first, Index total, const Visit& visit) const {
    if (total <= 0) return;
    Cursor cursor = seek(first);
    for (Index done = 0; done < total; next_run(cursor)) {
      const Index count = std::min(total - done, innermost().count - cursor.positions[depth_ - 1]);
      visit(done, cursor.offset, count);
      done += count;
    }
  }

  Index offset(Index position) const { return seek(position).offset; }

  /// Writes the offsets of `count` positions from `first`.
  [[gnu::noinline]] void offsets(Index first, Index count, Index* table) const {
    const Index stride = innermost().stride;
    const auto list = [&](Index done, Index offset, Index run) {
      for (Index i = 0; i < run; ++i, offset += stride) table[done + i] = offset;
    };
    is_linear() ? list(0, first * stride, count) : for_each_run(first, count, list);
  }

 private:
  struct Cursor {
    Index positions[2 * max_rank];
    Index offset;
  };

  [[gnu::noinline]] Cursor seek(Index position) const {
    Cursor cursor;
    cursor.offset = 0;
#pragma GCC unroll 1
    for (int level = depth_ - 1; level >= 0; --level) {
      const auto [count, stride] = loops_[level];
      const Index outer = position < count ? 0 : position / count;
      cursor.positions[level] = position - outer * count;
      cursor.offset += cursor.positions[level] * stride;
      position = outer;
    }
    return cursor;
  }

  [[gnu::noinline]] void next_run(Cursor& cursor) const {
#pragma GCC unroll 1
    for (int level = depth_ - 1; level > 0; --level) {
      cursor.offset += loops_[level - 1].stride - cursor.positions[level] * loops_[level].stride;
      cursor.positions[level] = 0;
      if (++cursor.positions[level - 1] < loops_[level - 1].count) return;
    }
  }

  Loop loops_[2 * max_rank];  // repeating an array takes two loops an axis
  int depth_ = 1;
};

template <std::size_t Width>
void copy_strided(std::byte* to, const std::byte* from, Index stride, Index count) {
  for (Index i = 0; i < count; ++i) std::memcpy(to + i * Width, from + i * stride * Index{Width}, Width);
}

/// Writes `count` copies of the element of `width` bytes at `from`.
[[gnu::noinline]] inline void repeat_element(void* to, const void* from, Index width, Index count) {
  // A pattern of eight bytes serves every width with one vectorised loop.
  std::byte pattern[8];
  for (Index i = 0; i < 8; ++i) pattern[i] = static_cast<const std::byte*>(from)[i & (width - 1)];
  auto* bytes = static_cast<std::byte*>(to);
  const Index total = count * width;
  for (Index i = 0; i < total / 8; ++i) std::memcpy(bytes + 8 * i, pattern, 8);
  for (Index i = total & ~Index{7}; i < total; ++i) bytes[i] = pattern[i & 7];
}

/// Copies `count` elements of `width` bytes, from position `first` of the walk on, into a contiguous run.
[[gnu::noinline]] inline void gather(void* to, const void* from, Index width, const Walk& walk, Index first,
                                     Index count) {
  const Index stride = walk.innermost().stride;
  walk.for_each_run(first, count, [&](Index done, Index offset, Index run) {
    std::byte* target = static_cast<std::byte*>(to) + done * width;
    const std::byte* source = static_cast<const std::byte*>(from) + offset * width;
    if (stride == 1) {
      std::memcpy(target, source, static_cast<std::size_t>(run * width));
    } else if (stride == 0) {
      repeat_element(target, source, width, run);
    } else if (width == 4) {
      copy_strided<4>(target, source, stride, run);
    } else if (width == 8) {
      copy_strided<8>(target, source, stride, run);
    } else if (width == 2) {
      copy_strided<2>(target, source, stride, run);
    } else {
      copy_strided<1>(target, source, stride, run);
    }
  });
}

}  // namespace tenon::detail
