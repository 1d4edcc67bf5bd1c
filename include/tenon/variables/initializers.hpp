/// How variables get their first values.
///
/// Random values depend only on the graph's seed and the variable's full name, or on a `seed` given here alone.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <tenon/array/array.hpp>
#include <tenon/core/random.hpp>
#include <tenon/graph/eval.hpp>
#include <tenon/graph/node.hpp>
#include <tenon/variables/distribution.hpp>

namespace tenon {

/// A distribution or its name, an array, a tensor, or a callable: `() -> array`, or `(Index position, Random&) ->
/// number` with or without the second parameter.
class Initializer {
 public:
  Initializer() = default;
  Initializer(const detail::Distribution& distribution) : distribution_(distribution) {}
  Initializer(const char* name) : Initializer(std::string_view(name)) {}
  Initializer(const std::string& name) : Initializer(std::string_view(name)) {}
  Initializer(std::string_view name);

  template <Concrete X>
  Initializer(const X& values) : Initializer([held = detail::ArrayFor<X>(values)]() -> const auto& { return held; }) {}

  /// The tensor is evaluated as each variable is created.
  template <Symbolic X>
  Initializer(const X& tensor) : Initializer([tensor] { return eval(tensor); }) {}

  template <class Make>
    requires Concrete<std::invoke_result_t<Make&>> && (!Concrete<Make>)
  Initializer(Make make)
      : custom_([make](std::string_view name, const detail::Buffer& buffer, Random&) mutable {
          const auto& made = make();
          copy_values(name, detail::buffer_of(detail::contiguous(made)), buffer);
        }) {}

  template <class Element>
    requires(!Operand<Element> && (std::invocable<Element&, Index> || std::invocable<Element&, Index, Random&>))
  Initializer(Element element)
      : custom_([element](std::string_view name, const detail::Buffer& buffer, Random& random) mutable {
          for (Index i = 0; i < buffer.shape.size(); ++i) {
            if constexpr (std::invocable<Element&, Index>) {
              set_element(name, buffer, i, element(i));
            } else {
              set_element(name, buffer, i, element(i, random));
            }
          }
        }) {}

  explicit operator bool() const { return distribution_ || custom_; }

  /// A distribution is drawn from when the variable is first read. The user's code runs now, while all that it
  /// refers to is alive.
  [[gnu::cold]] void attach(std::string_view name, detail::Storage& storage, std::uint64_t seed) const {
    if (custom_) {
      Random random(seed);
      custom_(name, storage.resize(storage.shape), random);
      return storage.mark_changed();
    }
    const detail::Distribution distribution = distribution_.value_or(detail::Distribution{});
    distribution.validate(detail::join({"variable ", name}), storage.dtype);
    storage.initialize = [distribution, seed](const detail::Buffer& buffer) { distribution.fill(buffer, seed); };
  }

 private:
  [[gnu::cold]] static void copy_values(std::string_view name, const detail::Buffer& from, const detail::Buffer& to) {
    if (from.dtype != to.dtype)
      detail::fail({"variable ", name, ": dtypes differ: it is ", to.dtype, " but its initializer is ", from.dtype});
    if (from.shape != to.shape)
      detail::fail({"variable ", name, ": shapes differ: it is ", to.shape, " but its initializer is ", from.shape});
    detail::copy_bytes(to.data, from.data, from.bytes());
  }

  static void set_element(std::string_view name, const detail::Buffer& buffer, Index position, long double number) {
    if (!detail::holds_number(buffer.dtype, number))
      detail::fail({"variable ", name, ": element ", position, " does not fit ", buffer.dtype, ", got ",
                    static_cast<double>(number)});
    detail::store_number(buffer, position, number);
  }

  std::optional<detail::Distribution> distribution_;
  std::function<void(std::string_view, const detail::Buffer&, Random&)> custom_;
};

inline Initializer constant(long double value) {
  return detail::Distribution{.first = value};
}

inline Initializer zeros() {
  return constant(0);
}

inline Initializer ones() {
  return constant(1);
}

/// On [minval, maxval). `maxval` defaults to 1 for floats, and is required for integers.
inline Initializer uniform(double minval = 0, std::optional<double> maxval = {}, Seed seed = {}) {
  return detail::Distribution{detail::Distribution::Kind::uniform, minval, maxval, seed};
}

/// Uniform on +-factor * sqrt(3 / n), where n is the product of all sizes but the last.
inline Initializer uniform_scaling(double factor = 1, Seed seed = {}) {
  return detail::Distribution{detail::Distribution::Kind::uniform_scaling, factor, {}, seed};
}

inline Initializer normal(double mean = 0, double stddev = 0.02, Seed seed = {}) {
  return detail::Distribution{detail::Distribution::Kind::normal, mean, stddev, seed};
}

/// Redraws anything more than two standard deviations from the mean, and does not rescale.
inline Initializer truncated_normal(double mean = 0, double stddev = 0.02, Seed seed = {}) {
  return detail::Distribution{detail::Distribution::Kind::truncated_normal, mean, stddev, seed};
}

/// Uniform on +-sqrt(3 * factor / fan), or else a truncated normal with stddev sqrt(1.3 * factor / fan).
inline Initializer variance_scaling(double factor = 2, FanMode mode = FAN_IN, bool uniform = false, Seed seed = {}) {
  using Kind = detail::Distribution::Kind;
  return detail::Distribution{uniform ? Kind::scaled_uniform : Kind::scaled_normal, factor, {}, seed, mode};
}

inline Initializer xavier(bool uniform = true, Seed seed = {}) {
  return variance_scaling(1, FAN_AVG, uniform, seed);
}

[[gnu::cold]] inline Initializer::Initializer(std::string_view name) {
  const std::pair<std::string_view, Initializer> known[]{{"zeros", zeros()},
                                                         {"ones", ones()},
                                                         {"uniform", uniform()},
                                                         {"uniform_scaling", uniform_scaling()},
                                                         {"normal", normal()},
                                                         {"truncated_normal", truncated_normal()},
                                                         {"variance_scaling", variance_scaling()},
                                                         {"xavier", xavier()}};
  std::string names;
  for (const auto& [own, initializer] : known) {
    if (detail::equal_ignoring_case(name, own)) *this = initializer;
    names += detail::join({names.empty() ? "" : ", ", own});
  }
  if (!*this) detail::fail({"unknown initializer \"", name, "\"; the known ones are ", names});
}

}  // namespace tenon
