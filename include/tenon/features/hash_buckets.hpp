/// `hash_buckets<Count>(x)`: an int64 from 0 to `Count - 1` for each string or integer, dense or sparse.
///
/// It is FarmHash's Fingerprint64 modulo `Count`, of an integer's decimal digits. That is fixed on every platform,
/// and is what `tf.strings.to_hash_bucket_fast` gives.
#pragma once

#include <farmhash.h>

#include <charconv>
#include <cstdint>
#include <string_view>

#include <tenon/features/parts.hpp>

namespace tenon {
namespace detail {

/// Operands: integers, or the ends and the bytes of strings.
struct HashBuckets {
  static constexpr Traits traits{.name = "hash_buckets", .takes = Takes::numbers};
  std::uint64_t count;

  template <class T>
  using Result = std::int64_t;

  Index work(const Call& call) const { return call.result.shape.size() * 16 * work_per_element; }

  template <class T>
  void run(const Call& call) const {
    call.threads.split(call.result.shape.size(), 1, [&](Range range) {
      for (Index i = range.begin; i < range.end; ++i) {
        char digits[24];
        const std::string_view text =
            call.inputs.size() == 1
                ? std::string_view(digits, std::to_chars(digits, std::end(digits), call.in<T>(0)[i]).ptr)
                : *StringIterator{call.in<std::int64_t>(0), call.in<char>(1), i};
        call.out<std::int64_t>()[i] =
            static_cast<std::int64_t>(::util::Fingerprint64(text.data(), text.size()) % count);
      }
    });
  }

  void describe(AttributeSink& sink) const { sink.add("count", {static_cast<Index>(count)}); }
};

/// The buckets of the values that start at part `first`.
template <class S, class X>
auto hash_parts(const HashBuckets& op, const X& x, int first) {
  const auto values = x.part(first);
  if constexpr (Element<dtype_of<X>>) {
    return apply_like<dtype_of<X>, S>(op, values, {values});
  } else {
    return apply_like<std::int64_t, S>(op, values, {values, x.part(first + 1)});
  }
}

}  // namespace detail

template <Index Count>
struct HashBucketsLayer : detail::TakesFeatures {
  static constexpr std::string_view kind = "hash_buckets";

  template <class Input>
  static constexpr Dim parameters{0};

  template <class X>
  auto operator()(const X& x) const {
    using namespace detail;
    constexpr HashBuckets op{static_cast<std::uint64_t>(Count)};
    if constexpr (Poisoned<X>) {
      return x;
    } else if constexpr (Count < 1) {
      return make_compile_error<Diagnostic(kind, "needs 1 bucket or more", Count), X>();
    } else if constexpr (Floating<dtype_of<X>> || std::same_as<dtype_of<X>, bool>) {
      return make_compile_error<Diagnostic(kind, "needs strings or integers", dtype<dtype_of<X>>)>();
    } else if constexpr (Sparse<X>) {
      const auto buckets = hash_parts<Shape<entries>>(op, x, values_part);
      return sparse_from<std::int64_t>(x.part(row_ends_part), x.part(columns_part), x.part(width_part),
                                       part_of(buckets));
    } else if constexpr (Operand<X>) {
      const auto& values = settled(x);
      return apply_like<dtype_of<X>, shape_of<X>>(op, part_of(values), {part_of(values)});
    } else {
      return hash_parts<shape_of<X>>(op, x, 0);
    }
  }
};

template <Index Count, class X>
  requires SparseOrStrings<X> || Operand<X>
auto hash_buckets(const X& x) {
  return detail::checked(HashBucketsLayer<Count>{}(x));
}

template <Index Count>
Layer<HashBucketsLayer<Count>> hash_buckets() {
  return {};
}

}  // namespace tenon
