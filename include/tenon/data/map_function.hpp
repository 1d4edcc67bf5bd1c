/// How a data set calls the function of a `map`, and which functions it rejects.
#pragma once

#include <tuple>
#include <type_traits>
#include <utility>

#include <tenon/data/owned.hpp>

namespace tenon::detail {

template <class Function, class E, class... More, std::size_t... I>
constexpr bool accepts_members(std::index_sequence<I...>) {
  return std::is_invocable_v<Function&, std::remove_reference_t<std::tuple_element_t<I, E>>..., More&...>;
}

template <class Function, class E, class... More>
concept CallableOn = std::is_invocable_v<Function&, E, More&...> || std::is_invocable_v<Function&, E&, More&...> ||
                     accepts_members<Function, E, More...>(std::make_index_sequence<std::tuple_size<E>::value>{});

/// Calls `function(element, more...)`, or with a tuple's members spread out if that is what it takes.
template <class Function, class E, class... More>
auto call_on(Function& function, E element, More&... more) {
  if constexpr (std::is_invocable_v<Function&, E, More&...>) {
    return make_owned(function(std::move(element), more...));
  } else if constexpr (std::is_invocable_v<Function&, E&, More&...>) {
    return make_owned(function(element, more...));
  } else {
    return std::apply([&](auto&... members) { return make_owned(function(std::move(members)..., more...)); }, element);
  }
}

/// `const Function`, unless `check_map_function` rejects it, which must then be the only error.
template <class Function, class E, class... More>
using StoredFunction = std::conditional_t<CallableOn<const Function, E, More...>, const Function, Function>;

/// A function's own state cannot be restored at a position, so neither an epoch nor a resume would be reproducible.
template <Text Name, class Function, class E, class... More>
constexpr auto check_map_function() {
  using Result = decltype(call_on(std::declval<Function&>(), std::declval<E>(), std::declval<More&>()...));
  if constexpr (!CallableOn<const Function, E, More...>) {
    return make_compile_error<Diagnostic(Name.view(),
                                         "the function must be callable as const, not mutable; for random values, use "
                                         "the Random& that map_random passes")>();
  } else if constexpr (is_borrowing<Result>()) {
    return make_compile_error<Diagnostic(Name.view(),
                                         "the result holds a pointer, reference or view that would dangle; return "
                                         "values that own their memory, such as std::string")>();
  } else {
    return Ok{};
  }
}

}  // namespace tenon::detail
