/// Adds rows to the totals that their indices name, accurately however often an index is repeated.
#pragma once

#include <algorithm>

#include <tenon/kernels/cascade_sum.hpp>
#include <tenon/kernels/reduce.hpp>

namespace tenon::detail {

template <class T>
void add_row(const T* row, T* total, Index width) {
  Index i = 0;
  if constexpr (Floating<T>) {
    using V = simd::Vector<T>;
    for (; i + V::width <= width; i += V::width) (V::load(total + i) + V::load(row + i)).store(total + i);
  }
  for (; i < width; ++i) total[i] = SumFold::value(total[i], row[i]);
}

/// A float total with more than `max_sequential_terms` entries is added in double, from a linked list of them.
template <class T, class Target>
class RepeatedRows {
 public:
  static Index get_scratch_bytes(Index entry_count, Index total_count) {
    return needs_lists(entry_count) ? (entry_count + total_count) * Index{sizeof(Index)} : 0;
  }

  /// Entry `i` goes to total `targets[i]`.
  RepeatedRows(const Target* targets, Index entry_count, Index total_count, Index* scratch)
      : targets_(targets), entry_count_(entry_count) {
    if (needs_lists(entry_count)) link_entries(total_count, scratch);
  }

  /// Adds `get_row(entry)` for each entry of the totals in `own`, in the order of the entries.
  template <class GetRow>
  void add(const GetRow& get_row, Index width, Range own, T* totals) const {
    for (Index entry = 0; entry < entry_count_; ++entry) {
      const Index target = targets_[entry];
      if (target < own.begin || target >= own.end) continue;
      if (!first_entries_ || first_entries_[target] == unlisted) {
        add_row(get_row(entry), totals + target * width, width);
      } else if (first_entries_[target] == entry) {
        add_list(get_row, entry, width, totals + target * width);
      }
    }
  }

 private:
  static constexpr Index unlisted = -1;

  static bool needs_lists(Index entry_count) { return std::same_as<T, float> && entry_count > max_sequential_terms; }

  [[gnu::noinline]] void link_entries(Index total_count, Index* scratch) {
    Index* const counts = scratch;
    Index max_count = 0;
    std::fill_n(counts, total_count, 0);
    for (Index entry = 0; entry < entry_count_; ++entry) max_count = std::max(max_count, ++counts[targets_[entry]]);
    if (max_count <= max_sequential_terms) return;

    first_entries_ = scratch;
    next_entries_ = scratch + total_count;
    for (Index i = 0; i < total_count; ++i)
      first_entries_[i] = counts[i] > max_sequential_terms ? entry_count_ : unlisted;
    for (Index entry = entry_count_ - 1; entry >= 0; --entry) {
      Index& first = first_entries_[targets_[entry]];
      if (first != unlisted) next_entries_[entry] = std::exchange(first, entry);
    }
  }

  template <class GetRow>
  [[gnu::noinline]] void add_list(const GetRow& get_row, Index first_entry, Index width, T* total) const {
    constexpr Index piece_size = 512;
    double sums[piece_size];
    for (Index column = 0; column < width; column += piece_size) {
      const Index count = std::min(piece_size, width - column);
      std::copy_n(total + column, count, sums);
      for (Index entry = first_entry; entry != entry_count_; entry = next_entries_[entry]) {
        const T* const row = get_row(entry) + column;
        for (Index i = 0; i < count; ++i) sums[i] += row[i];
      }
      std::copy_n(sums, count, total + column);
    }
  }

  const Target* targets_;
  Index entry_count_;
  Index* first_entries_ = nullptr;  ///< by total, or null if no total has a list
  Index* next_entries_ = nullptr;   ///< by entry; `entry_count_` ends a list
};

}  // namespace tenon::detail
