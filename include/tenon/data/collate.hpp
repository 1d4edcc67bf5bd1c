/// How examples become a batch: arrays and numbers are stacked along `batch`, and anything else is listed.
#pragma once

#include <utility>
#include <vector>

#include <tenon/data/owned.hpp>
#include <tenon/data/pass.hpp>
#include <tenon/nested/zip.hpp>

namespace tenon::detail {

/// Room for `count` values like this one.
template <class T, auto... D>
auto room_for(const Shaped<T, ShapeOf<D...>>& example, Index count) {
  Extents extents{count};
  for (const Index size : example.extents()) extents.push_back(size);
  return Array<T, batch, D...>(Unset{}, extents);
}

template <Element T>
auto room_for(T, Index count) {
  return Array<T, batch>(Unset{}, Extents{count});
}

template <class Stacked, class X>
void put_row(Stacked& stacked, Index row, const X& value, const Path& path) {
  if constexpr (Element<X>) {
    stacked.data()[row] = value;
  } else {
    const Extents needed = stacked.extents().without(0);
    if (value.extents() != needed) {
      fail({"batch: shapes differ at ", path.text(), ": one example is ", needed, " and another ", value.extents(),
            "; pad them first"});
    }
    write_elements(value, stacked.data() + row * value.size());
  }
}

/// The batch of the examples in `share`, which may be empty. `examples` is not.
template <class E>
auto collate(std::vector<E> examples, Range share) {
  if constexpr (all_typed_leaves<E>([]<class X>() { return Element<X> || Contiguous<X>; })) {
    const E& first = examples.front();
    auto stacked = map_structure([&](const auto& leaf) { return room_for(leaf, share.size()); }, first);
    for (Index row = 0; row < share.size(); ++row) {
      const E& example = examples[share.begin + row];
      zip<"batch">(stacked, example, [&](auto& all, const auto& value, const Path& path) {
        put_row(all, row, value, path);
        return Ok{};
      });
    }
    return stacked;
  } else {
    examples.erase(examples.begin() + share.end, examples.end());
    examples.erase(examples.begin(), examples.begin() + share.begin);
    return examples;
  }
}

}  // namespace tenon::detail
