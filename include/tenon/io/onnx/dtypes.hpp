/// Operations for the dtypes that ONNX's schemas or ONNX Runtime's kernels leave out.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include <tenon/io/onnx/builder.hpp>

namespace tenon::detail::onnx {

/// Whether ONNX Runtime has `type` for float but not for double.
inline bool lacks_double_kernel(std::string_view type) {
  static constexpr std::string_view types[]{"Atan", "AveragePool", "Conv", "ConvTranspose",
                                            "Erf",  "GRU",         "LSTM", "Resize"};
  return std::ranges::contains(types, type);
}

inline bool is_unsigned(Dtype type) {
  return with_element_type(type, []<class T>(T) { return std::is_unsigned_v<T>; });
}

/// A dtype that every operator supports, and that holds every bit pattern of `type`.
inline Dtype get_compute_dtype(Dtype type) {
  if (type.is_floating() || type == dtype<std::int32_t>) return type;
  return type.bytes < 4 ? dtype<std::int32_t> : dtype<std::int64_t>;
}

inline Name convert(Builder& builder, const Name& x, Dtype from, Dtype to) {
  return from == to ? x : builder.cast(x, to);
}

/// Maps uint64 to the bit patterns that have the same order as int64, and back.
inline Name flip_top_bit(Builder& builder, const Name& x) {
  return builder.add("Add", {x, builder.typed_scalar(std::uint64_t{1} << 63)});
}

/// Converts to the compute dtype and preserves the order of the values.
inline Name to_ordered(Builder& builder, const Name& x, Dtype type) {
  return convert(builder, type == dtype<std::uint64_t> ? flip_top_bit(builder, x) : x, type, get_compute_dtype(type));
}

/// The inverse of `to_ordered`.
inline Name from_ordered(Builder& builder, const Name& x, Dtype type) {
  const Name result = convert(builder, x, get_compute_dtype(type), type);
  return type == dtype<std::uint64_t> ? flip_top_bit(builder, result) : result;
}

/// `Where`, for branches of any dtype.
inline Name select_values(Builder& builder, const Name& condition, const Name& if_true, const Name& if_false,
                          Dtype type) {
  const Dtype compute = get_compute_dtype(type);
  const Name result = builder.add(
      "Where", {condition, convert(builder, if_true, type, compute), convert(builder, if_false, type, compute)});
  return convert(builder, result, compute, type);
}

/// From a float to an integer, ONNX leaves NaN and values out of range undefined. Here they give 0 and saturate.
inline Name cast_saturating(Builder& builder, const Name& x, Dtype from, Dtype to) {
  return with_element_type(to, [&]<class T>(T) {
    if constexpr (Integer<T>) {
      using Limits = std::numeric_limits<T>;
      if (from.is_floating()) {
        const Name is_too_large =
            builder.add("GreaterOrEqual", {x, builder.scalar(from, std::ldexp(1.0, Limits::digits))});
        const Name is_replaced = builder.add("Or", {is_too_large, builder.add("IsNaN", {x})});
        const Name bounded = builder.add("Max", {x, builder.scalar(from, static_cast<double>(Limits::min()))});
        const Name in_range = builder.add("Where", {is_replaced, builder.scalar(from, 0), bounded});
        return select_values(builder, is_too_large, builder.typed_scalar(Limits::max()), builder.cast(in_range, to),
                             to);
      }
    }
    return builder.cast(x, to);
  });
}

}  // namespace tenon::detail::onnx
