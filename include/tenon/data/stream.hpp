/// `dataset(range)`: the elements of any range that can be read again from its start, such as a file reader.
#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <ranges>
#include <type_traits>
#include <utility>

#include <tenon/core/shared_object.hpp>
#include <tenon/data/rows.hpp>
#include <tenon/data/single_pass.hpp>

namespace tenon {
namespace detail {

template <class Source>
class RangeReader {
 public:
  using Value = std::ranges::range_value_t<Source>;
  using Item = decltype(make_owned(std::declval<Value>()));

  RangeReader(std::shared_ptr<Source> source, Request request, std::shared_ptr<RestartCheck> check, bool is_reused)
      : source_(std::move(source)),
        iterator_(std::ranges::begin(*source_)),
        shard_(request.shard),
        pending_(request.skip),
        check_(std::move(check)),
        checks_next_element_(is_reused && request.skip == 0 && !std::ranges::forward_range<Source>) {
    check_->check_emptiness(is_at_end());
  }

  /// Moves on only when asked, so that a bad record's error comes after the records before it.
  std::optional<Item> next() {
    for (; pending_ > 0 && !is_at_end(); --pending_) ++iterator_;
    if (is_at_end()) {
      check_->complete_pass();
      return std::nullopt;
    }
    pending_ = 1;
    Item item = make_owned<Value>(*iterator_);
    if (std::exchange(checks_next_element_, false)) {
      Fingerprint fingerprint;
      fingerprint.add_element(item);
      check_->check_first_element(fingerprint);
    }
    return share_of(std::move(item), shard_);
  }

 private:
  bool is_at_end() const { return iterator_ == std::ranges::end(*source_); }

  std::shared_ptr<Source> source_;
  std::ranges::iterator_t<Source> iterator_;
  Shard shard_;
  Index pending_;
  std::shared_ptr<RestartCheck> check_;
  bool checks_next_element_;
};

/// An input iterator may reuse the memory that its element refers to.
template <class Source>
constexpr auto check_source() {
  if constexpr (!std::ranges::forward_range<Source> && is_borrowing<typename RangeReader<Source>::Item>()) {
    return make_compile_error<Diagnostic("dataset",
                                         "an element holds a pointer, reference or view that would dangle; "
                                         "yield values that own their memory, such as std::string"),
                              Source>();
  } else {
    return Ok{};
  }
}

/// `provide()` gives a shared pointer to the range for a pass: the same one each time, if `is_reused`.
template <class Provide>
auto stream_from(Provide provide, bool is_reused, std::optional<Index> size) {
  using Source = std::invoke_result_t<Provide>::element_type;
  const bool is_single_pass = is_reused && is_single_pass_range<Source>();
  const auto open = [provide, is_reused,
                     check = detail::make_shared_object<RestartCheck>(is_single_pass)](Request request) {
    check->begin_pass();
    return [reader = detail::make_shared_object<RangeReader<Source>>(provide(), request, check, is_reused)] {
      return reader->next();
    };
  };
  return Dataset<typename RangeReader<Source>::Item>(open, {size, is_single_pass});
}

}  // namespace detail

/// Keeps the range: a copy of it, unless it is moved in. One that cannot be copied, or a view of one, is borrowed.
template <std::ranges::input_range R>
  requires(!detail::Columns<std::remove_cvref_t<R>>)
auto dataset(R&& range) {
  using Plain = std::remove_cvref_t<R>;
  if constexpr (std::is_constructible_v<Plain, R>) {
    detail::checked(detail::check_source<Plain>());
    const auto kept = detail::make_shared_object<Plain>(std::forward<R>(range));
    std::optional<Index> size;
    if constexpr (std::ranges::sized_range<Plain>) size = std::ranges::ssize(*kept);
    return detail::stream_from([kept] { return kept; }, true, size);
  } else {
    return dataset(std::ranges::ref_view(range));
  }
}

/// For a reader that can be read only once: `open()` returns a new one for each pass.
template <std::invocable Open>
  requires std::ranges::input_range<std::invoke_result_t<Open>>
auto dataset(Open open) {
  using Source = std::invoke_result_t<Open>;
  detail::checked(detail::check_source<Source>());
  // NOLINTNEXTLINE(modernize-make-shared): this way the reader need not be movable.
  return detail::stream_from([open] { return std::shared_ptr<Source>(new Source(open())); }, false, std::nullopt);
}

}  // namespace tenon
