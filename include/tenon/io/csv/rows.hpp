/// One pass over the rows after a CSV file's header, with all their cells as text.
#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <tenon/io/csv/header.hpp>
#include <tenon/io/csv/options.hpp>

namespace tenon::detail::csv {

inline constexpr std::string_view reader_name = "CsvReader";

/// The caller's options, and what the signatures request.
struct ReaderConfig : CsvOptions {
  std::vector<std::string> requested_columns{};
  std::vector<bool> is_numeric{};
  bool accepts_empty_rows = true;  ///< whether every feature has a value for an empty cell
};

class RowReader {
 public:
  RowReader(const std::filesystem::path& path, const ReaderConfig& config)
      : config_(config),
        lines_(reader_name, path, config),
        header_(find_header(lines_, list_delimiters(config), config.quoting, config.requested_columns)),
        splitter_(header_.delimiter(), config.quoting) {}

  /// Advances to the next row. Returns false at the end of the file.
  bool read_row() {
    const std::vector<std::string>& cells = splitter_.cells();
    std::size_t used_count = 0;
    do {
      line_number_ = lines_.number() + 1;
      if (!split_row()) return false;
      for (used_count = cells.size(); used_count > 0 && cells[used_count - 1].empty();) --used_count;
    } while (used_count == 0 && !is_row_of_missing_values());
    if (cells.size() < header_.min_cell_count() || used_count > header_.max_cell_count())
      throw_row_error(line_number_, {"it has ", cells.size(), " cells, and the header has ", header_.min_cell_count()});
    if (header_.is_repeated_by(cells))
      throw_row_error(line_number_, {"it repeats the header; pass concatenated files as separate paths"});
    return true;
  }

  const std::vector<std::string>& get_cells() const { return splitter_.cells(); }
  const Header& get_header() const { return header_; }
  const std::string& get_label() const { return lines_.source().label(); }

  /// The first line of the current row, from 1.
  Index get_line_number() const { return line_number_; }
  Index get_byte_count() const { return byte_count_; }

  [[noreturn]] void throw_row_error(Index line_number, std::initializer_list<FormatArgument> cause) const {
    lines_.source().refuse({"line ", line_number, ": ", join(cause)});
  }

 private:
  static std::string list_delimiters(const CsvOptions& options) {
    if (options.delimiter != 0) return {options.delimiter};
    return options.decimal_mark == ',' ? ";,\t|" : ",;\t|";  // the first is taken for a file of one column
  }

  /// For a row whose cells are all empty. pandas writes missing values as `,`, or as `""` in a file of one column.
  /// Spreadsheets write blank rows as `,` too, which is the only valid reading if a feature requires a value.
  bool is_row_of_missing_values() const {
    const std::size_t cell_count = splitter_.cells().size();
    if (header_.max_cell_count() == 1) return cell_count == 1;
    return config_.accepts_empty_rows && cell_count > 1;
  }

  bool split_row() {
    multiline_row_.clear();
    for (Index row_bytes = 0; row_bytes <= config_.max_row_bytes;) {
      const std::string_view line = lines_.next();
      if (line.empty() && row_bytes == 0) return false;
      if (line.empty()) throw_quote_error("a quote is never closed");
      row_bytes += std::ssize(line);
      byte_count_ += std::ssize(line);
      const Splitter::Outcome outcome = splitter_.add(line);
      if (outcome == Splitter::Outcome::stray_quote)
        throw_quote_error("a quote is out of place; inside a quoted cell it must be doubled");
      const bool is_complete = outcome == Splitter::Outcome::row;
      if (is_complete && multiline_row_.empty()) return true;
      if (!is_blank(line)) multiline_row_.emplace_back(line);
      if (!is_complete) continue;
      if (config_.quoting == CsvQuoting::automatic && could_be_separate_rows()) {
        throw_quote_error(join({"a quoted cell extends to line ", lines_.number(),
                                ", but each of those lines is also a complete row; if it is one cell, pass "
                                "{.quoting = CsvQuoting::rfc4180}"}));
      }
      return true;
    }
    throw_quote_error(join({"a quote is not closed within max_row_bytes, ", config_.max_row_bytes}));
  }

  /// Whether two literal quotes may have merged the rows between them. Commas and semicolons are common in prose,
  /// so with those delimiters the lines must also have a numeric column in common.
  bool could_be_separate_rows() const {
    std::vector<bool> is_numeric(header_.min_cell_count(), true);
    for (const std::string& line : multiline_row_) {
      const std::vector<std::string> cells = split_unquoted(line, header_.delimiter());
      if (cells.size() < header_.min_cell_count() || cells.size() > header_.max_cell_count()) return false;
      for (std::size_t i = 0; i < is_numeric.size(); ++i) is_numeric[i] = is_numeric[i] && has_number_syntax(cells[i]);
    }
    return is_often_unquoted(header_.delimiter()) || std::ranges::contains(is_numeric, true);
  }

  [[noreturn]] void throw_quote_error(std::string_view cause) const {
    throw_row_error(line_number_, {cause, "; if quotes are literal, pass {.quoting = CsvQuoting::none}"});
  }

  ReaderConfig config_;
  Lines lines_;
  Header header_;
  Splitter splitter_;
  Index line_number_ = 0;
  Index byte_count_ = 0;
  std::vector<std::string> multiline_row_;  ///< the non-blank lines of the current row, if it has several
};

}  // namespace tenon::detail::csv
