/// A map whose keys the compiler knows: `dict(field<"a">(x), field<"b">(y))`, read by `get<"a">(d)`.
#pragma once

#include <algorithm>
#include <array>
#include <boost/hana/basic_tuple.hpp>
#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#include <tenon/core/diagnostics.hpp>
#include <tenon/core/text.hpp>

namespace tenon {

template <auto Key, class Value>
struct Field {
  static constexpr auto key = Key;
  using value_type = Value;
  Value value;
};

template <Text Key, class Value>
auto field(Value value) {
  return Field<Key, Value>{std::move(value)};
}

template <class... Fields>
struct Dict {
  static constexpr std::array<std::string_view, sizeof...(Fields)> keys{Fields::key.view()...};

  boost::hana::basic_tuple<typename Fields::value_type...> values;
};

namespace detail {

template <std::size_t N>
constexpr std::size_t position_of(const std::array<std::string_view, N>& keys, std::string_view key) {
  return static_cast<std::size_t>(std::find(keys.begin(), keys.end(), key) - keys.begin());
}

template <std::size_t N>
constexpr std::size_t first_repeat(const std::array<std::string_view, N>& keys) {
  std::size_t i = 0;
  while (i < N && position_of(keys, keys[i]) == i) ++i;
  return i;
}

template <std::size_t N>
constexpr Phrase<256> describe(const std::array<std::string_view, N>& keys) {
  Phrase<256> text;
  text << "{";
  for (std::size_t i = 0; i < N; ++i) text << (i > 0 ? ", " : "") << keys[i];
  return text << "}";
}

template <class X>
inline constexpr bool is_dict = false;
template <class... Fields>
inline constexpr bool is_dict<Dict<Fields...>> = true;

}  // namespace detail

template <auto... Key, class... Value>
auto dict(Field<Key, Value>... fields) {
  using Result = Dict<Field<Key, Value>...>;
  constexpr std::size_t repeat = detail::first_repeat(Result::keys);
  if constexpr (repeat < sizeof...(Key)) {
    constexpr auto error =
        detail::make_compile_error<detail::Diagnostic("dict", "a key is repeated", Result::keys[repeat])>();
    return detail::checked(error);
  } else {
    return Result{boost::hana::basic_tuple<Value...>(std::move(fields.value)...)};
  }
}

template <Text Key, class D>
  requires detail::is_dict<std::remove_cvref_t<D>> || Poisoned<D>
decltype(auto) get(D&& fields) {
  if constexpr (Poisoned<D>) {
    return Poison{};
  } else {
    constexpr auto& keys = std::remove_cvref_t<D>::keys;
    constexpr std::size_t position = detail::position_of(keys, Key.view());
    if constexpr (position == keys.size()) {
      constexpr auto error = detail::make_compile_error<detail::Diagnostic(
          "get", "no such key", "got", Key.view(), "expected one of", detail::describe(keys).view())>();
      return detail::checked(error);
    } else if constexpr (std::is_reference_v<D>) {
      return boost::hana::at_c<position>(fields.values);
    } else {
      auto value = std::move(boost::hana::at_c<position>(fields.values));
      return value;
    }
  }
}

}  // namespace tenon
