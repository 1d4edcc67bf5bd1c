/// `std::format` of arrays, shapes and dtypes. All of it is templates, so a program that formats none compiles none.
#pragma once

#include <algorithm>
#include <format>
#include <string>
#include <string_view>

#include <tenon/array/print.hpp>

namespace tenon::detail {

/// A value whose text is the same in errors and in `std::format`.
template <class Char>
struct TextFormatter : std::formatter<std::basic_string_view<Char>, Char> {
  auto format(FormatArgument value, auto& context) const {
    return std::formatter<std::basic_string_view<Char>, Char>::format(join({value}), context);
  }
};

}  // namespace tenon::detail

// NOLINTBEGIN(bugprone-std-namespace-modification): these are the standard's customization points.

// Arrays and shapes are ranges, which the standard formatter would print flat.
template <tenon::Concrete X>
  requires std::ranges::input_range<X>
constexpr std::range_format std::format_kind<X> = std::range_format::disabled;

template <class Size>
constexpr std::range_format std::format_kind<tenon::detail::Axes<Size>> = std::range_format::disabled;

/// The format specification is that of the elements: `std::format("{:.2f}", array)`.
template <tenon::Concrete X>
struct std::formatter<X> {
  constexpr auto parse(std::format_parse_context& context) {
    const auto first = context.begin();
    const auto last = std::formatter<tenon::dtype_of<X>>().parse(context);
    specification_ = std::string_view(first, last);
    if (specification_.contains('{')) throw std::format_error("an array's width and precision must be literals");
    return last;
  }

  auto format(const X& x, auto& context) const {
    const std::string pattern = tenon::detail::join({"{:", specification_, "}"});
    const auto format_element = [&](auto value) { return std::vformat(pattern, std::make_format_args(value)); };
    const auto& values = tenon::detail::contiguous(x);
    tenon::detail::Printer<tenon::dtype_of<X>, decltype(format_element)> printer(values.extents(), format_element);
    return std::ranges::copy(printer.print(values.data()), context.out()).out;
  }

 private:
  std::string_view specification_;
};

template <class Size, std::same_as<char> Char>
struct std::formatter<tenon::detail::Axes<Size>, Char> : tenon::detail::TextFormatter<Char> {};

template <std::same_as<char> Char>
struct std::formatter<tenon::Dtype, Char> : tenon::detail::TextFormatter<Char> {};

template <auto... D, std::same_as<char> Char>
struct std::formatter<tenon::ShapeOf<D...>, Char> : tenon::detail::TextFormatter<Char> {
  auto format(tenon::ShapeOf<D...> shape, auto& context) const {
    return tenon::detail::TextFormatter<Char>::format(shape.dims, context);
  }
};

// NOLINTEND(bugprone-std-namespace-modification)
