/// Adds up the gradients of table lookups by row, in time and memory that do not depend on the table's length.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

#include <tenon/core/bytes.hpp>
#include <tenon/kernels/indexed.hpp>

namespace tenon::detail {

/// Rows of a large table miss every cache, so they are asked for this many early.
inline constexpr Index table_rows_ahead = 8;

template <class T>
[[gnu::noinline]] void prefetch_row(const T* row, Index width) {
  for (Index i = 0; i < width; i += cache_line / Index{sizeof(T)}) __builtin_prefetch(row + i);
  asm volatile("");  // or g++ takes the function for one without effect, and drops the call
}

/// A hash table that is at most half full.
constexpr Index distinct_rows_scratch(Index entries) {
  return static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(2 * entries + 2)) * sizeof(Index));
}

/// Writes `[2, entries]`: the distinct indices of all the `lookups` as they first occur, padded with -1, and then
/// each entry's place in that list.
template <class Row>
void list_distinct_rows(std::span<const Buffer> lookups, Index length, const Call& call) {
  const Index entries = call.result.shape[1];
  const auto buckets = static_cast<std::uint64_t>(distinct_rows_scratch(entries)) / sizeof(Index);
  const int shift = 64 - std::countr_zero(buckets);
  auto* places = reinterpret_cast<Index*>(call.scratch);
  Row* rows = call.out<Row>();
  Row* next_place = rows + entries;
  std::fill_n(places, buckets, -1);
  std::fill_n(rows, entries, -1);
  Index found = 0;
  for (const Buffer& indices : lookups) {
    for (Index i = 0, count = indices.shape.size(); i < count; ++i) {
      const Index row = index_below(length, indices, i, "embedding");
      std::uint64_t bucket = static_cast<std::uint64_t>(row) * 0x9e3779b97f4a7c15 >> shift;  // Fibonacci hashing
      while (places[bucket] >= 0 && rows[places[bucket]] != row) bucket = (bucket + 1) & (buckets - 1);
      if (places[bucket] < 0) {
        rows[found] = row;
        places[bucket] = found++;
      }
      *next_place++ = places[bucket];
    }
  }
}

/// How many rows `list_distinct_rows` found.
inline Index count_distinct_rows(const Buffer& listed) {
  const auto* rows = listed.as<std::int64_t>();
  return std::partition_point(rows, rows + listed.shape[1], [](std::int64_t row) { return row >= 0; }) - rows;
}

/// Writes a total for each listed row, and zeros for the padding. Each total is added in order, by one thread.
template <class T>
void sum_by_distinct_row(const Buffer& listed, std::span<const Buffer> gradients, const Call& call) {
  const Index entries = call.result.shape[0];
  const Index width = call.result.shape[1];
  const Index distinct = count_distinct_rows(listed);
  T* totals = call.out<T>();
  if (width == 0) return;
  const RepeatedRows<T, std::int64_t> repeated(listed.as<std::int64_t>() + entries, entries, distinct,
                                               reinterpret_cast<Index*>(call.scratch));
  const auto get_row = [&](Index entry) {
    const Buffer* gradient = gradients.data();
    Index offset = entry * width;
    for (; gradient != &gradients.back() && offset >= gradient->shape.size(); ++gradient)
      offset -= gradient->shape.size();
    return gradient->as<T>() + offset;
  };
  call.threads.each_part([&](int part) {
    const Range padding = call.threads.share(part, entries - distinct);
    const Range own = call.threads.share(part, distinct);
    std::fill_n(totals + (distinct + padding.begin) * width, padding.size() * width, T{});
    std::fill_n(totals + own.begin * width, own.size() * width, T{});
    repeated.add(get_row, width, own, totals);
  });
}

}  // namespace tenon::detail
