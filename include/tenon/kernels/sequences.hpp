/// The sequences that a recurrent kernel runs along.
///
/// Examples do not depend on one another, so a thread takes a band of them through every step, and threads meet only
/// at the end.
#pragma once

#include <algorithm>

#include <tenon/kernels/packed_matrix.hpp>

namespace tenon::detail {

struct Sequences {
  /// Examples that advance together: enough to reuse each read of the weights, and few enough to stay in cache.
  static constexpr Index band = ListedRows::capacity;

  Index examples;
  Index steps;
  Index features;
  Index units;
  bool backwards;
  const Buffer* lengths;  ///< or null, if every sequence is whole

  Index positions() const { return examples * steps; }

  /// Where a sequence of this length is after `done` steps.
  Index time(Index length, Index done) const { return backwards ? length - 1 - done : done; }

  /// The row in the inputs and outputs.
  Index position(Index example, Index time) const { return example * steps + time; }

  /// The row in what is kept for the gradient. That goes by time, so that a band's step is one stretch of memory.
  Index slot(Index example, Index time) const { return time * examples + example; }

  /// The rows of the inputs or outputs in the order of the slots, for rows of `width` values.
  Walk by_slot(Index width) const { return {{steps, width}, {examples, steps * width}}; }

  /// Asks for a band's slots after `done` steps, in an array whose rows have `width` values.
  template <class T>
  void want(PrefetchQueue& queue, const T* array, Index width, Range range, Index longest, Index done) const {
    if (done < 0 || done >= longest) return;
    queue.add(array + slot(range.begin, time(longest, done)) * width, range.size() * width * Index{sizeof(T)});
  }

  /// Zeroes an example's slots past its length.
  template <class T>
  void clear_past(T* array, Index width, Index example, Index length) const {
    for (Index t = length; t < steps; ++t) zero_bytes(array + slot(example, t) * width, width * Index{sizeof(T)});
  }

  /// Calls `visit(part, range)` for each band of each thread's examples.
  template <class Visit>
  void for_each_band(Threads threads, const Visit& visit) const {
    threads.each_part([&](int part) {
      const Range share = threads.share(part, examples);
      for (Index first = share.begin; first < share.end; first += band) {
        visit(part, Range{first, std::min(share.end, first + band)});
      }
    });
  }

  /// Lists the lengths of a band, and returns the longest.
  Index measure(std::string_view context, Range range, Index* listed) const {
    Index longest = 0;
    for (Index example = range.begin; example < range.end; ++example) {
      const Index length = lengths ? lengths->index_at(example) : steps;
      if (length < 0 || length > steps) {
        fail({context, ": length ", length, " of example ", example, " is not from 0 to ", steps});
      }
      listed[example - range.begin] = length;
      longest = std::max(longest, length);
    }
    return longest;
  }
};

}  // namespace tenon::detail
