/// The options of `read_csv` and `CsvReader`.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <tenon/core/dims.hpp>

namespace tenon {

enum class CsvQuoting : std::uint8_t {
  automatic,  ///< `rfc4180`, but a quoted cell whose lines are also complete rows is an error
  rfc4180,    ///< a cell that starts with a quote ends at the matching quote
  none,       ///< a quote is an ordinary character
};

struct CsvOptions {
  /// By default, whichever of comma, semicolon, tab and `|` makes sense of the header.
  char delimiter = 0;

  /// `.` or `,`, and the other may then group thousands. By default, what the first 1,000 rows show.
  char decimal_mark = 0;

  /// A feature's columns, if they are not `name`, or `name_0`, `name_1` and so on for several values.
  std::map<std::string, std::vector<std::string>> columns{};

  Index max_row_bytes = Index{1} << 20;

  /// An iconv name, such as "WINDOWS-1252". Empty means UTF-8. A byte-order mark takes precedence.
  std::string encoding{};

  CsvQuoting quoting = CsvQuoting::automatic;

  /// Reads a row that holds the totals of the preceding rows as an example, instead of throwing.
  bool allow_totals_rows = false;
};

}  // namespace tenon
