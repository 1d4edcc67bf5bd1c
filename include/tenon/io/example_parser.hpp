/// Parses batches of serialized `tf.train.Example`s into the arrays that signatures describe.
#pragma once

#include <memory>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include <tenon/core/shared_object.hpp>
#include <tenon/io/example_decoder.hpp>
#include <tenon/io/tfrecord_reader.hpp>

namespace tenon {

/// Copies are cheap, and any number of threads may call one at once.
template <class Signatures>
class ExampleParser {
 public:
  ExampleParser(const Signatures& signatures, std::string_view single_feature_name)
      : schema_(detail::make_shared_object<const Schema>(signatures, single_feature_name)) {}

  /// A parser that shares out a large batch among up to `count` threads, or with 0 among all the cores. They are the
  /// workers of compiled functions, which have only their own thread meanwhile.
  ExampleParser with_threads(int count) const {
    detail::require_range(count >= 0 && count <= detail::max_threads, "with_threads", "count",
                          detail::join({"from 0 to ", detail::max_threads}), count);
    ExampleParser copy = *this;
    copy.threads_ = count == 0 ? detail::available_threads() : count;
    return copy;
  }

  /// Takes `Record`s or plain strings, and returns arrays in the structure of the signatures.
  template <StringRange Batch>
  auto operator()(const Batch& records) const {
    constexpr Index work_per_feature = 200;
    const Index rows = std::ranges::distance(records);
    const detail::Threads threads(threads_, rows * std::ssize(schema_->features) * work_per_feature);
    std::vector<std::vector<detail::FeatureColumn>> parts(threads.parts());
    std::vector<std::string> errors(threads.parts());
    threads.each_part([&](int part) { parts[part] = decode(records, threads.share(part, rows), errors[part]); });
    for (int part = 0; part < threads.parts(); ++part) {
      if (!errors[part].empty()) throw Error(errors[part]);  // the earliest record's, whichever thread was first
      for (std::size_t i = 0; part > 0 && i < parts[0].size(); ++i) parts[0][i].append(parts[part][i]);
    }
    return detail::pack_columns(schema_->signatures, std::move(parts[0]), rows);
  }

 private:
  struct Schema {
    Schema(const Signatures& given, std::string_view single_name)
        : signatures(given), features(detail::list_features("example parser", given, single_name)) {
      for (int i = 0; i < std::ssize(features); ++i)
        wanted[features[i].name] = {i, detail::example::kind_for(features[i].spec.dtype)};
    }

    Signatures signatures;
    std::vector<detail::Feature> features;
    detail::example::WantedByName wanted;
  };

  template <class Batch>
  std::vector<detail::FeatureColumn> decode(const Batch& records, detail::Range rows, std::string& error) const {
    detail::example::Decoder decoder(schema_->features, schema_->wanted, rows.size());
    auto record = std::ranges::next(std::ranges::begin(records), rows.begin);
    for (Index row = rows.begin; row < rows.end && error.empty(); ++row, ++record) {
      try {
        decoder.add(*record);
      } catch (const Error& cause) {
        error = detail::join({"parse: ", origin_of(*record, row), ": ", cause.what()});
      }
    }
    return decoder.take_columns();
  }

  template <class R>
  static std::string origin_of([[maybe_unused]] const R& record, Index row) {
    if constexpr (std::same_as<R, Record>) {
      if (record.file) return detail::join({*record.file, ": record ", record.number});
    }
    return detail::join({"record ", row, " of the batch"});
  }

  std::shared_ptr<const Schema> schema_;
  int threads_ = 1;
};

namespace detail {

template <class Signatures>
auto make_example_parser(const Signatures& signatures, std::string_view single_name) {
  if constexpr (is_optional<Signatures>) {
    if (!signatures) fail({"example parser: needs at least one signature"});
    return make_example_parser(*signatures, single_name);
  } else if constexpr (Poisoned<CheckParsable<"example parser", Signatures>>) {
    return CheckParsable<"example parser", Signatures>{};
  } else {
    return ExampleParser<Signatures>(signatures, single_name);
  }
}

}  // namespace detail

/// A map's signatures read the features that their keys name. A single one reads `single_feature_name`.
template <class Signatures>
auto create_example_parser_from_signatures(const Signatures& signatures,
                                           std::string_view single_feature_name = "feature") {
  return detail::checked(detail::make_example_parser(signatures, single_feature_name));
}

/// Parses one batch at once.
template <class Signatures, StringRange Batch>
auto create_example_parser_from_signatures(const Signatures& signatures, const Batch& examples_batch,
                                           std::string_view single_feature_name = "feature") {
  return detail::checked(detail::make_example_parser(signatures, single_feature_name))(examples_batch);
}

}  // namespace tenon
