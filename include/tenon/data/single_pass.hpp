/// Detects a source that does not restart at its first element: by its type if possible, and otherwise at run time.
#pragma once

#include <mutex>
#include <optional>
#include <ranges>
#include <type_traits>
#include <utility>

#include <tenon/core/error.hpp>
#include <tenon/data/fingerprint.hpp>

namespace tenon::detail {

template <class R>
constexpr bool is_single_pass_range();

/// Views that store the read position, and adaptors of those.
template <class R>
inline constexpr bool is_single_pass_view = false;
template <class Value, class Char, class CharTraits>
inline constexpr bool is_single_pass_view<std::ranges::basic_istream_view<Value, Char, CharTraits>> = true;
template <class Iterator, class Sentinel, auto Kind>
inline constexpr bool is_single_pass_view<std::ranges::subrange<Iterator, Sentinel, Kind>> = true;
template <template <class...> class Adaptor, class... Base>
inline constexpr bool is_single_pass_view<Adaptor<Base...>> = (is_single_pass_range<Base>() || ...);
template <template <class, auto> class Adaptor, class Base, auto Parameter>
inline constexpr bool is_single_pass_view<Adaptor<Base, Parameter>> = is_single_pass_range<Base>();

/// An input range is not necessarily single-pass: a file reader's `begin()` reopens its file.
template <class R>
constexpr bool is_single_pass_range() {
  if constexpr (!std::ranges::input_range<R> || std::ranges::forward_range<R>) {
    return false;
  } else if constexpr (requires { typename R::promise_type; }) {
    return true;
  } else if constexpr (std::ranges::view<R>) {
    return is_single_pass_view<R>;
  } else {
    return false;
  }
}

/// Compares the passes over one source. A consumed source is empty after a complete pass, and starts at a later
/// element after an incomplete one.
class RestartCheck {
 public:
  explicit RestartCheck(bool is_single_pass) : is_single_pass_(is_single_pass) {}

  /// Precedes `begin()`, whose second call on a coroutine is undefined behavior.
  void begin_pass() {
    const std::lock_guard lock(mutex_);
    if (std::exchange(has_begun_, true) && is_single_pass_) throw_error("is single-pass, and cannot be read again");
  }

  void check_emptiness(bool is_empty) {
    const std::lock_guard lock(mutex_);
    if (is_empty && had_elements_) throw_error("is empty when it is read again");
    had_elements_ = !is_empty;
  }

  void check_first_element(const Fingerprint& actual) {
    const std::lock_guard lock(mutex_);
    if (incomplete_pass_start_ && *incomplete_pass_start_ != actual)
      throw_error("does not restart at its first element when it is read again");
    incomplete_pass_start_ = actual;
  }

  void complete_pass() {
    const std::lock_guard lock(mutex_);
    incomplete_pass_start_.reset();
  }

 private:
  [[noreturn]] static void throw_error(const char* cause) {
    fail({"dataset: the range ", cause, "; pass a function that opens a new range for each pass"});
  }

  std::mutex mutex_;
  bool is_single_pass_;
  bool has_begun_ = false;
  bool had_elements_ = false;
  std::optional<Fingerprint> incomplete_pass_start_;
};

}  // namespace tenon::detail
