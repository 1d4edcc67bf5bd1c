/// `check_nested_equal`: returns if two nested structures are equal, and else says where they first differ.
#pragma once

#include <algorithm>
#include <optional>
#include <sstream>
#include <string>
#include <utility>

#include <tenon/array/print.hpp>
#include <tenon/nested/zip.hpp>

namespace tenon {
namespace detail {

/// `==`, except that arrays are equal when their shapes and all their elements are, and tensors when they are one.
struct LeavesEqual {
  template <class X, class Y>
  bool operator()(const X& x, const Y& y) const {
    if constexpr (Concrete<X> && Concrete<Y>) {
      const auto& a = contiguous(x);
      const auto& b = contiguous(y);
      return a.extents() == b.extents() && std::equal(a.data(), a.data() + a.size(), b.data(), *this);
    } else if constexpr (requires { x.is(y); }) {
      return x.is(y);
    } else if constexpr (Integer<X> && Integer<Y>) {
      return std::cmp_equal(+x, +y);
    } else if constexpr (std::is_convertible_v<X, std::string_view> && std::is_convertible_v<Y, std::string_view>) {
      return std::string_view(x) == std::string_view(y);
    } else if constexpr (std::same_as<X, Y> && std::is_empty_v<X>) {
      return true;
    } else if constexpr (!Operand<X> && !Operand<Y> && requires { x == y; }) {
      return x == y;
    } else {
      return false;
    }
  }
};

template <class X>
std::string show(const X& leaf) {
  std::ostringstream text;
  text.precision(std::same_as<X, float> ? 9 : Number<X> ? 17 : 9);
  if constexpr (requires { text << leaf; }) {
    text << leaf;
  } else if constexpr (requires { leaf.has_value(), *leaf; }) {
    text << (leaf.has_value() ? show(*leaf) : "none");
  } else {
    text << (std::same_as<X, std::nullopt_t> ? "none" : "a value that cannot be printed");
  }
  return text.str();
}

}  // namespace detail

/// The structures are compared before any leaf. The order of a map's keys does not matter, and NaN differs from itself.
template <class X, class Y, class Equal = detail::LeavesEqual>
void check_nested_equal(const X& x, const Y& y, const Equal& eq_fn = {}) {
  using namespace detail;
  const auto pass = [](const auto&, const auto&, const Path&) { return Ok{}; };
  if constexpr (Poisoned<decltype(checked(zip<"check_nested_equal">(x, y, pass)))>) {
    checked(zip<"check_nested_equal">(x, y, pass));
  } else {
    zip<"check_nested_equal">(x, y, pass);
    zip<"check_nested_equal">(x, y, [&](const auto& a, const auto& b, const Path& path) {
      if (!eq_fn(a, b)) fail({"check_nested_equal: leaves differ at ", path.text(), ": ", show(a), " and ", show(b)});
      return Ok{};
    });
  }
}

}  // namespace tenon
