/// Builds the error of a load whose file does not match the model. Its length does not grow with the tensor count.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenon/core/error.hpp>

namespace tenon::detail {

/// Longer names are truncated before they are compared or printed.
inline constexpr std::size_t max_reported_name_length = 200;

inline std::size_t compute_edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(std::min(b.size(), max_reported_name_length) + 1);
  std::ranges::iota(row, std::size_t{0});
  for (const char letter : a.substr(0, max_reported_name_length)) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t best = std::min(std::min(row[j], row[j - 1]) + 1, diagonal + (letter == b[j - 1] ? 0 : 1));
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

class LoadErrors {
 public:
  enum Kind : std::uint8_t { missing, shape_mismatch, dtype_mismatch, unexpected, kind_count };

  /// `describe` is called only for the first few errors of each kind, so it may take time linear in the tensor count.
  void add(Kind kind, std::invocable auto describe) {
    if (++counts_[kind] <= max_listed_count) lines_[kind] += join({"\n  ", labels[kind], ": ", describe()});
  }

  bool contains(Kind kind) const { return counts_[kind] > 0; }

  /// Empty if there are no errors.
  std::string format_message() const {
    std::string message;
    for (int kind = 0; kind < kind_count; ++kind) {
      message += lines_[kind];
      if (counts_[kind] <= max_listed_count) continue;
      message +=
          join({"\n  ", labels[kind], ": ", counts_[kind] - max_listed_count, " more, ", counts_[kind], " in total"});
    }
    return message;
  }

 private:
  static constexpr Index max_listed_count = 5;
  static constexpr const char* labels[kind_count]{"missing", "shapes differ", "dtypes differ", "unexpected"};

  std::array<Index, kind_count> counts_{};
  std::array<std::string, kind_count> lines_;
};

}  // namespace tenon::detail
