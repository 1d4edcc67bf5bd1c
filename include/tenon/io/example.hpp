/// Builds a serialized `tf.train.Example`: `writer.write(Example().add("id", 7).add("x", array).serialize())`.
#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <protozero/pbf_writer.hpp>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenon/array/array.hpp>
#include <tenon/array/encoding.hpp>
#include <tenon/io/example_format.hpp>

namespace tenon {

class Example {
 public:
  /// Takes a number or a string, or an array or a range of them. Integers are stored as int64, and floats as float32.
  template <class X>
  Example& add(std::string_view name, const X& value) {
    if constexpr (Number<X>) {
      return add_all(name, std::span(&value, 1));
    } else if constexpr (std::convertible_to<const X&, std::string_view>) {
      return add_all(name, std::initializer_list<std::string_view>{value});
    } else if constexpr (Concrete<X>) {
      return add_all(name, detail::contiguous(value));
    } else {
      return add_all(name, value);
    }
  }

  template <class T>
  Example& add(std::string_view name, std::initializer_list<T> values) {
    return add_all(name, values);
  }

  /// Features are in the order of their names, so equal examples have equal bytes.
  std::string serialize() const {
    using namespace detail::example;
    std::string entries;
    protozero::pbf_writer features(entries);
    for (const auto& [name, feature] : features_) {
      protozero::pbf_writer entry(features, entry_field);
      entry.add_string(key_field, name);
      entry.add_message(feature_field, feature);
    }
    return message_with(features_field, entries);
  }

 private:
  /// Unlike a nested writer, this keeps a message that is empty.
  static std::string message_with(protozero::pbf_tag_type field, const std::string& inner) {
    std::string message;
    protozero::pbf_writer(message).add_message(field, inner);
    return message;
  }

  template <class Stored, class Values>
  static std::vector<Stored> stored_as(std::string_view name, const Values& values) {
    std::vector<Stored> stored;
    for (const std::ranges::range_value_t<const Values> value : values) {
      if (!detail::keeps_value<Stored>(+value))
        detail::fail({"Example: feature \"", name, "\": value ", stored.size(), " does not fit in ", dtype<Stored>});
      stored.push_back(static_cast<Stored>(value));
    }
    return stored;
  }

  template <class Values>
    requires std::ranges::input_range<const Values>
  Example& add_all(std::string_view name, const Values& values) {
    using namespace detail::example;
    using T = std::ranges::range_value_t<const Values>;
    if (!detail::is_utf8(name)) detail::fail({"Example: a feature's name must be UTF-8"});
    if (features_.contains(name)) detail::fail({"Example: feature \"", name, "\" is added twice"});
    std::string list;
    protozero::pbf_writer writer(list);
    Kind kind = bytes_list;
    if constexpr (Floating<T>) {
      const auto stored = stored_as<float>(name, values);
      writer.add_packed_float(value_field, stored.begin(), stored.end());
      kind = float_list;
    } else if constexpr (std::integral<T>) {
      const auto stored = stored_as<std::int64_t>(name, values);
      writer.add_packed_int64(value_field, stored.begin(), stored.end());
      kind = int64_list;
    } else {
      for (const auto& value : values) {
        const std::string_view text = value;
        writer.add_bytes(value_field, text.data(), text.size());
      }
    }
    features_.emplace(name, message_with(kind, list));
    return *this;
  }

  std::map<std::string, std::string, std::less<>> features_;
};

}  // namespace tenon
