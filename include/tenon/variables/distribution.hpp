/// The distributions behind the initializers.
///
/// A shape [..., a, b] has fan-in a * r and fan-out b * r, where r is the product of the leading sizes.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>

#include <tenon/core/random.hpp>
#include <tenon/kernels/call.hpp>

namespace tenon {

enum class FanMode : std::uint8_t { fan_in, fan_out, fan_average };
inline constexpr FanMode FAN_IN = FanMode::fan_in;
inline constexpr FanMode FAN_OUT = FanMode::fan_out;
inline constexpr FanMode FAN_AVG = FanMode::fan_average;

using Seed = std::optional<std::uint64_t>;

namespace detail {

[[gnu::cold, gnu::noinline]] inline void store_number(const Buffer& buffer, Index position, long double number) {
  with_element_type(buffer.dtype, [&]<class T>(T) { buffer.as<T>()[position] = static_cast<T>(number); });
}

[[gnu::cold]] inline bool holds_number(Dtype type, long double number) {
  if (type.is_floating()) return true;
  const bool is_signed = type.kind == Dtype::Kind::signed_integer;
  const long double limit = std::ldexp(1.0L, type == dtype<bool> ? 1 : 8 * type.bytes - (is_signed ? 1 : 0));
  return number == std::floor(number) && number >= (is_signed ? -limit : 0) && number < limit;
}

struct Distribution {
  enum class Kind : std::uint8_t {
    constant,
    uniform,
    normal,
    truncated_normal,
    uniform_scaling,
    scaled_uniform,
    scaled_normal
  };

  Kind kind = Kind::constant;
  long double first = 0;           ///< the value, the minimum, the mean or the factor; wide enough for any integer
  std::optional<double> second{};  ///< the maximum or the standard deviation
  Seed seed{};
  FanMode mode = FanMode::fan_in;

  /// Throws unless a variable of this dtype can be drawn from it. `context` opens the error.
  [[gnu::cold]] void validate(const std::string& context, Dtype type) const {
    const auto start = static_cast<double>(first);
    if (kind == Kind::constant) {
      if (!holds_number(type, first)) fail({context, ": the constant ", start, " does not fit ", type});
      return;
    }
    if (kind == Kind::uniform) return validate_uniform(context, type);
    if (!type.is_floating()) fail({context, ": the initializer needs float or double, not ", type});
    if (kind == Kind::normal || kind == Kind::truncated_normal) {
      require_range(std::isfinite(start), context, "mean", "finite", start);
      require_range(std::isfinite(*second) && *second >= 0, context, "stddev", "finite and >= 0", *second);
    } else {
      require_range(mode <= FAN_AVG, context, "mode", "FAN_IN, FAN_OUT or FAN_AVG", std::to_underlying(mode));
      require_range(std::isfinite(start) && start >= 0, context, "factor", "finite and >= 0", start);
    }
  }

  [[gnu::cold]] void validate_uniform(const std::string& context, Dtype type) const {
    if (!second && !type.is_floating()) fail({context, ": uniform needs a maxval for ", type});
    const auto minval = static_cast<double>(first);
    const double maxval = second.value_or(1);
    const bool fits = holds_number(type, minval) && holds_number(type, maxval - 1.0L) && std::isfinite(minval) &&
                      std::isfinite(maxval);
    if (fits && rounded(type, minval) < rounded(type, maxval)) return;
    fail({context, fits ? ": uniform needs minval below maxval for " : ": uniform's bounds do not fit ", type,
          ", got minval ", minval, " and maxval ", maxval});
  }

  [[gnu::cold]] void fill(const Buffer& buffer, std::uint64_t own_seed) const {
    const Distribution plain = for_shape(buffer.shape);
    Random random(seed.value_or(own_seed));
    if (plain.kind == Kind::constant && plain.first == 0) return zero_bytes(buffer.data, buffer.bytes());
    const Index size = buffer.shape.size();
    if (plain.kind != Kind::constant && buffer.dtype == dtype<float>)
      return plain.fill_floats(buffer.as<float>(), size, random);
    for (Index i = 0; i < size; ++i)
      store_number(buffer, i,
                   plain.kind == Kind::constant ? plain.first
                                                : plain.draw(random, buffer.dtype, static_cast<double>(plain.first)));
  }

  static double rounded(Dtype type, double number) {
    return type == dtype<float> ? static_cast<float>(number) : number;
  }

  /// The distribution that a scaling rule comes to for this shape.
  [[gnu::cold]] Distribution for_shape(const Extents& shape) const {
    if (kind < Kind::uniform_scaling) return *this;
    if (first == 0) return {};
    const auto size = static_cast<double>(shape.size());
    const double in = shape.rank < 2 ? size : static_cast<double>(shape.rows());
    const double out = shape.rank < 2 ? size : static_cast<double>(shape.product(0, shape.rank - 2) * shape[-1]);
    const double fan = std::max(1.0, mode == FAN_IN ? in : mode == FAN_OUT ? out : (in + out) / 2);
    const auto factor = static_cast<double>(first);
    if (kind == Kind::scaled_normal) return {Kind::truncated_normal, 0, std::sqrt(1.3 * factor / fan)};
    const double rows = std::max(1.0, static_cast<double>(shape.rows()));
    const double bound = kind == Kind::scaled_uniform ? std::sqrt(3 * factor / fan) : factor * std::sqrt(3 / rows);
    return {Kind::uniform, -bound, bound};
  }

  /// Nearly all weights come this way, which is many times as fast as one `store_number` each.
  [[gnu::hot, gnu::noinline]] void fill_floats(float* values, Index size, Random random) const {
    const auto start = static_cast<double>(first);
    for (Index i = 0; i < size; ++i) values[i] = static_cast<float>(draw(random, dtype<float>, start));
  }

  double draw(Random& random, Dtype type, double start) const {
    const double other = second.value_or(1);
    while (true) {
      if (kind == Kind::uniform) {
        const double value = start + (other - start) * random.uniform();
        if (rounded(type, value) < rounded(type, other)) return type.is_floating() ? value : std::floor(value);
      } else if (const double z = random.normal(); kind == Kind::normal || std::abs(z) <= 2) {
        return start + other * z;
      }
    }
  }
};

}  // namespace detail

}  // namespace tenon
