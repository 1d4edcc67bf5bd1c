/// Flatten, map and pack over nested structures: a leaf, or lists, tuples and string-keyed maps of structures.
///
/// The leaves of a map are visited in the order of their keys, and a rebuilt map keeps its own order.
#pragma once

#include <cstddef>
#include <map>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <tenon/nested/containers.hpp>

namespace tenon {

template <class S, class Visit>
void for_each_leaf(const S& structure, Visit&& visit) {
  using namespace detail;
  if constexpr (TypedContainer<S>) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      (tenon::for_each_leaf(Members<S>::template at<visiting_order<S>[I]>(structure), visit), ...);
    }(std::make_index_sequence<Members<S>::count>{});
  } else if constexpr (RuntimeMap<S>) {
    for (const auto* item : sorted_items(structure)) tenon::for_each_leaf(item->second, visit);
  } else if constexpr (List<S>) {
    for (const typename S::value_type& item : structure) tenon::for_each_leaf(item, visit);
  } else {
    visit(structure);
  }
}

/// The same structure, with `function(leaf)` for each leaf.
template <class Function, class S>
auto map_structure(Function&& function, const S& structure) {
  using namespace detail;
  if constexpr (TypedContainer<S>) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      constexpr auto& order = visiting_order<S>;
      // Braces fix the order of the calls.
      [[maybe_unused]] hana::basic_tuple<decltype(tenon::map_structure(
          function, Members<S>::template at<order[I]>(structure)))...> mapped{
          tenon::map_structure(function, Members<S>::template at<order[I]>(structure))...};
      return Members<S>::rebuild(
          std::move(hana::at_c<std::find(order.begin(), order.end(), I) - order.begin()>(mapped))...);
    }(std::make_index_sequence<Members<S>::count>{});
  } else if constexpr (RuntimeMap<S>) {
    using Value = decltype(tenon::map_structure(function, structure.begin()->second));
    std::map<std::string_view, Value> mapped;
    for (const auto* item : sorted_items(structure))
      mapped.emplace(item->first, tenon::map_structure(function, item->second));
    typename Rebound<S, Value>::Type result;
    for (const auto& item : structure) result.emplace(item.first, std::move(mapped.at(item.first)));
    return result;
  } else if constexpr (List<S>) {
    using Item = S::value_type;
    typename Rebound<S, decltype(tenon::map_structure(function, std::declval<const Item&>()))>::Type result;
    for (const Item& item : structure) result.push_back(tenon::map_structure(function, item));
    return result;
  } else {
    return function(structure);
  }
}

namespace detail {

/// A tuple of the leaves, where each container of run-time size stands for its element type alone.
template <class S>
auto typed_leaves(const S& structure) {
  if constexpr (TypedContainer<S>) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return std::tuple_cat(typed_leaves(Members<S>::template at<visiting_order<S>[I]>(structure))...);
    }(std::make_index_sequence<Members<S>::count>{});
  } else if constexpr (RuntimeMap<S>) {
    return typed_leaves(structure.begin()->second);
  } else if constexpr (List<S>) {
    return typed_leaves<typename S::value_type>(structure.front());
  } else {
    return std::tuple<S>(structure);
  }
}

template <class S>
using LeafTypes = decltype(typed_leaves(std::declval<const S&>()));

template <class Test, class Leaves>
inline constexpr bool all_pass = false;
template <class Test, class... X>
inline constexpr bool all_pass<Test, std::tuple<X...>> = (Test{}.template operator()<X>() && ...);

/// Whether the type of every leaf passes a test such as `[]<class X>() { return Number<X>; }`.
template <class... S, class Test>
constexpr bool all_leaves(Test) {
  return (all_pass<Test, LeafTypes<S>> && ...);
}

/// Whether the compiler knows how many leaves there are.
template <class S>
constexpr bool is_fully_typed() {
  if constexpr (TypedContainer<S>) {
    return []<std::size_t... I>(std::index_sequence<I...>) {
      return (is_fully_typed<std::remove_cvref_t<decltype(Members<S>::template at<I>(std::declval<S&>()))>>() && ...);
    }(std::make_index_sequence<Members<S>::count>{});
  } else {
    return Leaf<S>;
  }
}

template <class Types>
inline constexpr bool is_one_type = false;
template <class First, class... Rest>
inline constexpr bool is_one_type<std::tuple<First, Rest...>> = (std::same_as<First, Rest> && ...);

/// `map_structure`, where `leaves` gives the values for a typed structure from leaf `First` on.
template <std::size_t First, class S, class Leaves>
auto pack_typed(const S& structure, const Leaves& leaves) {
  if constexpr (Leaf<S>) {
    return std::get<First>(leaves);
  } else {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      [[maybe_unused]] constexpr auto leaves_before = [](std::size_t member) {
        constexpr std::size_t counts[]{
            std::tuple_size_v<LeafTypes<std::remove_cvref_t<decltype(Members<S>::template at<I>(structure))>>>..., 0};
        std::size_t total = 0;
        for (std::size_t i = 0; visiting_order<S>[i] != member; ++i) total += counts[visiting_order<S>[i]];
        return total;
      };
      return Members<S>::rebuild(
          pack_typed<First + leaves_before(I)>(Members<S>::template at<I>(structure), leaves)...);
    }(std::make_index_sequence<Members<S>::count>{});
  }
}

}  // namespace detail

/// The leaves, in visiting order: a `std::tuple` if the compiler knows them all, else a `std::vector`.
/// `flatten_structure<Item>` always gives a vector, of the leaves converted to `Item`.
template <class Item = void, class S>
auto flatten_structure(const S& structure) {
  if constexpr (!std::is_void_v<Item>) {
    std::vector<Item> leaves;
    for_each_leaf(structure, [&](const auto& leaf) { leaves.push_back(leaf); });
    return leaves;
  } else if constexpr (detail::is_fully_typed<S>()) {
    return detail::typed_leaves(structure);
  } else if constexpr (detail::is_one_type<detail::LeafTypes<S>>) {
    return flatten_structure<std::tuple_element_t<0, detail::LeafTypes<S>>>(structure);
  } else {
    constexpr auto error =
        detail::make_compile_error<detail::Diagnostic(
                                       "flatten_structure",
                                       "the leaves have several types; name one, as in flatten_structure<Item>"),
                                   S>();
    return detail::checked(error);
  }
}

/// The inverse of `flatten_structure`: `structure`, holding these leaves instead of its own.
template <class S, class Leaves>
  requires detail::List<Leaves> || detail::TypedTuple<Leaves>
auto pack_structure(const S& structure, const Leaves& leaves) {
  if constexpr (detail::List<Leaves>) {
    std::size_t count = 0;
    for_each_leaf(structure, [&](const auto&) { ++count; });
    if (count != leaves.size())
      detail::fail({"pack_structure: the structure has ", count, " leaves, but ", leaves.size(), " are given"});
    auto next = leaves.begin();
    return map_structure([&](const auto&) -> Leaves::value_type { return *next++; }, structure);
  } else if constexpr (!detail::is_fully_typed<S>() ||
                       std::tuple_size_v<detail::LeafTypes<S>> != detail::Members<Leaves>::count) {
    constexpr auto error = detail::make_compile_error<
        detail::Diagnostic("pack_structure", "a tuple needs a typed structure with as many leaves"), S>();
    return detail::checked(error);
  } else {
    return detail::pack_typed<0>(structure, leaves);
  }
}

}  // namespace tenon
