/// Moves the rows that a list of indices names, along the middle axis of `[outer, length, inner]`.
#pragma once

#include <algorithm>
#include <string_view>

#include <tenon/core/error.hpp>
#include <tenon/kernels/call.hpp>
#include <tenon/kernels/reduce.hpp>
#include <tenon/kernels/repeated_rows.hpp>

namespace tenon::detail {

/// Element `position` of `indices`. Throws, in the name of `op`, unless it lies in [0, length).
inline Index index_below(Index length, const Buffer& indices, Index position, std::string_view op) {
  const Index index = indices.index_at(position);
  if (index < 0 || index >= length)
    fail({op, ": index ", index, " at position ", position, " is outside an axis of size ", length});
  return index;
}

template <class T>
class IndexedRows {
 public:
  static Index scratch(const Buffer& indices) { return indices.shape.size() * Index{sizeof(Index)}; }

  /// For `add`, onto an axis of this length.
  static Index get_add_scratch(const Buffer& indices, Index length) {
    return scratch(indices) + RepeatedRows<T, Index>::get_scratch_bytes(indices.shape.size(), length);
  }

  /// Checks the indices of operand 1 and widens them, once, so that the loops below need do neither.
  IndexedRows(const Call& call, const Extents& whole, int axis, std::string_view op)
      : threads_(call.threads),
        outer_(whole.product(0, whole.position_of(axis))),
        length_(whole[axis]),
        inner_(whole.product(whole.position_of(axis) + 1, whole.rank)),
        count_(call.shape(1).size()),
        indices_(reinterpret_cast<Index*>(call.scratch)) {
    for (Index i = 0; i < count_; ++i) indices_[i] = index_below(length_, call.inputs[1], i, op);
  }

  /// Writes the elements `range` of the `[outer, count, inner]` rows that the indices name.
  void read(const T* whole, T* rows, Range range) const {
    Index block = range.begin / inner_ / count_;
    Index listed = range.begin / inner_ % count_;
    Index column = range.begin % inner_;
    for (Index at = range.begin; at < range.end; column = 0) {
      const T* source = whole + (block * length_ + indices_[listed]) * inner_ + column;
      const Index run = std::min(inner_ - column, range.end - at);
      if (run == 1) {
        rows[at] = *source;
      } else {
        std::copy_n(source, run, rows + at);
      }
      at += run;
      if (++listed < count_) continue;
      listed = 0;
      ++block;
    }
  }

  /// Writes `base`, or zeros if that is null, plus `rows`. Each thread owns a stretch of the result and adds
  /// in the order of the indices, so repeated ones neither race nor depend on the number of threads.
  void add(const T* base, const T* rows, T* whole) const {
    const RepeatedRows<T, Index> repeated(indices_, count_, length_, indices_ + count_);
    threads_.split(outer_ * length_, 1, [&](Range own) {
      if (base) {
        std::copy_n(base + own.begin * inner_, own.size() * inner_, whole + own.begin * inner_);
      } else {
        std::fill_n(whole + own.begin * inner_, own.size() * inner_, T{});
      }
      if (own.size() == 0) return;
      for (Index block = own.begin / length_; block * length_ < own.end; ++block) {
        const Index first = block * length_;
        const auto get_row = [&](Index entry) { return rows + (block * count_ + entry) * inner_; };
        repeated.add(get_row, inner_, {own.begin - first, own.end - first}, whole + first * inner_);
      }
    });
  }

 private:
  Threads threads_;
  Index outer_;
  Index length_;
  Index inner_;
  Index count_;
  Index* indices_;
};

}  // namespace tenon::detail
