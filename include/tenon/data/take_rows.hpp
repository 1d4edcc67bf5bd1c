/// Takes some rows of arrays: those of a batch, or a rank's share of them.
#pragma once

#include <iterator>
#include <string_view>
#include <type_traits>

#include <tenon/data/owned.hpp>
#include <tenon/data/pass.hpp>

namespace tenon::detail {

/// Array types over the axes after the first.
template <class T, class S>
struct FirstAxis;

template <class T, auto First, auto... Rest>
struct FirstAxis<T, ShapeOf<First, Rest...>> {
  using Row = Array<T, Rest...>;
  using Batch = Array<T, batch, Rest...>;
};

template <class X>
using RowOf = FirstAxis<dtype_of<X>, shape_of<X>>::Row;

/// Rows `row_at(0)` to `row_at(count - 1)` of an array.
template <Contiguous X>
auto take_rows(const X& all, Index count, const auto& row_at) {
  Extents extents = all.extents();
  extents[0] = count;
  typename FirstAxis<dtype_of<X>, shape_of<X>>::Batch rows(Unset{}, extents);
  const Index size = extents.product(1, extents.rank);
  auto* to = rows.data();
  for (Index i = 0; i < count; ++i) copy_bytes(to + i * size, all.data() + row_at(i) * size, size * sizeof *to);
  return rows;
}

/// The size of the first axis, which all the arrays must share.
template <class S>
Index count_rows(const S& arrays) {
  Index count = -1;
  for_each_leaf(arrays, [&](const auto& array) {
    if (count >= 0 && array.extent(0) != count)
      fail({"dataset: the arrays must have equally many rows, but one has ", count, " and one is ", array.extents()});
    count = array.extent(0);
  });
  if (count < 0) fail({"dataset: needs at least one array"});
  return count;
}

template <class X>
concept BatchArray = Concrete<X> && (X::rank > 0) && (shape_of<X>::dims[0] == Dim(batch));

template <class X>
concept StringList = List<X> && std::is_convertible_v<typename X::value_type, std::string_view>;

[[noreturn]] inline void refuse_to_shard() {
  fail({"shard: it splits batches among the ranks, so call batch(size) first"});
}

/// One rank's part of an element that its source made as a batch.
template <class E>
E share_of(E whole, Shard shard) {
  if (shard.ranks == 1) return whole;
  if constexpr (all_typed_leaves<E>([]<class X>() { return BatchArray<X>; })) {
    const Range share = shard.of(count_rows(whole));
    const auto row_at = [&](Index i) { return share.begin + i; };
    return map_structure([&](const auto& array) { return take_rows(array, share.size(), row_at); }, whole);
  } else if constexpr (StringList<E>) {
    const Range share = shard.of(std::ssize(whole));
    E part;
    for (Index i = share.begin; i < share.end; ++i) part.push_back(*std::next(whole.begin(), i));
    return part;
  } else {
    refuse_to_shard();
  }
}

}  // namespace tenon::detail
