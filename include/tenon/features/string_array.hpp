/// `StringArray<dims...>`: byte strings in row-major order, which lie end to end in one block.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <ranges>
#include <string>
#include <string_view>

#include <tenon/array/view.hpp>
#include <tenon/graph/runtime.hpp>

namespace tenon {

/// A range of `std::string`s, or of anything else that converts to a string view.
template <class R>
concept StringRange = std::ranges::forward_range<const R> &&
                      std::convertible_to<std::ranges::range_reference_t<const R>, std::string_view>;

template <auto... D>
class StringArray;

namespace detail {

template <class X>
inline constexpr bool is_string_array = false;
template <auto... D>
inline constexpr bool is_string_array<StringArray<D...>> = true;

/// Item `index` of a list that is stored as where each item ends.
inline Range range_ending_at(const std::int64_t* ends, Index index) {
  return {index == 0 ? 0 : ends[index - 1], ends[index]};
}

/// Walks strings that are stored as their ends and their bytes.
struct StringIterator {
  using value_type = std::string_view;
  using difference_type = Index;
  using reference = std::string_view;
  using pointer = void;
  using iterator_category = std::forward_iterator_tag;

  const std::int64_t* ends = nullptr;
  const char* bytes = nullptr;
  Index index = 0;

  std::string_view operator*() const {
    const Range range = range_ending_at(ends, index);
    return {bytes + range.begin, bytes + range.end};
  }

  StringIterator& operator++() {
    ++index;
    return *this;
  }

  StringIterator operator++(int) { return {ends, bytes, index++}; }
  friend bool operator==(const StringIterator&, const StringIterator&) = default;
};

}  // namespace detail

template <auto... D>
class StringArray {
 public:
  using value_type = std::string;
  using shape_type = Shape<D...>;
  static constexpr int rank = sizeof...(D);

  /// Empty strings. Dynamic dims have size 0.
  StringArray() = default;

  /// A dynamic dim takes its size from the number of strings.
  StringArray(std::initializer_list<std::string_view> strings) : StringArray(strings, extents_for(strings)) {}

  template <StringRange R>
  explicit StringArray(const R& strings) : StringArray(strings, extents_for(strings)) {}

  template <StringRange R>
  StringArray(const R& strings, const Extents& extents) : ends_(extents) {
    if (std::ranges::distance(strings) != size())
      detail::fail({"StringArray: ", std::ranges::distance(strings), " strings do not fill the shape ", extents});
    Index total = 0;
    std::int64_t* end = ends_.data();
    for (const auto& text : strings) *end++ = total += std::ssize(std::string_view(text));
    bytes_ = decltype(bytes_)(detail::Unset{}, {total});
    std::uint8_t* next = bytes_.data();
    for (const auto& text : strings) next = std::ranges::copy(std::string_view(text), next).out;
  }

  Extents extents() const { return ends_.extents(); }
  Index extent(int axis) const { return ends_.extent(axis); }
  Index size() const { return ends_.size(); }
  bool empty() const { return ends_.empty(); }

  detail::StringIterator begin() const { return at(0); }
  detail::StringIterator end() const { return at(size()); }
  std::string_view operator()(Integer auto... position) const { return *at(&ends_(position...) - ends_.data()); }

  // As a composite value, its parts are the ends and the bytes.
  static constexpr int part_count = 2;

  StringArray(detail::Unset, const detail::Buffer* parts)
      : ends_(detail::copy_out<decltype(ends_)>(parts[0])), bytes_(detail::copy_out<decltype(bytes_)>(parts[1])) {}

  detail::Buffer part(int index) const { return index == 0 ? detail::buffer_of(ends_) : detail::buffer_of(bytes_); }

  template <Text Name, class X>
  static constexpr auto check_given() {
    if constexpr (!detail::is_string_array<X>) {
      return detail::make_compile_error<detail::Diagnostic(Name.view(), "a string input needs a StringArray",
                                                           shape_type::dims)>();
    } else {
      return detail::check_fit<Name, X, std::string, shape_type, detail::may_match>();
    }
  }

 private:
  static Extents extents_for(const StringRange auto& strings) {
    static_assert(shape_type::dynamic_rank <= 1, "StringArray: several dynamic dims need their extents");
    return detail::extents_holding<shape_type>(std::ranges::distance(strings));
  }

  detail::StringIterator at(Index index) const {
    return {ends_.data(), reinterpret_cast<const char*>(bytes_.data()), index};
  }

  Array<std::int64_t, D...> ends_;
  Array<std::uint8_t, dim<"bytes">> bytes_;
};

namespace detail {

template <class T, auto... D>
using DenseArray = std::conditional_t<std::same_as<T, std::string>, StringArray<D...>, Array<T, D...>>;

}  // namespace detail
}  // namespace tenon
