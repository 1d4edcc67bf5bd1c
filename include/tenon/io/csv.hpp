/// Reads CSV files by column name, into the arrays that signatures describe.
#pragma once

#include <memory>
#include <ranges>
#include <utility>
#include <vector>

#include <tenon/io/csv/schema.hpp>
#include <tenon/io/cursor_range.hpp>

namespace tenon {

/// Turns a range of `CsvRow`s into arrays, in the structure of the signatures.
template <class Signatures>
class CsvParser {
 public:
  CsvParser(const Signatures& signatures, const CsvOptions& options)
      : signatures_(signatures), schema_(detail::list_features("CsvReader", signatures, "feature"), options) {}

  template <std::ranges::input_range Rows>
  auto operator()(const Rows& rows) const {
    std::vector<detail::FeatureColumn> columns = schema_.empty_columns(0);
    Index count = 0;
    for (const CsvRow& row : rows) {
      schema_.add(row, columns);
      ++count;
    }
    return detail::pack_columns(signatures_, std::move(columns), count);
  }

  const detail::csv::File::Options& options() const { return schema_.options(); }

 private:
  Signatures signatures_;
  detail::csv::Schema schema_;
};

/// A range of the `CsvRow`s of one file, or of several in turn. Each file has its own header.
template <class Signatures>
class CsvReader : public detail::CursorRange<detail::ShardCursor<detail::csv::File>> {
 public:
  CsvReader(const Paths& paths, const Signatures& signatures, const CsvOptions& options = {})
      : CsvReader(CsvParser<Signatures>(signatures, options), paths) {}

  const CsvParser<Signatures>& parser() const { return parser_; }

  /// A range of `std::vector<CsvRow>`, for the parser. The last may be short.
  auto batches(Index size) const {
    return detail::CursorRange<detail::BatchCursor<detail::ShardCursor<detail::csv::File>>>({recipe(), size});
  }

 private:
  CsvReader(const CsvParser<Signatures>& parser, const Paths& paths)
      : CursorRange({paths, parser.options()}), parser_(parser) {}

  CsvParser<Signatures> parser_;
};

/// All the rows, as one batch.
template <class Signatures>
auto read_csv(const Paths& paths, const Signatures& signatures, const CsvOptions& options = {}) {
  if constexpr (Poisoned<detail::CheckParsable<"read_csv", Signatures>>) {
    return detail::checked(detail::CheckParsable<"read_csv", Signatures>{});
  } else {
    const CsvReader reader(paths, signatures, options);
    return reader.parser()(reader);
  }
}

}  // namespace tenon
