/// The steps of a data set that hold elements back: a shuffle buffer, and batching.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <tenon/core/random.hpp>
#include <tenon/data/collate.hpp>

namespace tenon {

struct BatchOptions {
  /// Leaves out a short last batch, for a model whose batch size is static.
  bool drop_last = false;
};

namespace detail {

/// From 0 to `count - 1`. The standard's distributions differ between libraries.
inline Index draw_below(Random& random, Index count) {
  return static_cast<Index>(random.bits() % static_cast<std::uint64_t>(count));
}

/// Reads until `held` has `count` elements. A source that ends is closed.
template <class E>
void top_up(std::vector<E>& held, Index count, Cursor<E>& source) {
  while (source && std::ssize(held) < count) {
    if (std::optional<E> next = source()) {
      held.push_back(std::move(*next));
    } else {
      source = nullptr;
    }
  }
}

template <class E>
struct ShuffleBuffer {
  Cursor<E> source;
  Index capacity;
  Random random;
  std::vector<E> held{};

  std::optional<E> operator()() {
    top_up(held, capacity, source);
    if (held.empty()) return std::nullopt;
    const Index chosen = draw_below(random, std::ssize(held));
    std::optional<E> element(std::move(held[chosen]));
    if (chosen + 1 < std::ssize(held)) held[chosen] = std::move(held.back());
    held.pop_back();
    return element;
  }
};

class Batching {
 public:
  Batching(Index size, BatchOptions options) : size_(size), least_(options.drop_last ? size : 1) {
    require_range(size >= 1, "batch", "size", "at least 1", size);
  }

  Index size() const { return size_; }
  bool keeps(Index examples) const { return examples >= least_; }
  Index batches_in(Index examples) const { return examples / size_ + (keeps(examples % size_) ? 1 : 0); }

  /// How many examples come before a batch.
  Index start_of(Index number) const {
    Index start = 0;
    if (__builtin_mul_overflow(number, size_, &start)) fail({"dataset: no data set has a batch ", number});
    return start;
  }

 private:
  Index size_;
  Index least_;
};

template <class E>
using BatchOf = decltype(collate(std::vector<E>(), Range{}));

template <class E>
struct Batcher {
  Cursor<E> source;
  Batching batching;
  Shard shard;

  std::optional<BatchOf<E>> operator()() {
    std::vector<E> examples;
    top_up(examples, batching.size(), source);
    if (!batching.keeps(std::ssize(examples))) return std::nullopt;
    const Range share = shard.of(std::ssize(examples));
    return collate(std::move(examples), share);
  }
};

}  // namespace detail
}  // namespace tenon
