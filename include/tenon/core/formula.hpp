/// Reads the formula of a derived dim, such as `4*batch*((height+1)/2)`.
///
/// The compiler reads formulas into polynomials and a running program reads them into numbers, so
/// the reader is generic in its `Value`. Division is by a number and rounds down.
#pragma once

#include <string_view>

#include <tenon/core/text.hpp>

namespace tenon::detail {

constexpr Index floor_divide(Index value, Index divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

constexpr Index ceil_divide(Index value, Index divisor) {
  return floor_divide(value + divisor - 1, divisor);
}

constexpr Index round_up(Index value, Index multiple) {
  if (__builtin_constant_p(multiple) && (multiple & (multiple - 1)) == 0) return (value + multiple - 1) & -multiple;
  return ceil_divide(value, multiple) * multiple;
}

constexpr bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

constexpr bool is_name_letter(char letter) {
  return is_digit(letter) || letter == '_' || (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}

constexpr bool is_plain_name(std::string_view text) {
  for (const char letter : text) {
    if (!is_name_letter(letter)) return false;
  }
  return !text.empty() && !is_digit(text.front());
}

/// `Lookup` gives the `Value` of a name. The text is trusted: only the library writes formulas.
template <class Value, class Lookup>
class FormulaReader {
 public:
  constexpr FormulaReader(std::string_view text, Lookup lookup) : rest_(text), lookup_(lookup) {}

  [[gnu::cold]] constexpr Value sum() {
    Value total = Value(0);
    do {
      total = total + (accept('-') ? Value(-1) * product() : product());
    } while (accept('+') || rest_.starts_with('-'));
    return total;
  }

 private:
  [[gnu::cold]] constexpr Value product() {
    Value total = factor();
    while (accept('*')) total = total * factor();
    return accept('/') ? floor_divide(total, number()) : total;
  }

  [[gnu::cold]] constexpr Value factor() {
    if (accept('(')) {
      const Value inner = sum();
      accept(')');
      return inner;
    }
    return is_digit(rest_.front()) ? Value(number()) : lookup_(word());
  }

  constexpr Index number() {
    Index value = 0;
    for (const char digit : word()) value = value * 10 + (digit - '0');
    return value;
  }

  constexpr std::string_view word() {
    std::size_t length = 0;
    while (length < rest_.size() && is_name_letter(rest_[length])) ++length;
    const std::string_view found(rest_.begin(), rest_.begin() + length);
    rest_.remove_prefix(length);
    return found;
  }

  constexpr bool accept(char letter) {
    if (!rest_.starts_with(letter)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string_view rest_;
  Lookup lookup_;
};

}  // namespace tenon::detail
