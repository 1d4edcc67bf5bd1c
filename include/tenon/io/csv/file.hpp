/// One pass over a CSV file's rows, which keeps the requested cells as text.
#pragma once

#include <deque>
#include <exception>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <tenon/core/shared_object.hpp>
#include <tenon/io/csv/rows.hpp>
#include <tenon/io/csv/totals.hpp>

namespace tenon {
namespace detail::csv {

struct Origin {
  std::string label;
  NumberStyle numbers;
};

}  // namespace detail::csv

/// A row's requested cells, and where they came from.
struct CsvRow {
  std::vector<std::string> cells;
  std::shared_ptr<const detail::csv::Origin> origin;
  Index line = 0;  ///< where it starts, from 1
};

namespace detail::csv {

class File {
 public:
  using Item = CsvRow;
  using Options = ReaderConfig;
  static constexpr std::string_view reader_name = csv::reader_name;

  File(const std::filesystem::path& path, const Options& options)
      : options_(options), reader_(path, options), totals_detector_(path, options_) {}

  bool next(CsvRow& row) {
    if (!origin_) look_ahead();
    if (!ahead_.empty()) {
      row = std::move(ahead_.front());
      ahead_.pop_front();
    } else if (failure_) {
      std::rethrow_exception(failure_);
    } else if (!read_row(row)) {
      return false;
    }
    if (!totals_candidates_.empty() && totals_candidates_.front() == row.line) {
      totals_candidates_.pop_front();
      totals_detector_.check_candidate(row.line, origin_->numbers);
    }
    row.origin = origin_;
    return true;
  }

 private:
  /// Reads the first rows, to see which decimal mark they use.
  void look_ahead() {
    constexpr std::size_t max_row_count = 1000;
    constexpr Index max_byte_count = 4 << 20;
    Index points = 0;
    Index commas = 0;
    bool has_thousands = false;
    try {
      CsvRow row;
      while (ahead_.size() < max_row_count && reader_.get_byte_count() < max_byte_count && read_row(row)) {
        for (std::size_t i = 0; i < row.cells.size(); ++i) {
          const std::string_view cell = trimmed(row.cells[i]);
          const char mark = options_.is_numeric[i] && !means_missing(cell) ? evident_mark(cell) : '\0';
          points += mark == '.' ? 1 : 0;
          commas += mark == ',' ? 1 : 0;
          has_thousands = has_thousands || (mark != 0 && cell.contains(other_mark(mark)));
        }
        ahead_.push_back(row);
      }
    } catch (const Error&) {
      failure_ = std::current_exception();
    }
    NumberStyle numbers{options_.decimal_mark};
    // Semicolons are what spreadsheets use where the comma is the decimal mark, so there a point proves nothing.
    if (commas == 0 && (points > 0 || reader_.get_header().delimiter() != ';')) numbers.usual_mark = '.';
    if (commas > 0 && points == 0) numbers.usual_mark = ',';
    if (has_thousands && numbers.stated_mark == 0) numbers.stated_mark = numbers.usual_mark;
    origin_ = detail::make_shared_object<const Origin>(Origin{reader_.get_label(), numbers});
  }

  bool read_row(CsvRow& row) {
    if (!reader_.read_row()) return false;
    const std::vector<std::string>& cells = reader_.get_cells();
    const std::vector<std::size_t>& indices = reader_.get_header().column_indices();
    row.line = reader_.get_line_number();
    row.cells.resize(indices.size());
    for (std::size_t i = 0; i < indices.size(); ++i) row.cells[i] = cells[indices[i]];
    if (!options_.allow_totals_rows && totals_detector_.is_candidate(cells)) totals_candidates_.push_back(row.line);
    return true;
  }

  Options options_;
  RowReader reader_;
  TotalsDetector totals_detector_;
  std::deque<Index> totals_candidates_;  ///< line numbers; their check needs the decimal mark from `look_ahead`
  std::shared_ptr<const Origin> origin_;
  std::deque<CsvRow> ahead_;
  std::exception_ptr failure_;  ///< what `look_ahead` met, which waits for the rows before it
};

}  // namespace detail::csv
}  // namespace tenon
