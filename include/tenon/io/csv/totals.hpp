/// Detects a spreadsheet's totals row, which would otherwise become an example with outlying values.
///
/// A row's first cells make it a candidate. Only then does a second reader sum the preceding rows, in all columns,
/// so a file without candidates is parsed once.
#pragma once

#include <algorithm>
#include <bitset>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tenon/io/csv/rows.hpp>

namespace tenon::detail::csv {

class TotalsDetector {
 public:
  /// `config` must outlive the detector.
  TotalsDetector(const std::filesystem::path& path, const ReaderConfig& config) : path_(path), config_(config) {}

  /// Takes every row in order. A candidate has a totals label, or is the first with its type of first cell.
  bool is_candidate(const std::vector<std::string>& cells) {
    const CellType type = cells[0].empty() ? empty : is_digit(cells[0][0]) ? number : text;
    const bool is_new_type = seen_types_.any() && !seen_types_[type];
    seen_types_[type] = true;
    return is_new_type || (type != number && classify_label(cells) != Label::none);
  }

  /// Throws if the candidate at `line_number` holds totals. Calls must come in the order of the lines.
  void check_candidate(Index line_number, const NumberStyle& style) {
    if (reader_) {
      accumulate_row(style);
    } else {
      reader_.emplace(path_, config_);
      columns_.resize(reader_->get_header().min_cell_count());
    }
    while (reader_->read_row() && reader_->get_line_number() < line_number) accumulate_row(style);
    if (reader_->get_line_number() != line_number || !holds_totals(style)) return;
    reader_->throw_row_error(line_number, {"it is a totals row: it holds the sum or mean of the preceding rows; delete "
                                           "it, or pass {.allow_totals_rows = true} if it is an example"});
  }

 private:
  enum CellType : std::uint8_t { empty, number, text };

  /// `partial` is like "East Total", which ordinary text can be too.
  enum class Label : std::uint8_t { none, partial, sum, mean };

  struct ColumnSum {
    double sum = 0;
    Index value_count = 0;
    Index nonzero_count = 0;
  };

  static Label classify_label(const std::vector<std::string>& cells) {
    static constexpr std::string_view sum_labels[]{"total",  "totals", "grand total", "subtotal", "sum",  "summe",
                                                   "gesamt", "totale", "totaal",      "suma",     "somme"};
    constexpr std::size_t max_label_bytes = 40;
    const auto first = std::ranges::find_if_not(cells, &std::string::empty);
    if (first == cells.end() || first->size() > max_label_bytes) return Label::none;
    std::string_view label = *first;
    if (label.ends_with(':')) label.remove_suffix(1);
    const auto is_label = [&](std::string_view word) { return equal_ignoring_case(label, word); };
    if (std::ranges::any_of(sum_labels, is_label)) return Label::sum;
    if (is_label("average") || is_label("mean")) return Label::mean;
    constexpr std::size_t affix_bytes = 6;
    const bool has_affix =
        label.size() > affix_bytes && (equal_ignoring_case(label.substr(0, affix_bytes), "total ") ||
                                       equal_ignoring_case(label.substr(label.size() - affix_bytes), " total"));
    return has_affix ? Label::partial : Label::none;
  }

  std::optional<double> parse_cell(std::size_t index, const NumberStyle& style) const {
    const std::string_view cell = trimmed(reader_->get_cells()[index]);
    if (!has_number_syntax(cell)) return std::nullopt;
    try {
      return style.to_float(cell, dtype<double>);
    } catch (const Error&) {
      return std::nullopt;  // the schema reports it, if the column is requested
    }
  }

  void accumulate_row(const NumberStyle& style) {
    for (std::size_t i = 0; i < std::min(columns_.size(), reader_->get_cells().size()); ++i) {
      const std::optional<double> value = parse_cell(i, style);
      if (!value) continue;
      columns_[i].sum += *value;
      columns_[i].value_count += 1;
      columns_[i].nonzero_count += *value != 0 ? 1 : 0;
    }
  }

  /// With a label, one column suffices, and its values may be rounded for display. Without one, every number must
  /// match, and a sum needs three terms, because 1, 2, 3 is an ordinary column.
  bool holds_totals(const NumberStyle& style) const {
    const Label label = classify_label(reader_->get_cells());
    const bool has_label = label == Label::sum || label == Label::mean;
    const double tolerance = has_label ? 1e-3 : 1e-9;
    const Index min_term_count = has_label ? 2 : 3;
    bool has_match = false;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const std::optional<double> value = parse_cell(i, style);
      if (!value) continue;
      const auto& [sum, value_count, nonzero_count] = columns_[i];
      const double expected = label == Label::mean && value_count > 0 ? sum / static_cast<double>(value_count) : sum;
      const bool is_equal = std::abs(*value - expected) <= tolerance * std::abs(expected);
      if (!is_equal && !has_label) return false;
      has_match = has_match || (is_equal && nonzero_count >= min_term_count);
    }
    return has_match;
  }

  std::filesystem::path path_;
  const ReaderConfig& config_;
  std::bitset<3> seen_types_;
  std::optional<RowReader> reader_;  ///< at the latest candidate, which is not yet in `columns_`
  std::vector<ColumnSum> columns_;
};

}  // namespace tenon::detail::csv
