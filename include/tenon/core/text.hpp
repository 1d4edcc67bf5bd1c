/// Strings that the compiler can build, compare and print as template arguments.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

namespace tenon {

/// The type of every size, stride and position.
using Index = std::ptrdiff_t;

/// A string literal as a template argument.
template <std::size_t N>
struct Text {
  char chars[N]{};

  constexpr Text(const char (&literal)[N]) : Text(std::string_view(literal, N - 1)) {}
  constexpr explicit Text(std::string_view text) {
    for (std::size_t i = 0; i < text.size(); ++i) chars[i] = text[i];
  }

  constexpr std::string_view view() const { return {chars, N - 1}; }
};

namespace detail {

inline bool equal_ignoring_case(std::string_view given, std::string_view lower) {
  const auto same = [](char a, char b) { return (a >= 'A' && a <= 'Z' ? a - 'A' + 'a' : a) == b; };
  return std::equal(given.begin(), given.end(), lower.begin(), lower.end(), same);
}

/// Through `auto`, clang prints the result's type as `Text<7>` and not as the expression that gave the 7.
template <std::size_t N>
constexpr auto text_of(std::string_view text) {
  return Text<N>(text);
}

/// A string of bounded length that grows by `<<`. What does not fit is dropped, and `overflowed` says so.
template <std::size_t Capacity>
struct Phrase {
  char chars[Capacity]{};
  unsigned short length = 0;
  bool overflowed = false;

  constexpr Phrase& operator<<(std::string_view text) {
    for (const char letter : text) {
      if (length < Capacity) {
        chars[length++] = letter;
      } else {
        overflowed = true;
      }
    }
    return *this;
  }

  constexpr Phrase& operator<<(Index number) {
    if (number < 0) *this << "-";
    Index power = 1;
    while (number / power / 10 != 0) power *= 10;
    for (; power > 0; power /= 10) {
      const Index digit = number / power % 10;
      *this << std::string_view("0123456789").substr(digit < 0 ? -digit : digit, 1);
    }
    return *this;
  }

  constexpr std::string_view view() const { return {chars, length}; }
  constexpr bool empty() const { return length == 0; }
};

}  // namespace detail
}  // namespace tenon
