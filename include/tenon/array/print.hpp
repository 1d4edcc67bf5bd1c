/// Prints arrays as nested, aligned lists. Past 1000 elements, the middle of each long axis is left out.
#pragma once

#include <algorithm>
#include <iosfwd>
#include <sstream>
#include <string>

#include <tenon/array/array.hpp>

namespace tenon {
namespace detail {

/// `format_element(value)` gives the text of one element.
template <class T, class FormatElement>
class Printer {
 public:
  Printer(const Extents& extents, const FormatElement& format_element)
      : extents_(extents), format_element_(format_element) {}

  std::string print(const T* values) {
    print_axis(values, 0);  // the first pass finds the widest element
    text_.clear();
    print_axis(values, 0);
    return text_;
  }

 private:
  void print_axis(const T* values, int axis) {
    if (axis == extents_.rank) return print_element(*values);
    constexpr Index edge = 3;
    const Index length = extents_[axis];
    const int inner = extents_.rank - axis - 1;
    const std::string gap = inner == 0 ? ", " : std::string(",").append(inner, '\n').append(axis + 1, ' ');
    text_ += '[';
    for (Index i = 0; i < length; ++i) {
      if (i > 0) text_ += gap;
      if (i == edge && length > 2 * edge && extents_.product(0, axis + 1) * std::max<Index>(1, stride(axis)) > 1000) {
        text_.append("...").append(gap);
        i = length - edge;
      }
      print_axis(values + i * stride(axis), axis + 1);
    }
    text_ += ']';
  }

  void print_element(T value) {
    const std::string element = format_element_(value);
    width_ = std::max(width_, element.size());
    text_.append(extents_.rank > 1 ? width_ - element.size() : 0, ' ').append(element);
  }

  Index stride(int axis) const { return extents_.product(axis + 1, extents_.rank); }

  Extents extents_;
  const FormatElement& format_element_;
  std::string text_;
  std::size_t width_ = 0;
};

/// With the stream's precision, width and flags for each element.
template <class T>
void print_array(std::ostream& stream, const Extents& extents, const T* values) {
  std::ostringstream element;
  element.copyfmt(stream);
  const auto format_element = [&](T value) {
    element.str({});
    if constexpr (std::same_as<T, bool>) {
      element << std::boolalpha << value;
    } else {
      element << +value;
    }
    return element.str();
  };
  stream.width(0);
  stream << Printer<T, decltype(format_element)>(extents, format_element).print(values);
}

template <class Size>
std::ostream& operator<<(std::ostream& stream, const Axes<Size>& shape) {
  return stream << join({shape});
}

}  // namespace detail

template <Concrete X>
std::ostream& operator<<(std::ostream& stream, const X& x) {
  const auto& values = detail::contiguous(x);
  detail::print_array(stream, values.extents(), values.data());
  return stream;
}

inline std::ostream& operator<<(std::ostream& stream, Dtype type) {
  return stream << type.name();
}

}  // namespace tenon
