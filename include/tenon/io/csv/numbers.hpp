/// Numbers as spreadsheets write them. Where `1,234` or `1.234` could mean two things, it is refused.
#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <expected>
#include <string>
#include <string_view>
#include <system_error>

#include <tenon/core/error.hpp>
#include <tenon/core/format.hpp>

namespace tenon::detail::csv {

/// Without spaces, no-break ones too.
inline std::string_view trimmed(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\xC2\xA0"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

inline constexpr std::string_view typographic_minus = "\xE2\x88\x92";

/// pandas' markers in any letter case, and every spelling of NaN that `from_chars` accepts.
inline bool means_missing(std::string_view cell) {
  if (cell.empty() || is_digit(cell.back())) return cell.empty();
  static constexpr std::string_view markers[]{"na", "n/a", "#n/a", "#n/a n/a", "#na", "<na>", "null", "none"};
  const auto is_cell = [&](std::string_view word) { return equal_ignoring_case(cell, word); };
  if (std::ranges::any_of(markers, is_cell)) return true;
  for (const std::string_view sign : {std::string_view("+"), std::string_view("-"), typographic_minus}) {
    if (cell.starts_with(sign)) cell.remove_prefix(sign.size());
  }
  const bool has_nan_payload = cell.ends_with(')') && equal_ignoring_case(cell.substr(0, 4), "nan(");
  return is_cell("nan") || has_nan_payload || is_cell("1.#ind") || is_cell("1.#qnan");
}

/// Whether `cell` has a digit, and only characters that numbers in any style contain.
inline bool has_number_syntax(std::string_view cell) {
  constexpr std::string_view number_bytes = "0123456789+-.,eE '\xC2\xA0\xE2\x80\xAF\x88\x92";
  if (cell.find_first_not_of(number_bytes) != std::string_view::npos) return false;
  // A hyphen after a digit is a date or a range.
  const auto is_hyphenated = [](char left, char right) { return is_digit(left) && right == '-'; };
  return std::ranges::any_of(cell, is_digit) && std::ranges::adjacent_find(cell, is_hyphenated) == cell.end();
}

/// For a `number` that `from_chars` finds out of range: whether it is too small rather than too large.
inline bool is_underflow(std::string_view number) {
  const std::string_view mantissa = number.substr(0, number.find_first_of("eE"));
  std::string_view exponent_text = number.substr(std::min(mantissa.size() + 1, number.size()));
  if (exponent_text.starts_with('+')) exponent_text.remove_prefix(1);
  int exponent = 0;
  const auto parsed = std::from_chars(exponent_text.data(), exponent_text.data() + exponent_text.size(), exponent);
  if (parsed.ec == std::errc::result_out_of_range) return exponent_text.starts_with('-');
  const auto point_index = static_cast<Index>(std::min(mantissa.find('.'), mantissa.size()));
  return point_index - static_cast<Index>(mantissa.find_first_of("123456789")) + exponent < 0;
}

/// Whether `digits` is like `12,345,678`, with `mark` for the comma.
inline bool is_grouped(std::string_view digits, char mark) {
  if (digits.starts_with('-') || digits.starts_with('+')) digits.remove_prefix(1);
  if (digits.size() < 5 || digits.size() % 4 == 0 || digits.front() == '0') return false;
  for (std::size_t i = 0; i < digits.size(); ++i) {
    if ((digits.size() - i) % 4 == 0 ? digits[i] != mark : !is_digit(digits[i])) return false;
  }
  return true;
}

constexpr char other_mark(char mark) {
  return mark == '.' ? ',' : '.';
}

/// `TRUE` is 1 and `FALSE` is 0, in any letter case.
inline std::string_view truth_as_digit(std::string_view cell) {
  if (equal_ignoring_case(cell, "true")) return "1";
  return equal_ignoring_case(cell, "false") ? "0" : cell;
}

/// The decimal mark that a number shows by itself, or 0 if it has no mark or reads either way.
inline char evident_mark(std::string_view cell) {
  const std::size_t last = cell.find_last_of(".,");
  if (last == std::string_view::npos) return 0;
  if (!is_grouped(cell, cell[last])) return cell[last];
  return cell.find(cell[last]) == last ? '\0' : other_mark(cell[last]);
}

/// How one file writes its numbers. Its errors give only the cause.
struct NumberStyle {
  char stated_mark = 0;  ///< by the caller, or by numbers that can only have thousands
  char usual_mark = 0;   ///< by the file's first rows

  double to_float(std::string_view cell, Dtype type) const {
    // Most cells need no normalization.
    if ((stated_mark != 0 ? stated_mark : usual_mark) == '.' && cell.size() <= max_number_bytes) {
      if (const auto value = parse_floating(cell, type)) return *value;
    }
    const std::string plain = plain_form(cell);
    const auto value = parse_floating(plain, type);
    if (value) return *value;
    if (value.error() != std::errc::result_out_of_range) fail({"is not a number"});
    if (!is_underflow(plain)) fail({"does not fit in ", type});
    return plain.starts_with('-') ? -0.0 : 0.0;
  }

  std::int64_t to_integer(std::string_view cell) const {
    if (const auto value = parse_exactly<std::int64_t>(cell); value && cell.size() <= max_number_bytes) return *value;
    const std::string plain = plain_form(cell);
    if (const auto value = parse_exactly<std::int64_t>(plain)) return *value;
    // Programs write `3.0` in a column that has gaps.
    const auto value = parse_exactly<double>(plain);
    if (!value || *value != std::floor(*value)) fail({"is not an integer"});
    if (std::abs(*value) >= 0x1p53) fail({"is too large to be read exactly as int64"});
    return static_cast<std::int64_t>(*value);
  }

 private:
  static constexpr std::size_t max_number_bytes = 2000;  // any double, written out in full, is shorter

  template <class T>
  static std::expected<T, std::errc> parse_exactly(std::string_view text) {
    T value{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (end != text.data() + text.size()) return std::unexpected(std::errc::invalid_argument);
    if (error != std::errc{}) return std::unexpected(error);
    return value;
  }

  /// Parses a float directly, since rounding twice can give another number.
  static std::expected<double, std::errc> parse_floating(std::string_view text, Dtype type) {
    if (type == dtype<float>) return parse_exactly<float>(text);
    return parse_exactly<double>(text);
  }

  char mark_in(std::string_view cell) const {
    if (stated_mark != 0) return stated_mark;
    if (usual_mark != 0 && cell.find(other_mark(usual_mark)) == std::string_view::npos) return usual_mark;
    if (const char own = evident_mark(cell); own != 0) return own;
    if (cell.find_first_of(".,") == std::string_view::npos) return '.';
    fail({"could have decimals or thousands; say which mark is the decimal one, as in {.decimal_mark = '.'}"});
  }

  static void drop_spaces_between_thousands(std::string& number) {
    for (const std::string_view space : {" ", "'", "\xC2\xA0", "\xE2\x80\xAF"}) {
      if (number.find(space) == std::string::npos) continue;
      std::string whole = number.substr(0, number.find_first_of(".,"));
      const std::size_t length = whole.size();
      for (std::size_t at = 0; (at = whole.find(space, at)) != std::string::npos; ++at)
        whole.replace(at, space.size(), " ");
      if (!is_grouped(whole, ' ')) return;
      std::erase(whole, ' ');
      number.replace(0, length, whole);
    }
  }

  /// As `from_chars` takes it.
  std::string plain_form(std::string_view cell) const {
    if (cell.size() > max_number_bytes) fail({"is not a number"});
    std::string plain(cell.starts_with('+') && !cell.starts_with("+-") ? cell.substr(1) : cell);
    if (plain.starts_with(typographic_minus)) plain.replace(0, typographic_minus.size(), "-");
    drop_spaces_between_thousands(plain);
    const char mark = mark_in(plain);
    const char separator = other_mark(mark);
    if (const std::size_t last = plain.rfind(separator); last != std::string::npos) {
      const std::string_view whole = std::string_view(plain).substr(0, plain.find(mark));
      if (last >= whole.size() || !is_grouped(whole, separator))
        fail({"is not a number whose decimal mark is '", std::string_view(&mark, 1), "'"});
      std::erase(plain, separator);
    }
    std::ranges::replace(plain, ',', '.');
    return plain;
  }
};

}  // namespace tenon::detail::csv
