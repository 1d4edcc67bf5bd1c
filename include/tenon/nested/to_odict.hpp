/// `to_odict`: any map with string keys, as one that has an order.
#pragma once

#include <cstddef>
#include <utility>

#include <tenon/nested/containers.hpp>
#include <tenon/nested/ordered_dict.hpp>

namespace tenon {

/// An `OrderedDict` or a `Dict` is returned as it is. Any other map is sorted by key, bytewise.
template <class Map>
auto to_odict(const Map& map) {
  using namespace detail;
  if constexpr (is_dict<Map>) {
    return map;
  } else if constexpr (TypedMap<Map>) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      constexpr auto& keys = Members<Map>::keys;
      constexpr auto& order = visiting_order<Map>;
      return dict(
          field<text_of<keys[order[I]].size() + 1>(keys[order[I]])>(Members<Map>::template at<order[I]>(map))...);
    }(std::make_index_sequence<Members<Map>::count>{});
  } else if constexpr (!RuntimeMap<Map>) {
    return checked(make_compile_error<Diagnostic("to_odict", "needs a map with string keys"), Map>());
  } else if constexpr (std::same_as<Map, OrderedDict<typename Map::mapped_type>>) {
    return map;
  } else {
    OrderedDict<typename Map::mapped_type> sorted;
    for (const auto* item : sorted_items(map)) sorted.emplace(item->first, item->second);
    return sorted;
  }
}

}  // namespace tenon
