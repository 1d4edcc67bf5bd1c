/// One pass over a data set: where it starts, whose share it reads, and the range that walks it.
#pragma once

#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>

#include <tenon/core/error.hpp>
#include <tenon/core/shared_object.hpp>
#include <tenon/kernels/threads.hpp>

namespace tenon {

/// Both count from 0. Every rank has a share of every batch, so a position holds for any number of ranks.
struct Position {
  Index epoch = 0;
  Index batch = 0;  ///< how many elements of the epoch come before it

  friend bool operator==(const Position&, const Position&) = default;
};

namespace detail {

struct Shard {
  int rank = 0;
  int ranks = 1;

  /// This rank's part of a batch of `size`. Parts are in rank order, and differ by at most one example.
  Range of(Index size) const { return {ceil_divide(size * rank, ranks), ceil_divide(size * (rank + 1), ranks)}; }
};

/// Each stage hands this on to its source, so that what is skipped or is another rank's costs as little as it can.
struct Request {
  Index epoch = 0;
  Index skip = 0;
  Shard shard{};
};

/// Gives the next element, or nothing at the end. It is not called again after that.
template <class E>
using Cursor = std::function<std::optional<E>()>;

/// Discards `count` elements, for a stage that cannot jump.
template <class E>
Cursor<E> skipping(Index count, Cursor<E> cursor) {
  for (; count > 0; --count) {
    if (!cursor()) return [] { return std::optional<E>(); };
  }
  return cursor;
}

}  // namespace detail

/// A single-pass iterator. You may move from its element.
template <class E>
class DataIterator {
 public:
  using value_type = E;
  using difference_type = Index;

  DataIterator() = default;
  DataIterator(detail::Cursor<E> cursor, Position start) : state_(detail::make_shared_object<State>()) {
    state_->cursor = std::move(cursor);
    state_->position = start;
    ++*this;
  }

  E& operator*() const { return *state_->element; }
  E* operator->() const { return &*state_->element; }

  DataIterator& operator++() {
    state_->element.reset();  // assigning to an array of the same size would copy
    if (std::optional<E> next = state_->cursor()) {
      state_->element.emplace(std::move(*next));
      ++state_->position.batch;
    }
    return *this;
  }

  void operator++(int) { ++*this; }

  /// Where to resume once the current element is dealt with.
  Position position() const { return state_->position; }

  friend bool operator==(const DataIterator& at, std::default_sentinel_t) { return !at.state_ || !at.state_->element; }

 private:
  struct State {
    detail::Cursor<E> cursor;
    Position position;
    std::optional<E> element;
  };

  std::shared_ptr<State> state_;
};

/// The rest of one epoch. Each walk over it gives the same elements.
template <class E>
class Pass {
 public:
  Pass(std::function<detail::Cursor<E>(detail::Request)> open, Position start) : open_(std::move(open)), start_(start) {
    if (start.epoch < 0 || start.batch < 0)
      detail::fail({"dataset: a position cannot be negative: epoch ", start.epoch, ", batch ", start.batch});
  }

  DataIterator<E> begin() const { return {open_({start_.epoch, start_.batch}), start_}; }
  std::default_sentinel_t end() const { return {}; }

 private:
  std::function<detail::Cursor<E>(detail::Request)> open_;
  Position start_;
};

}  // namespace tenon
