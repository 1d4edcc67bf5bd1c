/// `SparseArray<T>`: a `[batch, width]` matrix that lists only some entries, row by row. `T` may be `std::string`.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include <tenon/features/string_array.hpp>

namespace tenon {
namespace detail {

inline constexpr auto entries = dim<"entries">;

/// The parts of a sparse value or tensor, in order. Strings take two for their values.
enum SparsePart : int { row_ends_part, columns_part, width_part, values_part };

template <class X>
Buffer dense_part(const X& dense, [[maybe_unused]] int index) {
  if constexpr (Concrete<X>) {
    return buffer_of(dense);
  } else {
    return dense.part(index);
  }
}

template <class X>
X dense_from_parts(const Buffer* parts) {
  if constexpr (Concrete<X>) {
    return copy_out<X>(*parts);
  } else {
    return X(Unset{}, parts);
  }
}

}  // namespace detail

template <class T>
class SparseArray {
  static_assert(ElementOrString<T>, "SparseArray: the dtype must be a number, bool or std::string");

 public:
  using value_type = T;
  using Values = detail::DenseArray<T, detail::entries>;
  using Indices = Array<std::int64_t, detail::entries, 2>;

  SparseArray() = default;

  /// Lists of any lengths, one a row: `SparseArray<int>{{4, 7}, {}, {1}}`. The width is that of the longest.
  SparseArray(std::initializer_list<std::vector<T>> rows) : SparseArray(std::vector<std::vector<T>>(rows)) {}

  explicit SparseArray(const std::vector<std::vector<T>>& rows) : row_ends_(rows.size()) {
    std::vector<T> all;
    std::int64_t* end = row_ends_.data();
    for (const auto& row : rows) {
      all.insert(all.end(), row.begin(), row.end());
      *end++ = std::ssize(all);
    }
    values_ = values_from(all);
    number_entries();
  }

  /// Each value has a (row, column) in `indices`, whose rows must not decrease. Values in one place add up.
  SparseArray(const Indices& indices, const std::vector<T>& values, const Extents& dense_shape)
      : columns_(values.size()), values_(values_from(values)) {
    if (dense_shape.rank != 2 || dense_shape[0] < 0 || dense_shape[1] < 0)
      detail::fail({"SparseArray: the dense shape must be [rows, width], not ", dense_shape});
    if (indices.extent(0) != values_.size())
      detail::fail({"SparseArray: there are ", indices.extent(0), " indices for ", values_.size(), " values"});
    row_ends_ = decltype(row_ends_)(dense_shape[0]);
    width_() = dense_shape[1];
    for (Index i = 0; i < columns_.size(); ++i) {
      const Extents place{indices(i, 0), indices(i, 1)};
      if (place[0] < 0 || place[0] >= dense_shape[0] || place[1] < 0 || place[1] >= dense_shape[1])
        detail::fail({"SparseArray: index ", i, " is ", place, ", which is outside ", dense_shape});
      if (i > 0 && place[0] < indices(i - 1, 0))
        detail::fail({"SparseArray: index ", i, " goes back to row ", place[0]});
      ++row_ends_(place[0]);
      columns_(i) = place[1];
    }
    for (Index row = 1; row < row_ends_.size(); ++row) row_ends_(row) += row_ends_(row - 1);
  }

  const Values& values() const { return values_; }
  Extents dense_shape() const { return {row_ends_.size(), width_.item()}; }

  /// Where in `values()` each row ends.
  const Array<std::int64_t, batch>& row_ends() const { return row_ends_; }

  /// Each value's row and column.
  Indices indices() const {
    Indices all(columns_.size());
    for (Index row = 0, i = 0; row < row_ends_.size(); ++row) {
      for (; i < row_ends_(row); ++i) {
        all(i, 0) = row;
        all(i, 1) = columns_(i);
      }
    }
    return all;
  }

  /// For parsers: lists that end at `row_ends`, which it trusts.
  SparseArray(detail::Unset, Array<std::int64_t, batch> row_ends, Values values)
      : row_ends_(std::move(row_ends)), values_(std::move(values)) {
    number_entries();
  }

  // As a composite value.
  static constexpr int part_count = detail::values_part + (Element<T> ? 1 : 2);

  SparseArray(detail::Unset, const detail::Buffer* parts)
      : row_ends_(detail::copy_out<decltype(row_ends_)>(parts[detail::row_ends_part])),
        columns_(detail::copy_out<decltype(columns_)>(parts[detail::columns_part])),
        width_(detail::copy_out<decltype(width_)>(parts[detail::width_part])),
        values_(detail::dense_from_parts<Values>(parts + detail::values_part)) {}

  detail::Buffer part(int index) const {
    if (index == detail::row_ends_part) return detail::buffer_of(row_ends_);
    if (index == detail::columns_part) return detail::buffer_of(columns_);
    if (index == detail::width_part) return detail::buffer_of(width_);
    return detail::dense_part(values_, index - detail::values_part);
  }

  template <Text Name, class X>
  static constexpr auto check_given() {
    if constexpr (std::same_as<X, SparseArray>) {
      return detail::Ok{};
    } else {
      return detail::make_compile_error<detail::Diagnostic(
          Name.view(), "a sparse input needs a SparseArray of its dtype", dtype<T>)>();
    }
  }

 private:
  static Values values_from(const std::vector<T>& all) {
    if constexpr (Element<T>) {
      Values values(detail::Unset{}, {std::ssize(all)});
      std::copy(all.begin(), all.end(), values.data());
      return values;
    } else {
      return Values(all);
    }
  }

  /// Gives each value its position in its row as its column.
  void number_entries() {
    columns_ = decltype(columns_)(detail::Unset{}, {values_.size()});
    std::int64_t* column = columns_.data();
    Index longest = 0;
    for (Index row = 0; row < row_ends_.size(); ++row) {
      const Index length = detail::range_ending_at(row_ends_.data(), row).size();
      for (Index position = 0; position < length; ++position) *column++ = position;
      longest = std::max(longest, length);
    }
    width_() = longest;
  }

  Array<std::int64_t, batch> row_ends_;
  Array<std::int64_t, detail::entries> columns_;
  Array<std::int64_t> width_;
  Values values_;
};

}  // namespace tenon
