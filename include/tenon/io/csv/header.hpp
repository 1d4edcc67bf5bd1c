/// Finds a CSV file's header: the first line that names every requested column, under any of the usual delimiters.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <tenon/core/format.hpp>
#include <tenon/io/csv/lines.hpp>
#include <tenon/io/csv/numbers.hpp>
#include <tenon/io/csv/splitter.hpp>
#include <tenon/io/example_format.hpp>

namespace tenon::detail::csv {

/// One line, split by one delimiter, and taken for the header.
class Header {
 public:
  Header() = default;

  Header(Index line, char delimiter, const std::vector<std::string>& cells, const std::vector<std::string>& requested)
      : line_(line), delimiter_(delimiter), width_(cells.size()) {
    std::multimap<std::string, std::size_t> columns;
    for (const std::string& cell : cells) {
      names_.emplace_back(trimmed(cell));
      columns.emplace(folded(names_.back()), columns.size());
    }
    // NumPy's savetxt writes its header as a comment.
    if (!names_.empty() && names_[0].starts_with("# ") && !columns.contains(folded(names_[0].substr(2))))
      columns.emplace(folded(names_[0].substr(2)), 0);
    while (!names_.empty() && names_.back().empty()) names_.pop_back();
    for (const std::string& name : requested) {
      std::vector<std::size_t> alike;
      std::vector<std::size_t> equal;
      for (auto [at, end] = columns.equal_range(folded(name)); at != end; ++at)
        (trimmed(cells[at->second]) == name ? equal : alike).push_back(at->second);
      const std::vector<std::size_t>& found = equal.empty() ? alike : equal;
      if (found.size() > 1) repeated_ = name;
      found.empty() ? missing_.push_back(name) : column_indices_.push_back(found.front());
    }
  }

  char delimiter() const { return delimiter_; }
  bool is_complete() const { return missing_.empty() && !column_indices_.empty(); }

  /// The index of each requested column.
  const std::vector<std::size_t>& column_indices() const { return column_indices_; }

  /// How many cells a row must have, and how many it may have that are not empty.
  std::size_t min_cell_count() const { return names_.size(); }
  std::size_t max_cell_count() const { return width_; }

  /// Whether a row repeats the header, as in concatenated files. With one column, that could be an ordinary value.
  bool is_repeated_by(const std::vector<std::string>& cells) const {
    return names_.size() > 1 && std::ranges::equal(names_, cells);
  }

  bool is_better_than(const Header& other) const {
    return std::pair(column_indices_.size(), names_.size()) >
           std::pair(other.column_indices_.size(), other.names_.size());
  }

  void require_usable(const Source& source) const {
    if (names_.empty()) source.refuse({"it has no header"});
    if (!is_complete() && !std::ranges::all_of(names_, is_utf8))
      source.refuse({"the header lacks ", list(missing_), "; line ", line_, " ", invalid_utf8_cause});
    if (!is_complete()) source.refuse({"the header lacks ", list(missing_), "; line ", line_, " has ", list(names_)});
    if (!repeated_.empty()) source.refuse({"line ", line_, ": more than one column is called \"", repeated_, "\""});
  }

 private:
  static std::string folded(std::string_view name) {
    std::string lower;
    for (const char letter : name)
      lower += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    return lower;
  }

  static std::string list(const std::vector<std::string>& names) {
    constexpr std::size_t longest = 400;
    std::string text;
    for (const std::string& name : names) text += join({text.empty() ? "\"" : ", \"", name, "\""});
    return printable(text.size() > longest ? text.substr(0, longest) + "..." : text);
  }

  Index line_ = 0;
  char delimiter_ = 0;
  std::size_t width_ = 0;
  std::vector<std::string> names_;
  std::vector<std::size_t> column_indices_;
  std::vector<std::string> missing_;
  std::string repeated_;
};

/// Reads up to the end of the header. What comes before it is a title.
inline Header find_header(Lines& lines, std::string_view delimiters, CsvQuoting quoting,
                          const std::vector<std::string>& requested) {
  constexpr Index last_line = 100;
  constexpr std::size_t most_wraps = 8;  // line breaks inside quoted names
  Header best;
  std::vector<std::string> recent;
  while (!best.is_complete() && lines.number() < last_line) {
    if (recent.emplace_back(lines.next()).empty()) break;
    if (recent.size() > most_wraps) recent.erase(recent.begin());
    for (const char delimiter : delimiters) {
      for (auto first = recent.begin(); first != recent.end(); ++first) {
        Splitter splitter(delimiter, quoting);
        auto line = first;
        Splitter::Outcome outcome = splitter.add(*line);
        while (++line != recent.end() && outcome == Splitter::Outcome::unfinished) outcome = splitter.add(*line);
        if (line != recent.end() || outcome != Splitter::Outcome::row) continue;
        const Header candidate(lines.number(), delimiter, splitter.cells(), requested);
        if (candidate.is_better_than(best)) best = candidate;
      }
    }
  }
  best.require_usable(lines.source());
  return best;
}

}  // namespace tenon::detail::csv
