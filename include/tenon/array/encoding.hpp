/// How files store elements, and the conversions from there to the library's dtypes.
///
/// Floats convert to floats and integers to integers. A value that its new type cannot hold is refused.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>
#include <utility>

#include <tenon/kernels/call.hpp>
#include <tenon/kernels/eigen_core.hpp>

namespace tenon::detail {

static_assert(std::endian::native == std::endian::little, "Tenon needs a little-endian machine");

struct Encoding {
  enum class Form : std::uint8_t { plain, float16, bfloat16 };

  Dtype dtype;  ///< the narrowest that holds every value
  Form form = Form::plain;

  constexpr Index bytes() const { return form == Form::plain ? dtype.bytes : 2; }
  friend constexpr bool operator==(Encoding, Encoding) = default;

  constexpr bool converts_to(Dtype target) const {
    return dtype.is_floating() == target.is_floating() &&
           (dtype == tenon::dtype<bool>) == (target == tenon::dtype<bool>);
  }

  /// Whether the bytes can be used as they are. A bool's cannot: any but 0 and 1 would be undefined behaviour.
  constexpr bool is_native(Dtype target) const { return *this == Encoding{target} && target != tenon::dtype<bool>; }
};

/// The product of `unit` and the sizes, or nothing if that, or the product of the nonzero sizes, overflows.
inline std::optional<Index> checked_product(const Extents& shape, Index unit) {
  Index total = unit;
  for (const Index size : shape) {
    if (size != 0 && __builtin_mul_overflow(total, size, &total)) return std::nullopt;
  }
  return shape.size() == 0 ? 0 : total;
}

template <class To, class From>
bool keeps_value(From value) {
  if constexpr (Floating<To>) {
    return !std::isfinite(value) || std::isfinite(static_cast<To>(value));
  } else if constexpr (Integer<To>) {
    return std::in_range<To>(value);
  } else {
    return true;
  }
}

/// `Stored` is read from any address, and widened to `From`.
template <class Stored, class From, class To>
bool convert_each(const std::byte* from, To* to, Index count) {
  bool fits = true;
  for (Index i = 0; i < count; ++i) {
    Stored stored;
    std::memcpy(static_cast<void*>(&stored), from + i * Index{sizeof stored}, sizeof stored);
    const auto value = static_cast<From>(stored);
    fits &= keeps_value<To>(value);
    to[i] = static_cast<To>(value);
  }
  return fits;
}

/// Fills `to`, for whose dtype `converts_to` must hold. False if a value is out of range.
[[nodiscard]] inline bool convert(const std::byte* from, Encoding encoding, const Buffer& to) {
  const Index count = to.shape.size();
  if (encoding.is_native(to.dtype)) {
    copy_bytes(to.data, from, to.bytes());
    return true;
  }
  return with_element_type(to.dtype, [&]<class To>(To) {
    if constexpr (Floating<To>) {
      if (encoding.form == Encoding::Form::float16) return convert_each<Eigen::half, float>(from, to.as<To>(), count);
      if (encoding.form == Encoding::Form::bfloat16)
        return convert_each<Eigen::bfloat16, float>(from, to.as<To>(), count);
    }
    return with_element_type(encoding.dtype, [&]<class From>(From) {
      if constexpr ((Floating<From> && Floating<To>) || (Integer<From> && Integer<To>)) {
        return convert_each<From, From>(from, to.as<To>(), count);
      } else if constexpr (std::same_as<From, To>) {
        return convert_each<std::uint8_t, std::uint8_t>(from, to.as<To>(), count);
      } else {
        return false;
      }
    });
  });
}

}  // namespace tenon::detail
