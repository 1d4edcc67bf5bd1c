/// Builds the messages of run-time errors.
#pragma once

#include <bit>
#include <charconv>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include <tenon/core/dims.hpp>
#include <tenon/core/dtype.hpp>
#include <tenon/core/exception.hpp>

namespace tenon {

namespace detail {

/// One part of a message. It is formatted only when the message is, so that checks stay small.
class FormatArgument {
 public:
  FormatArgument(std::string_view text) : data_(text.empty() ? "" : text.data()), value_(std::ssize(text)) {}
  FormatArgument(const char* text) : data_(text), value_(is_literal) {}
  FormatArgument(const std::string& text) : data_(&text), value_(is_string) {}
  [[gnu::noinline]] FormatArgument(Dtype type) : FormatArgument(type.name()) {}
  FormatArgument(Integer auto number) : data_(nullptr), value_(static_cast<Index>(number)) {}
  FormatArgument(float number) : data_(&float_tag), value_(std::bit_cast<std::int64_t>(double{number})) {}
  FormatArgument(double number) : data_(&double_tag), value_(std::bit_cast<std::int64_t>(number)) {}
  FormatArgument(const Dims& dims) : data_(&dims), value_(is_dims) {}
  FormatArgument(const Extents& extents) : data_(&extents), value_(is_extents) {}

  [[gnu::cold]] void append_to(std::string& message) const {
    if (!data_) {
      message += (Phrase<24>{} << value_).view();
    } else if (data_ == &float_tag || data_ == &double_tag) {
      append_floating_point(message);
    } else if (value_ == is_dims || value_ == is_extents) {
      message += describe(value_ == is_dims ? as<Dims>() : dims_of(as<Extents>())).view();
    } else if (value_ == is_string) {
      message += as<std::string>();
    } else {
      const auto* text = static_cast<const char*>(data_);
      message += value_ == is_literal ? std::string_view(text) : std::string_view(text, value_);
    }
  }

 private:
  // Two words, because a program holds hundreds of messages, and the code to build them adds up.
  enum Kind : Index { is_literal = -1, is_string = -2, is_dims = -3, is_extents = -4 };

  static constexpr char float_tag = 'f';
  static constexpr char double_tag = 'd';

  /// The shortest text that parses back to the same value.
  void append_floating_point(std::string& message) const {
    char text[32];
    const auto number = std::bit_cast<double>(value_);
    const auto [end, _] = data_ == &float_tag ? std::to_chars(text, std::end(text), static_cast<float>(number))
                                              : std::to_chars(text, std::end(text), number);
    message.append(text, end);
  }

  template <class X>
  const X& as() const {
    return *static_cast<const X*>(data_);
  }

  const void* data_;    ///< null for an integer, and a tag for a floating-point number
  std::int64_t value_;  ///< the number's bits, a text's length, or a `Kind`
};

[[gnu::cold, gnu::noinline]] inline std::string join(std::initializer_list<FormatArgument> pieces) {
  std::string message;
  for (const FormatArgument& piece : pieces) piece.append_to(message);
  return message;
}

[[noreturn, gnu::cold, gnu::noinline]] inline void fail(std::initializer_list<FormatArgument> pieces) {
  throw Error(join(pieces));
}

/// Throws `context: parameter must be constraint, got value` unless `is_valid`.
inline void require_range(bool is_valid, FormatArgument context, FormatArgument parameter, FormatArgument constraint,
                          FormatArgument value) {
  if (!is_valid) fail({context, ": ", parameter, " must be ", constraint, ", got ", value});
}

}  // namespace detail
}  // namespace tenon
