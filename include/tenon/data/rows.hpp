/// `dataset(arrays...)`: the rows of arrays in memory, which can be shuffled whole and gathered straight into batches.
#pragma once

#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include <tenon/core/shared_object.hpp>
#include <tenon/data/dataset.hpp>
#include <tenon/data/take_rows.hpp>

namespace tenon {
namespace detail {

/// An array, or a tuple or a map of them. A list of arrays is a range of examples instead.
template <class S>
concept Columns = Concrete<S> || RuntimeMap<S> || (TypedContainer<S> && !std::ranges::range<S>);

template <class X>
concept Column = Contiguous<X> && (X::rank > 0);

/// The order of the rows in one epoch.
class RowOrder {
 public:
  RowOrder(Index count, std::optional<std::uint64_t> seed, Index epoch) : shuffled_(seed ? count : 0) {
    std::iota(shuffled_.begin(), shuffled_.end(), 0);
    Random random(Random::derive(seed.value_or(0), epoch));
    for (Index i = 1; i < std::ssize(shuffled_); ++i) std::swap(shuffled_[i], shuffled_[draw_below(random, i + 1)]);
  }

  Index operator[](Index place) const { return shuffled_.empty() ? place : shuffled_[place]; }

 private:
  std::vector<Index> shuffled_;
};

struct CopyRow {
  Index row;

  template <class X>
  RowOf<X> operator()(const X& all) const {
    RowOf<X> copy(Unset{}, all.extents().without(0));
    copy_bytes(copy.data(), all.data() + row * copy.size(), copy.size() * Index{sizeof(dtype_of<X>)});
    return copy;
  }
};

template <class S>
using RowsOf = decltype(map_structure(CopyRow{}, std::declval<const S&>()));

template <class S>
auto gather_batch(const S& arrays, const RowOrder& order, Index first, Index count) {
  const auto row_at = [&](Index i) { return order[first + i]; };
  return map_structure([&](const auto& all) { return take_rows(all, count, row_at); }, arrays);
}

/// An expression's value. A view stays one.
template <class S>
auto as_column(S column) {
  if constexpr (Concrete<S> && !Contiguous<S>) {
    return ArrayFor<S>(column);
  } else {
    return column;
  }
}

}  // namespace detail

template <class S>
class Rows : public Dataset<detail::RowsOf<S>> {
  using Row = detail::RowsOf<S>;
  using Batch = decltype(detail::gather_batch(std::declval<const S&>(), std::declval<detail::RowOrder>(), 0, 0));

 public:
  explicit Rows(const std::shared_ptr<const S>& arrays) : Rows(arrays, {}, {detail::count_rows(*arrays)}) {}

  using Dataset<Row>::shuffle;

  /// Any order is as likely as any other.
  Rows shuffle(std::uint64_t seed) const {
    detail::DataFacts facts = this->facts();
    const std::uint64_t own_seed = facts.add_random_step(seed);
    return Rows(arrays_, own_seed, facts);
  }

  Dataset<Batch> batch(Index size, BatchOptions options = {}) const {
    const detail::Batching batching(size, options);
    const auto open = [arrays = arrays_, seed = seed_, count = this->size(), batching](detail::Request request) {
      return [arrays, count, batching, shard = request.shard, order = detail::RowOrder(count, seed, request.epoch),
              next = batching.start_of(request.skip)]() mutable -> std::optional<Batch> {
        const Index examples = std::min(batching.size(), count - next);
        if (!batching.keeps(examples)) return std::nullopt;
        const detail::Range share = shard.of(examples);
        return detail::gather_batch(*arrays, order, std::exchange(next, next + examples) + share.begin, share.size());
      };
    };
    return {open, this->batched_facts(batching)};
  }

 private:
  Rows(const std::shared_ptr<const S>& arrays, std::optional<std::uint64_t> seed, const detail::DataFacts& facts)
      : Dataset<Row>(one_by_one(arrays, seed, *facts.size), facts), arrays_(arrays), seed_(seed) {}

  static Dataset<Row>::Open one_by_one(const std::shared_ptr<const S>& arrays, std::optional<std::uint64_t> seed,
                                       Index count) {
    return [=](detail::Request request) {
      if (request.shard.ranks > 1) detail::refuse_to_shard();
      return [arrays, count, order = detail::RowOrder(count, seed, request.epoch),
              next = request.skip]() mutable -> std::optional<Row> {
        if (next >= count) return std::nullopt;
        return map_structure(detail::CopyRow{order[next++]}, *arrays);
      };
    };
  }

  std::shared_ptr<const S> arrays_;
  std::optional<std::uint64_t> seed_;
};

/// An element is a row of each array, in the same structure: a tuple, if there are several arguments.
/// The data set keeps its arguments, so `std::move` saves a copy, and a `View` borrows.
template <detail::Columns First, detail::Columns... Rest>
auto dataset(First first, Rest... rest) {
  if constexpr (sizeof...(Rest) > 0) {
    return dataset(std::make_tuple(detail::as_column(std::move(first)), detail::as_column(std::move(rest))...));
  } else {
    using S = decltype(detail::as_column(std::move(first)));
    if constexpr (detail::all_leaves<S>([]<class X>() { return detail::Column<X>; })) {
      return Rows<S>(detail::make_shared_object<const S>(detail::as_column(std::move(first))));
    } else {
      constexpr auto error =
          detail::make_compile_error<detail::Diagnostic("dataset", "takes arrays with a row for each example"), S>();
      return detail::checked(error);
    }
  }
}

}  // namespace tenon
