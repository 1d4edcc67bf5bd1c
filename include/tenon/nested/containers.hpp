/// What counts as a container in a nested structure. Anything else is a leaf.
///
/// A typed container has a `Members` specialisation: a `count`, `at<I>`, `rebuild` from new values, and for a map
/// its `keys`. Containers with run-time lengths or keys are recognised by their interface.
#pragma once

#include <array>
#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/concept/struct.hpp>
#include <boost/hana/fwd/accessors.hpp>
#include <boost/hana/fwd/at_key.hpp>
#include <boost/hana/fwd/first.hpp>
#include <boost/hana/fwd/map.hpp>
#include <boost/hana/fwd/pair.hpp>
#include <boost/hana/fwd/second.hpp>
#include <boost/hana/fwd/tuple.hpp>
#include <boost/hana/unpack.hpp>
#include <concepts>
#include <cstddef>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <tenon/array/operand.hpp>
#include <tenon/nested/dict.hpp>

namespace tenon::detail {

namespace hana = boost::hana;

template <class S>
struct Members;

template <class S, std::size_t Count>
struct StdMembers {
  static constexpr std::size_t count = Count;

  template <std::size_t I>
  static auto& at(auto& container) {
    return std::get<I>(container);
  }
};

template <class... Item>
struct Members<std::tuple<Item...>> : StdMembers<std::tuple<Item...>, sizeof...(Item)> {
  template <class... Value>
  static auto rebuild(Value... values) {
    return std::tuple<Value...>(std::move(values)...);
  }
};

template <class First, class Second>
struct Members<std::pair<First, Second>> : StdMembers<std::pair<First, Second>, 2> {
  static auto rebuild(auto first, auto second) { return std::pair(std::move(first), std::move(second)); }
};

template <class Item, std::size_t N>
struct Members<std::array<Item, N>> : StdMembers<std::array<Item, N>, N> {
  static auto rebuild() { return std::array<Item, 0>{}; }

  template <class Value, class... More>
  static auto rebuild(Value first, More... more) {
    return std::array<Value, N>{std::move(first), std::move(more)...};
  }
};

template <class... Item>
struct Members<hana::tuple<Item...>> {
  static constexpr std::size_t count = sizeof...(Item);

  template <std::size_t I>
  static auto& at(auto& container) {
    return hana::at_c<I>(container);
  }

  template <class... Value>
  static auto rebuild(Value... values) {
    return hana::tuple<Value...>(std::move(values)...);
  }
};

template <class... Fields>
struct Members<Dict<Fields...>> {
  static constexpr std::size_t count = sizeof...(Fields);
  static constexpr auto keys = Dict<Fields...>::keys;

  template <std::size_t I>
  static auto& at(auto& container) {
    return hana::at_c<I>(container.values);
  }

  template <class... Value>
  static auto rebuild(Value... values) {
    return dict(Field<Fields::key, Value>{std::move(values)}...);
  }
};

/// The keys of a Hana map or struct, which are `hana::string`s.
template <class... Key>
struct HanaKeys {
  static constexpr std::size_t count = sizeof...(Key);
  static constexpr std::array<std::string_view, count> keys{Key::c_str()...};

  template <std::size_t I>
  static auto& at(auto& container) {
    return hana::at_key(container, std::tuple_element_t<I, std::tuple<Key...>>{});
  }

  template <class... Value>
  static auto as_map(Value... values) {
    return hana::make_map(hana::make_pair(Key{}, std::move(values))...);
  }

  template <class... Value>
  static auto as_dict(Value... values) {
    return dict(field<Text<std::string_view(Key::c_str()).size() + 1>(Key::c_str())>(std::move(values))...);
  }
};

struct KeysOfPairs {
  template <class... Pair>
  HanaKeys<std::remove_cvref_t<decltype(hana::first(std::declval<Pair>()))>...> operator()(const Pair&...) const {
    return {};
  }
};

template <class S>
  requires std::same_as<hana::tag_of_t<S>, hana::map_tag>
struct Members<S> : decltype(hana::unpack(std::declval<S>(), KeysOfPairs{})){
                        static auto rebuild(auto... values){return Members::as_map(std::move(values)...);
}  // namespace tenon::detail
}
;

template <class S>
using KeysOfStruct = decltype(hana::unpack(hana::accessors<S>(), KeysOfPairs{}));

/// An adapted struct is rebuilt as itself if its members keep their types, and as a `Dict` if they do not.
template <class S>
  requires(hana::Struct<S>::value)
struct Members<S> : KeysOfStruct<S> {
  template <class... Value>
  static auto rebuild(Value... values) {
    if constexpr (has_types<Value...>(std::index_sequence_for<Value...>{})) {
      return S{std::move(values)...};
    } else {
      return Members::as_dict(std::move(values)...);
    }
  }

  template <class... Value, std::size_t... I>
  static constexpr bool has_types(std::index_sequence<I...>) {
    return (std::same_as<decltype(Members::template at<I>(std::declval<S&>())), Value&> && ...);
  }
};

template <class S>
concept TypedContainer = !Operand<S> && requires { Members<S>::count; };

template <class S>
concept TypedMap = TypedContainer<S> && requires { Members<S>::keys; };

template <class S>
concept TypedTuple = TypedContainer<S> && !TypedMap<S>;

template <class S>
concept AnyMap = requires { typename S::mapped_type; };

template <class S>
concept RuntimeMap = AnyMap<S> && std::same_as<typename S::key_type, std::string>;

template <class S>
concept List =
    !std::is_convertible_v<S, std::string_view> && requires(S list, S::value_type item) { list.push_back(item); };

template <class S>
concept Leaf = !TypedContainer<S> && !RuntimeMap<S> && !List<S>;

/// `S` with `Value` for its elements.
template <class S, class Value>
struct Rebound;

template <template <class...> class Container, class Item, class... Rest, class Value>
  requires List<Container<Item, Rest...>>
struct Rebound<Container<Item, Rest...>, Value> {
  using Type = Container<Value>;
};

template <template <class...> class Container, class Item, class... Rest, class Value>
  requires RuntimeMap<Container<std::string, Item, Rest...>>
struct Rebound<Container<std::string, Item, Rest...>, Value> {
  using Type = Container<std::string, Value>;
};

template <template <class> class Container, class Item, class Value>
  requires RuntimeMap<Container<Item>>
struct Rebound<Container<Item>, Value> {
  using Type = Container<Value>;
};

/// The positions of a typed container's members in visiting order: by key for a map.
template <TypedContainer S>
inline constexpr auto visiting_order = [] {
  std::array<std::size_t, Members<S>::count> order{};
  for (std::size_t i = 0; i < order.size(); ++i) order[i] = i;
  if constexpr (TypedMap<S>) {
    std::sort(order.begin(), order.end(), [](auto a, auto b) { return Members<S>::keys[a] < Members<S>::keys[b]; });
  }
  return order;
}();

template <RuntimeMap S>
auto sorted_items(const S& map) {
  std::vector<const typename S::value_type*> items;
  for (const auto& item : map) items.push_back(&item);
  std::sort(items.begin(), items.end(), [](auto* a, auto* b) { return a->first < b->first; });
  return items;
}

}  // namespace tenon::detail
