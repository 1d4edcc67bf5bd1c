/// `AnyFeature`: one feature of a batch, as parsers collect it and as they return it for an `AnySignature`.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <tenon/features/signature.hpp>

namespace tenon {
namespace detail {

/// A feature's values so far. It uses the one list that suits its dtype.
struct FeatureColumn {
  std::vector<std::int64_t> integers;  ///< for strings, where each ends in `bytes`
  std::vector<double> floats;
  std::string bytes;
  std::vector<std::int64_t> row_ends;  ///< if the length is variable

  Index size() const { return std::ssize(integers) + std::ssize(floats); }

  void add(std::int64_t value) { integers.push_back(value); }
  void add(double value) { floats.push_back(value); }
  void add(std::string_view text) { integers.push_back(std::ssize(bytes.append(text))); }

  void add(const FeatureValues& values, Range range) {
    std::visit(
        [&](const auto& list) {
          for (Index i = range.begin; i < range.end; ++i) add(list[i]);
        },
        values);
  }

  void append(const FeatureColumn& later) {
    for (const std::int64_t end : later.row_ends) row_ends.push_back(size() + end);
    const auto added = integers.insert(integers.end(), later.integers.begin(), later.integers.end());
    if (!bytes.empty()) std::for_each(added, integers.end(), [&](std::int64_t& end) { end += std::ssize(bytes); });
    floats.insert(floats.end(), later.floats.begin(), later.floats.end());
    bytes += later.bytes;
  }

  void truncate(Index count) {
    integers.resize(std::min(count, std::ssize(integers)));
    floats.resize(std::min(count, std::ssize(floats)));
    if (!bytes.empty()) bytes.resize(integers.empty() ? 0 : integers.back());
  }
};

}  // namespace detail

class AnyFeature {
 public:
  /// For parsers. `column` holds `rows` examples that fit `signature`.
  AnyFeature(const AnySignature& signature, Index rows, detail::FeatureColumn column)
      : dtype_(signature.dtype()), is_sparse_(signature.is_sparse()), column_(std::move(column)) {
    extents_ = is_sparse_ ? Extents{rows, 0} : detail::extents_of(*signature.shape());
    extents_[0] = rows;
    for (Index row = 0; is_sparse_ && row < rows; ++row)
      extents_[1] = std::max(extents_[1], detail::range_ending_at(row_ends().data(), row).size());
  }

  AnySignature signature() const {
    return is_sparse_ ? AnySignature::sparse(dtype_) : AnySignature(dtype_, detail::dims_of(extents_));
  }

  /// If it is sparse, `[batch, longest]`.
  const Extents& extents() const { return extents_; }

  /// Where in `values()` each example of a sparse feature ends.
  const std::vector<std::int64_t>& row_ends() const { return column_.row_ends; }

  FeatureValues values() const {
    if (dtype_.is_floating()) return column_.floats;
    if (dtype_ != dtype<std::string>) return column_.integers;
    const auto strings = dense<StringArray<detail::entries>>({column_.size()});
    return std::vector<std::string>(strings.begin(), strings.end());
  }

  /// A typed copy. Throws unless `typed` is compatible.
  template <TypedSignature S>
  S::Batch as(const S& typed) const {
    using Batch = S::Batch;
    if (!typed.is_compatible_with(*this))
      detail::fail({"as: the feature is ", signature().text(), ", not ", S::value.text()});
    if constexpr (S::is_sparse()) {
      auto ends = detail::copy_out<Array<std::int64_t, batch>>(buffer_over(row_ends(), {extents_[0]}));
      return {detail::Unset{}, std::move(ends), dense<typename Batch::Values>({column_.size()})};
    } else {
      return dense<Batch>(extents_);
    }
  }

 private:
  template <class List>
  static detail::Buffer buffer_over(const List& list, const Extents& extents) {
    using T = List::value_type;
    return {const_cast<T*>(list.data()), extents, dtype<T>};
  }

  template <class Result>
  Result dense(const Extents& extents) const {
    using T = dtype_of<Result>;
    if constexpr (Element<T>) {
      Result result(detail::Unset{}, extents);
      if constexpr (Floating<T>) {
        std::copy(column_.floats.begin(), column_.floats.end(), result.data());
      } else {
        std::copy(column_.integers.begin(), column_.integers.end(), result.data());
      }
      return result;
    } else {
      const detail::Buffer parts[]{buffer_over(column_.integers, extents),
                                   buffer_over(column_.bytes, {std::ssize(column_.bytes)})};
      return {detail::Unset{}, parts};
    }
  }

  Dtype dtype_;
  bool is_sparse_;
  Extents extents_;
  detail::FeatureColumn column_;
};

}  // namespace tenon
