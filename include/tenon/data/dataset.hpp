/// `Dataset<E>`: a recipe for a sequence of elements, which is a function of the epoch alone.
///
/// Each step returns a new data set and leaves its own as it was. Copies are cheap.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <ranges>
#include <utility>

#include <tenon/core/shared_object.hpp>
#include <tenon/data/map_function.hpp>
#include <tenon/data/prefetch.hpp>
#include <tenon/data/stages.hpp>

namespace tenon {
namespace detail {

/// What is known of a data set without reading it.
struct DataFacts {
  std::optional<Index> size{};
  bool is_single_pass = false;
  int random_steps = 0;  ///< so that two steps with one seed draw different numbers

  /// The epoch of the next plain loop. Data sets made from one shuffle share it, even if they are made anew each time.
  std::shared_ptr<std::atomic<Index>> next_epoch = detail::make_shared_object<std::atomic<Index>>(0);

  /// Adds a random step, and returns its own seed.
  std::uint64_t add_random_step(std::uint64_t seed) {
    if (random_steps == 0) next_epoch = detail::make_shared_object<std::atomic<Index>>(0);
    return Random::derive(seed, static_cast<std::uint64_t>(random_steps++));
  }
};

}  // namespace detail

template <class E>
class Dataset {
 public:
  using Open = std::function<detail::Cursor<E>(detail::Request)>;

  /// See `dataset`.
  Dataset(Open open, detail::DataFacts facts) : open_(std::move(open)), facts_(std::move(facts)) {}

  /// Each loop over the data set is its next epoch.
  DataIterator<E> begin() const { return epoch((*facts_.next_epoch)++).begin(); }
  std::default_sentinel_t end() const { return {}; }

  /// The epoch of the next such loop. Copies share it.
  Index next_epoch() const { return *facts_.next_epoch; }
  void set_next_epoch(Index number) const { *facts_.next_epoch = number; }

  Pass<E> epoch(Index number) const { return from({number, 0}); }

  /// The rest of that position's epoch, exactly as a loop from its start would have gone on.
  Pass<E> from(Position position) const { return {open_, position}; }

  /// False for a source that must be read to be counted.
  bool has_size() const { return facts_.size.has_value(); }

  /// Whether the source is a coroutine or a view of an input stream, for which a second pass throws.
  bool is_single_pass() const { return facts_.is_single_pass; }

  /// The elements of an epoch: after `batch`, the batches.
  Index size() const {
    if (!has_size()) detail::fail({"size: a stream has no size until it is read; count it with std::ranges::distance"});
    return *facts_.size;
  }

  /// Draws each element at random from the next `buffer` that are left.
  Dataset shuffle(std::uint64_t seed, Index buffer) const {
    detail::require_range(buffer >= 1, "shuffle", "buffer", "at least 1", buffer);
    detail::DataFacts facts = facts_;
    const auto open = [source = open_, seed = facts.add_random_step(seed), buffer](detail::Request request) {
      const Index skip = std::exchange(request.skip, 0);
      const Random random(Random::derive(seed, request.epoch));
      return detail::skipping<E>(skip, detail::ShuffleBuffer<E>{source(request), buffer, random});
    };
    return {open, facts};
  }

  /// Arrays and numbers, alone or in tuples and dicts, are stacked along `batch`. Others make a `std::vector`.
  Dataset<detail::BatchOf<E>> batch(Index size, BatchOptions options = {}) const {
    const detail::Batching batching(size, options);
    const auto open = [source = open_, batching](detail::Request request) {
      return detail::Batcher<E>{source({request.epoch, batching.start_of(request.skip)}), batching, request.shard};
    };
    return {open, batched_facts(batching)};
  }

  /// `function` takes an element, or a tuple's members. All passes share it, and call it as const.
  template <class Function>
  auto map(Function function) const {
    detail::checked(detail::check_map_function<"map", Function, E>());
    const auto shared = detail::make_shared_object<detail::StoredFunction<Function, E>>(std::move(function));
    const auto mapper = [shared](E element, Random&) { return detail::call_on(*shared, std::move(element)); };
    return mapped(mapper, 0, facts_);
  }

  /// `map`, with a `Random&` as a last argument. Its stream differs for each element, epoch and rank.
  template <class Function>
  auto map_random(std::uint64_t seed, Function function) const {
    detail::checked(detail::check_map_function<"map_random", Function, E, Random>());
    const auto shared = detail::make_shared_object<detail::StoredFunction<Function, E, Random>>(std::move(function));
    const auto mapper = [shared](E element, Random& random) {
      return detail::call_on(*shared, std::move(element), random);
    };
    detail::DataFacts facts = facts_;
    const std::uint64_t own_seed = facts.add_random_step(seed);
    return mapped(mapper, own_seed, facts);
  }

  /// The steps so far run on a thread, up to `depth` elements ahead.
  Dataset prefetch(Index depth = 2) const {
    detail::require_range(depth >= 1, "prefetch", "depth", "at least 1", depth);
    const auto open = [source = open_, depth](detail::Request request) {
      return detail::Prefetcher<E>::make_cursor(source(request), depth);
    };
    return {open, facts_};
  }

  /// This rank's share of each batch, which is empty if the batch has too few examples to go round.
  Dataset shard(int rank, int ranks) const {
    if (rank < 0 || rank >= ranks) detail::fail({"shard: there is no rank ", rank, " among ", ranks});
    const auto open = [source = open_, rank, ranks](detail::Request request) {
      if (request.shard.ranks > 1 && ranks > 1) detail::fail({"shard: the data set is sharded twice"});
      if (ranks > 1) request.shard = {rank, ranks};
      return source(request);
    };
    return {open, facts_};
  }

 protected:
  const detail::DataFacts& facts() const { return facts_; }

  detail::DataFacts batched_facts(const detail::Batching& batching) const {
    detail::DataFacts facts = facts_;
    if (facts.size) facts.size = batching.batches_in(*facts.size);
    return facts;
  }

 private:
  template <class Mapper>
  auto mapped(const Mapper& mapper, std::uint64_t seed, const detail::DataFacts& facts) const {
    using Result = std::invoke_result_t<Mapper&, E, Random&>;
    const auto open = [source = open_, mapper, seed](detail::Request request) {
      const std::uint64_t stream = Random::derive(Random::derive(seed, request.epoch), request.shard.rank);
      return [next = source(request), mapper, stream, index = request.skip]() mutable -> std::optional<Result> {
        std::optional<E> element = next();
        if (!element) return std::nullopt;
        Random random(Random::derive(stream, index++));
        return mapper(std::move(*element), random);
      };
    };
    return Dataset<Result>(open, facts);
  }

  Open open_;
  detail::DataFacts facts_;
};

}  // namespace tenon

/// `size` throws for a stream, so the standard's algorithms must not ask.
template <class E>
inline constexpr bool std::ranges::disable_sized_range<tenon::Dataset<E>> = true;
