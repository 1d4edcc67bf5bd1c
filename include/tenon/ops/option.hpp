/// Options that are given as template arguments, where several kinds of op or layer share them.
#pragma once

#include <concepts>
#include <type_traits>

namespace tenon {

struct Causal {};
struct NoBias {};

/// No output depends on a later input. A convolution pads before only.
inline constexpr Causal causal{};

inline constexpr NoBias no_bias{};

namespace detail {

/// Whether `Wanted` is among the options.
template <class Wanted, auto... Options>
inline constexpr bool has_option = (std::same_as<std::remove_const_t<decltype(Options)>, Wanted> || ...);

}  // namespace detail
}  // namespace tenon
