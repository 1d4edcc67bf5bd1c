/// One mistake, one compiler error.
///
/// Inner functions return a `CompileError`, whose template argument is the message. The function that the user called
/// passes its result through `checked`, where the only `static_assert` is, so the error is two frames from the user's
/// line. What comes out is a `Poison`, which every op accepts without a further error. g++ quotes the whole call of
/// `checked`, so that is kept on one line.
#pragma once

#include <concepts>
#include <iosfwd>
#include <string_view>
#include <type_traits>
#include <utility>

#include <tenon/core/dims.hpp>
#include <tenon/core/dtype.hpp>

namespace tenon {

/// The result of an expression whose mistake has been reported. No program that holds one compiles.
struct [[maybe_unused]] Poison {
  template <class... Arguments>
  const Poison& operator()(const Arguments&...) const {
    return *this;
  }
  template <class... Arguments>
  void run(const Arguments&...) const {}
  template <class... Arguments>
  void reserve(const Arguments&...) const {}
  template <class... Indices>
  const Poison& operator[](const Indices&...) const {
    return *this;
  }
  void reset_state() const {}

  const Poison& snapshot() const { return *this; }
  const Poison& item() const { return *this; }
  const Poison& name() const { return *this; }
  const Poison* data() const { return this; }
  const Poison* begin() const { return this; }
  const Poison* end() const { return this; }
  Index size() const { return 0; }
  Index extent(int) const { return 0; }

  template <Number T>
  operator T() const {
    return {};
  }

  friend std::ostream& operator<<(std::ostream& stream, const Poison&) { return stream; }
};

template <class X>
concept Poisoned = std::is_base_of_v<Poison, std::remove_cvref_t<X>>;

template <auto Message>
struct CompileError : Poison {};

namespace detail {

/// The sentence `context: rule: a, b and c; fix`. The text of `rule` after a semicolon is the fix.
/// A string literal among the operands labels the next one: `got [2, 3], expected [3, 2]`.
struct Diagnostic {
  Phrase<1024> message;

  constexpr Diagnostic() = default;

  template <class... Operands>
  constexpr explicit Diagnostic(std::string_view context, std::string_view rule, const Operands&... operands) {
    constexpr bool has_labels = (std::is_array_v<Operands> || ...);
    const std::size_t fix_offset = std::min(rule.find("; "), rule.size());
    message << context << ": " << rule.substr(0, fix_offset);

    std::string_view separator = ": ";
    bool follows_dtype = false;
    std::size_t remaining_count = sizeof...(Operands);
    [[maybe_unused]] const auto add_operand = [&]<class Operand>(const Operand& operand) {
      message << (follows_dtype && std::same_as<Operand, Dims> ? " " : separator);
      append(operand);
      follows_dtype = std::same_as<Operand, Dtype>;
      --remaining_count;
      separator = std::is_array_v<Operand> ? " " : remaining_count == 1 && !has_labels ? " and " : ", ";
    };
    (add_operand(operands), ...);
    message << rule.substr(fix_offset);
  }

 private:
  constexpr void append(Dtype type) { message << type.name(); }
  constexpr void append(const Dims& dims) { message << describe(dims).view(); }
  constexpr void append(Index number) { message << number; }
  constexpr void append(std::string_view text) { message << text; }
};

inline constexpr std::string_view ensure_shape_fix = "; if the sizes are equal at run time, use ensure_shape";

/// A `diagnostic` that depends on no template parameter needs a `Subject` that does, or clang reports it at once.
template <auto diagnostic, class... Subject>
constexpr auto make_compile_error() {
  return CompileError<text_of<diagnostic.message.length + 1U>(diagnostic.message.view())>{};
}

/// `checked<false>` passes an error on, for a caller that will report it.
template <bool Reports = true, class Result>
constexpr Result checked(Result result) {
  return result;
}

// A computed message is C++26, which both compilers accept as an extension.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wc++26-extensions"
template <bool Reports = true, auto Message>
  requires Reports
constexpr Poison checked(CompileError<Message>) {
  static_assert(false, Message.view());
  return {};
}
#pragma GCC diagnostic pop

/// The first poisoned argument, so that an error propagates unchanged.
template <class First, class... Rest>
constexpr auto first_poison(const First& first, const Rest&... rest) {
  if constexpr (Poisoned<First>) {
    return first;
  } else {
    return first_poison(rest...);
  }
}

/// The result of a check that passed.
struct Ok {};

template <class... Result>
constexpr auto find_first_error(const Result&... results) {
  if constexpr ((Poisoned<Result> || ...)) {
    return first_poison(results...);
  } else {
    return Ok{};
  }
}

}  // namespace detail
}  // namespace tenon
