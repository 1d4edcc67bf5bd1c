/// Splits lines into cells, with libcsv. A quoted cell may span lines.
#pragma once

#include <csv.h>

#include <exception>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include <tenon/io/csv/options.hpp>

namespace tenon::detail::csv {

inline constexpr std::string_view whitespace = " \t\r\n";

inline bool is_blank(std::string_view line) {
  return line.find_first_not_of(whitespace) == std::string_view::npos;
}

/// Programs that write tabs or pipes often quote nothing.
constexpr bool is_often_unquoted(char delimiter) {
  return delimiter == '\t' || delimiter == '|';
}

/// Splits at every delimiter, with quotes as ordinary characters.
inline std::vector<std::string> split_unquoted(std::string_view line, char delimiter) {
  std::vector<std::string> cells;
  for (const auto part : std::views::split(line, delimiter)) {
    std::string_view cell(part);
    cell = cell.substr(0, cell.find_last_not_of(whitespace) + 1);
    cells.emplace_back(cell.empty() ? cell : cell.substr(cell.find_first_not_of(whitespace)));
  }
  return cells;
}

class Splitter {
 public:
  /// `unfinished` is inside a quoted cell. A blank line is a row without cells.
  enum class Outcome { row, unfinished, stray_quote };

  Splitter(char delimiter, CsvQuoting quoting) : delimiter_(delimiter), quoting_(quoting) {
    constexpr std::size_t growth = 1 << 16;  // libcsv's buffer grows by adding, not by doubling
    csv_init(&parser_, CSV_STRICT);
    csv_set_delim(&parser_, delimiter);
    csv_set_blk_size(&parser_, growth);
  }

  Splitter(const Splitter&) = delete;
  Splitter& operator=(const Splitter&) = delete;
  ~Splitter() { csv_free(&parser_); }

  Outcome add(std::string_view line) {
    const bool is_first_line = is_row_over_;
    if (is_first_line) cells_.clear();
    if (is_first_line && is_blank(line) && !line.contains(delimiter_)) return Outcome::row;
    if (quoting_ != CsvQuoting::none) {
      is_row_over_ = false;
      const bool has_break = line.ends_with('\n') || line.ends_with('\r');
      if (parse(line) && (has_break || parse("\n"))) return is_row_over_ ? Outcome::row : Outcome::unfinished;
      // A cell such as `"Yes" she said` is not quoted, so its writer does not quote.
      const bool is_literal = quoting_ == CsvQuoting::automatic && is_first_line && is_often_unquoted(delimiter_);
      if (!is_literal) return Outcome::stray_quote;
      csv_fini(&parser_, nullptr, nullptr, nullptr);  // resets the parser
      is_row_over_ = true;
    }
    cells_ = split_unquoted(line, delimiter_);
    return Outcome::row;
  }

  /// Without their quotes, or the spaces around them.
  const std::vector<std::string>& cells() const { return cells_; }

 private:
  /// Returns false if text follows a closing quote. Strict mode also stops at a quote inside an unquoted cell, as in
  /// `5" disk`; that one is literal, so it is parsed in lenient mode.
  bool parse(std::string_view text) {
    while (true) {
      text.remove_prefix(parse_prefix(text));
      if (text.empty() || parser_.quoted != 0) return text.empty();
      csv_set_opts(&parser_, 0);
      text.remove_prefix(parse_prefix(text.substr(0, 1)));
      csv_set_opts(&parser_, CSV_STRICT);
    }
  }

  /// Returns the number of bytes that libcsv accepted.
  std::size_t parse_prefix(std::string_view text) {
    const std::size_t byte_count = csv_parse(&parser_, text.data(), text.size(), end_cell, end_row, this);
    if (failure_) std::rethrow_exception(failure_);
    if (csv_error(&parser_) == CSV_ENOMEM) throw std::bad_alloc();
    return byte_count;
  }

  static void end_cell(void* text, std::size_t length, void* self) noexcept {
    auto& splitter = *static_cast<Splitter*>(self);
    try {
      splitter.cells_.emplace_back(static_cast<const char*>(text), length);
    } catch (...) {
      splitter.failure_ = std::current_exception();  // it must not pass through C
    }
  }

  static void end_row(int, void* self) noexcept { static_cast<Splitter*>(self)->is_row_over_ = true; }

  char delimiter_;
  CsvQuoting quoting_;
  csv_parser parser_{};
  std::vector<std::string> cells_;
  bool is_row_over_ = true;
  std::exception_ptr failure_;
};

}  // namespace tenon::detail::csv
