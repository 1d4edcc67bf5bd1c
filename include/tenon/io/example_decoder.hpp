/// Decodes serialized `tf.train.Example`s into columns, by protobuf's rules. Features not asked for are not decoded.
#pragma once

#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <utility>
#include <vector>

#include <tenon/features/schema.hpp>
#include <tenon/io/example_entries.hpp>

namespace tenon::detail::example {

/// One batch's work. Its errors name the feature, and the caller adds the record.
class Decoder {
 public:
  Decoder(const std::vector<Feature>& features, const WantedByName& wanted, Index rows)
      : features_(features), finder_(wanted, rows), columns_(columns_for(features, rows)), found_(features.size()) {}

  void add(std::string_view record) {
    try {
      finder_.find(record, found_);
    } catch (const protozero::exception& error) {
      fail({"it is not a valid Example: ", error.what()});
    }
    add_found();
  }

  std::vector<FeatureColumn> take_columns() { return std::move(columns_); }

 private:
  void add_found() {
    Found* found = found_.data();
    FeatureColumn* column = columns_.data();
    for (const Feature& feature : features_) {
      try {
        add_feature(feature, std::exchange(*found++, {}), *column++);
      } catch (const protozero::exception& error) {
        refuse(feature, {"it is not a valid Feature: ", error.what()});
      }
    }
  }

  [[gnu::always_inline]] static void add_feature(const Feature& feature, const Found& found, FeatureColumn& column) {
    const Index count = found.is_run ? add_run(feature, found.bytes, column) : add_entry(feature, found.bytes, column);
    if (feature.spec.is_variable_length) {
      column.row_ends.push_back(column.size());
    } else if (count != feature.count) {
      if (count != missing)
        refuse(feature, {"it has ", count, " values, and the shape ", feature.spec.shape, " needs ", feature.count});
      if (!feature.spec.default_value) refuse(feature, {"it is missing, and has no default"});
      column.add(*feature.spec.default_value, {0, feature.count});
    }
  }

  /// Returns the number of values, or `missing`.
  [[gnu::noinline]] static Index add_entry(const Feature& feature, Slice entry, FeatureColumn& column) {
    const Kind wanted = kind_for(feature.spec.dtype);
    const Index start = column.size();
    Kind kind = no_kind;
    for (Reader fields(entry); fields.next(feature_field, Wire::length_delimited);) {
      for (Reader lists = fields.get_message(); lists.next();) {
        if (lists.tag() > int64_list || lists.wire_type() != Wire::length_delimited) {
          lists.skip();
          continue;
        }
        // Lists of one kind join up, and another kind replaces them.
        if (kind == wanted && lists.tag() != wanted) column.truncate(start);
        kind = static_cast<Kind>(lists.tag());
        const Reader list = lists.get_message();
        if (kind == wanted) add_list(feature, kind, list, column);
      }
    }
    if (kind == no_kind) return missing;
    if (kind != wanted) refuse(feature, {"it holds ", name_of(kind), ", not ", name_of(wanted)});
    return column.size() - start;
  }

  static void add_list(const Feature& feature, Kind kind, Reader list, FeatureColumn& column) {
    while (list.next(value_field)) {
      if (list.wire_type() == Wire::length_delimited) {
        add_run(feature, list.get_view(), column);
      } else if (kind == int64_list && list.wire_type() == Wire::varint) {
        add_integer(feature, list.get_int64(), column);
      } else if (kind == float_list && list.wire_type() == Wire::fixed32) {
        column.add(double{list.get_float()});
      } else {
        list.skip();
      }
    }
  }

  /// Packed numbers, or one string. Returns how many.
  [[gnu::always_inline]] static Index add_run(const Feature& feature, Slice run, FeatureColumn& column) {
    const char* end = run.data() + run.size();
    Index count = 0;
    if (feature.spec.dtype == dtype<std::int64_t>) {
      for (const char* at = run.data(); at != end; ++count)
        add_integer(feature, static_cast<std::int64_t>(protozero::decode_varint(&at, end)), column);
    } else if (feature.spec.dtype == dtype<float>) {
      using Floats = protozero::const_fixed_iterator<float>;
      if (run.size() % sizeof(float) != 0) throw protozero::invalid_length_exception();
      for (Floats at(run.data()); at != Floats(end); ++at, ++count) column.add(double{*at});
    } else {
      column.add(std::string_view(run.data(), run.size()));
      count = 1;
    }
    return count;
  }

  [[gnu::always_inline]] static void add_integer(const Feature& feature, std::int64_t value, FeatureColumn& column) {
    if (!feature.can_hold(value)) refuse(feature, {value, " does not fit in int32"});
    column.add(value);
  }

  static const char* name_of(Kind kind) {
    return kind == bytes_list ? "strings" : kind == float_list ? "floats" : "integers";
  }

  [[noreturn, gnu::cold]] static void refuse(const Feature& feature, std::initializer_list<FormatArgument> cause) {
    fail({"feature \"", feature.name, "\": ", join(cause)});
  }

  static constexpr Index missing = -1;

  const std::vector<Feature>& features_;
  EntryFinder finder_;
  std::vector<FeatureColumn> columns_;
  std::vector<Found> found_;  ///< by feature, in this record
};

}  // namespace tenon::detail::example
