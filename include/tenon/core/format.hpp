/// Text for people to read: numbers, and names that may hold anything.
#pragma once

#include <boost/locale/utf.hpp>
#include <cstdio>
#include <string>
#include <string_view>

#include <tenon/core/text.hpp>

namespace tenon::detail {

/// One number, by a `printf` format.
[[gnu::cold]] inline std::string formatted(const char* format, double number) {
  char text[64];
  std::snprintf(text, sizeof text, format, number);
  return text;
}

/// `1,234,567`, for a count that is not negative.
[[gnu::cold]] inline std::string with_commas(Index count) {
  std::string text = std::to_string(count);
  for (Index at = std::ssize(text) - 3; at > 0; at -= 3) text.insert(at, ",");
  return text;
}

inline bool continues_character(char byte) {
  return (byte & 0xc0) == 0x80;
}

/// The bytes of the UTF-8 character that `text` starts with, or 0 for a control character or anything malformed.
[[gnu::cold]] inline std::size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const std::size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc0 || lead > 0xf4 || text.size() < length) return 0;
  char32_t code = lead & (0x7fU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if (!continues_character(byte)) return 0;
    code = code << 6 | (byte & 0x3f);
  }
  constexpr char32_t least[]{0xa0, 0x800, 0x10000};
  const bool is_excluded = (code >= 0xd800 && code <= 0xdfff) || code == 0xfffe || code == 0xffff || code > 0x10ffff;
  return code >= least[length - 2] && !is_excluded ? length : 0;
}

inline bool is_utf8(std::string_view text) {
  namespace utf = boost::locale::utf;
  unsigned char combined_bits = 0;
  for (const char byte : text) combined_bits |= static_cast<unsigned char>(byte);
  if (combined_bits < 0x80) return true;  // ASCII
  for (auto at = text.begin(); at != text.end();) {
    if (!utf::is_valid_codepoint(utf::utf_traits<char>::decode(at, text.end()))) return false;
  }
  return true;
}

/// Valid UTF-8 on one line, which no terminal takes for a command: other bytes are spelled `\x1b`.
[[gnu::cold]] inline std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    if (length > 0) {
      safe += text.substr(0, length);
    } else {
      const auto byte = static_cast<unsigned char>(text[0]);
      safe += {'\\', 'x', "0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
    }
    text.remove_prefix(length > 0 ? length : 1);
  }
  return safe;
}

}  // namespace tenon::detail
