/// Which columns of a CSV file make each feature, and how their cells become its values.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <tenon/features/schema.hpp>
#include <tenon/io/csv/file.hpp>

namespace tenon::detail::csv {

class Schema {
 public:
  Schema(std::vector<Feature> features, const CsvOptions& options) : features_(std::move(features)), options_{options} {
    const char mark = options.decimal_mark;
    require_range(mark == 0 || mark == '.' || mark == ',', reader_name, "decimal_mark", "'.' or ','",
                  join({"'", printable({&mark, 1}), "'"}));
    require_range(!std::string_view("\"\r\n").contains(options.delimiter), reader_name, "delimiter",
                  "neither a quote nor a line break", join({"'", printable({&options.delimiter, 1}), "'"}));
    require_range(options.max_row_bytes >= 1, reader_name, "max_row_bytes", ">= 1", options.max_row_bytes);
    for (const auto& item : options.columns) {
      if (std::ranges::find(features_, item.first, &Feature::name) == features_.end())
        fail({"CsvReader: columns are given for \"", item.first, "\", which has no signature"});
    }
    for (const Feature& feature : features_) add_columns(feature);
  }

  const File::Options& options() const { return options_; }
  std::vector<FeatureColumn> empty_columns(Index rows) const { return columns_for(features_, rows); }

  void add(const CsvRow& row, std::vector<FeatureColumn>& columns) const {
    if (!row.origin || row.cells.size() != options_.requested_columns.size())
      fail({"CsvReader: the row is from another reader"});
    std::size_t cell = 0;
    for (std::size_t i = 0; i < features_.size(); ++i) {
      for (Index element = 0; element < features_[i].count; ++element, ++cell) {
        try {
          add_cell(features_[i], element, row.cells[cell], row.origin->numbers, columns[i]);
        } catch (const Error& error) {
          constexpr std::size_t most_shown = 60;
          const std::string& column = options_.requested_columns[cell];
          const std::string feature =
              column == features_[i].name ? "" : join({" of feature \"", features_[i].name, "\""});
          const std::string_view cause = is_utf8(row.cells[cell]) ? error.what() : invalid_utf8_cause;
          fail({row.origin->label, ": line ", row.line, ": column \"", column, "\"", feature, ": \"",
                printable(row.cells[cell].substr(0, most_shown)), "\" ", cause});
        }
      }
    }
  }

 private:
  void add_columns(const Feature& feature) {
    const std::string& name = feature.name;
    if (feature.spec.is_variable_length)
      fail({"CsvReader: feature \"", name, "\" is sparse, and a CSV file has no lists"});
    if (feature.spec.dtype != dtype<std::string> && !feature.spec.default_value) options_.accepts_empty_rows = false;
    const auto given = options_.columns.find(name);
    const bool is_given = given != options_.columns.end();
    if (is_given && std::ssize(given->second) != feature.count)
      fail({"CsvReader: feature \"", name, "\" needs ", feature.count, " columns, not ", given->second.size()});
    for (Index i = 0; i < feature.count; ++i) {
      options_.requested_columns.push_back(is_given             ? given->second[i]
                                           : feature.count == 1 ? name
                                                                : join({name, "_", i}));
      options_.is_numeric.push_back(feature.spec.dtype != dtype<std::string>);
    }
  }

  static void add_cell(const Feature& feature, Index element, std::string_view cell, const NumberStyle& style,
                       FeatureColumn& column) {
    const auto& fallback = feature.spec.default_value;
    const Dtype type = feature.signature.dtype();
    if (type == dtype<std::string> && !(cell.empty() && fallback)) {
      if (!is_utf8(cell)) fail({invalid_utf8_cause});
      return column.add(cell);
    }
    const std::string_view number = truth_as_digit(trimmed(cell));
    if (means_missing(number)) {
      if (!fallback) fail({"is a missing value, and the feature has no default"});
      column.add(*fallback, {element, element + 1});
    } else if (type.is_floating()) {
      column.add(style.to_float(number, type));
    } else {
      const std::int64_t value = style.to_integer(number);
      if (!feature.can_hold(value)) fail({"does not fit in int32"});
      column.add(value);
    }
  }

  std::vector<Feature> features_;
  File::Options options_;
};

}  // namespace tenon::detail::csv
