/// Element types, as concepts for the compiler and as values for the graph.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include <tenon/core/text.hpp>

namespace tenon {

template <class T>
concept Floating = std::same_as<T, float> || std::same_as<T, double>;

template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool>;

/// What an array or a tensor may hold.
template <class T>
concept Element = Floating<T> || std::integral<T>;

/// A plain number, which takes the dtype of the tensor it meets.
template <class T>
concept Number = std::is_arithmetic_v<T>;

struct Dtype {
  enum class Kind : std::uint8_t { floating, signed_integer, unsigned_integer, boolean, string };

  Kind kind = Kind::floating;
  std::uint8_t bytes = 4;

  constexpr bool is_floating() const { return kind == Kind::floating; }

  constexpr std::string_view name() const {
    if (kind == Kind::boolean) return "bool";
    if (kind == Kind::string) return "string";
    if (kind == Kind::floating) return bytes == 4 ? "float" : "double";
    const std::string_view whole = bytes == 1 ? "uint8" : bytes == 2 ? "uint16" : bytes == 4 ? "uint32" : "uint64";
    return whole.substr(kind == Kind::signed_integer ? 1 : 0);
  }

  friend constexpr bool operator==(Dtype, Dtype) = default;
};

/// What a signature or a sparse tensor may hold.
template <class T>
concept ElementOrString = Element<T> || std::same_as<T, std::string>;

template <ElementOrString T>
inline constexpr Dtype dtype{Floating<T>             ? Dtype::Kind::floating
                             : std::same_as<T, bool> ? Dtype::Kind::boolean
                             : std::is_signed_v<T>   ? Dtype::Kind::signed_integer
                                                     : Dtype::Kind::unsigned_integer,
                             sizeof(T)};

template <>
inline constexpr Dtype dtype<std::string>{Dtype::Kind::string, 1};

namespace detail {

/// Calls `action` with a zero of the C++ type that `type` stands for.
template <class Action>
decltype(auto) with_element_type(Dtype type, Action action) {
  if (type == dtype<float>) return action(float{});
  if (type == dtype<double>) return action(double{});
  if (type == dtype<std::int32_t>) return action(std::int32_t{});
  if (type == dtype<std::int64_t>) return action(std::int64_t{});
  if (type == dtype<std::uint8_t>) return action(std::uint8_t{});
  if (type == dtype<std::int8_t>) return action(std::int8_t{});
  if (type == dtype<std::int16_t>) return action(std::int16_t{});
  if (type == dtype<std::uint16_t>) return action(std::uint16_t{});
  if (type == dtype<std::uint32_t>) return action(std::uint32_t{});
  if (type == dtype<std::uint64_t>) return action(std::uint64_t{});
  return action(bool{});
}

}  // namespace detail
}  // namespace tenon
