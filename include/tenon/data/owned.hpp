/// Makes an element own its memory.
#pragma once

#include <concepts>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <tenon/data/borrowing.hpp>

namespace tenon::detail {

/// `all_leaves`, where a list or a map with run-time keys counts as a leaf, and a leaf need not be copyable.
template <class S, class Test>
constexpr bool all_typed_leaves(Test) {
  if constexpr (TypedContainer<S>) {
    return []<std::size_t... I>(std::index_sequence<I...>) {
      return (all_typed_leaves<std::remove_cvref_t<decltype(Members<S>::template at<I>(std::declval<S&>()))>>(Test{}) &&
              ...);
    }(std::make_index_sequence<Members<S>::count>{});
  } else {
    return Test{}.template operator()<S>();
  }
}

/// Views and expressions become values, since an element may wait in a buffer while its source moves on.
/// A pointer, or a struct with a borrowing field, has no owning counterpart and is returned unchanged.
template <class X>
auto make_owned(X value) {
  if constexpr (!is_borrowing<X>()) {
    return value;
  } else if constexpr (Concrete<X>) {
    return ArrayFor<X>(value);
  } else if constexpr (std::ranges::view<X> && requires { typename X::traits_type; }) {
    return std::basic_string<typename X::value_type>(value);
  } else if constexpr (std::ranges::view<X>) {
    using Item = std::ranges::range_value_t<X>;
    std::vector<decltype(make_owned(std::declval<Item>()))> items;
    for (auto&& item : value) items.push_back(make_owned<Item>(std::forward<decltype(item)>(item)));
    return items;
  } else if constexpr (requires { requires std::same_as<X, std::optional<typename X::value_type>>; }) {
    return std::move(value).transform([](auto item) { return make_owned(std::move(item)); });
  } else if constexpr (!Leaf<X>) {
    return map_structure([](const auto& leaf) { return make_owned(leaf); }, value);
  } else {
    return value;
  }
}

}  // namespace tenon::detail
