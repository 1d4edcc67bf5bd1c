/// `View<T, dims...>`: the caller's memory, read or written as a row-major array. It copies nothing and owns nothing.
#pragma once

#include <array>
#include <span>
#include <type_traits>

#include <tenon/array/array.hpp>

namespace tenon {
namespace detail {

/// The shape `S`, whose one dynamic dim is as large as `size` elements allow.
template <class S>
Extents extents_holding(Index size) {
  Extents extents = S::extents;
  for (int axis = 0; axis < S::rank; ++axis) {
    if (S::dims[axis].is_static()) continue;
    extents[axis] = 1;
    extents[axis] = extents.size() == 0 ? 0 : size / extents.size();
  }
  return extents;
}

}  // namespace detail

/// `T` is const for memory that is only read.
template <class T, auto... D>
class View : public detail::Shaped<std::remove_const_t<T>, Shape<D...>> {
  using Value = std::remove_const_t<T>;
  using S = Shape<D...>;
  using Base = detail::Shaped<Value, S>;
  static_assert(Element<Value>, "View: the dtype must be float, double, an integer or bool");

 public:
  /// A size follows for each dynamic dim: `View<const float, batch, 2>(samples, 3)`.
  template <Integer... Size>
  explicit View(T* data, Size... sizes) : Base(Base::with_sizes("View", sizes...)), data_(data) {
    detail::checked(detail::check_size_count<"View", S, sizeof...(Size)>());
    if (!data && !this->empty()) detail::fail({"View: a null pointer cannot hold ", this->extents()});
  }

  View(T* data, const Extents& extents) : Base(Base::verified("View", extents)), data_(data) {}

  /// The span must have exactly the shape's size. One dynamic dim takes its size from the span's.
  template <class Range>
    requires(!Concrete<Range> && !std::is_array_v<std::remove_reference_t<Range>> &&
             std::is_constructible_v<std::span<T>, Range>)
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): the constraint leaves out views.
  explicit View(Range&& range) : View(std::span<T>(std::forward<Range>(range)), detail::Unset{}) {
    if constexpr (S::dynamic_rank > 1) detail::checked(detail::check_size_count<"View", S, 1>());
  }

  /// Views an array, or another view.
  template <Contiguous X>
    requires std::is_convertible_v<decltype(std::declval<X&>().data()), T*>
  View(X& source) : View(get_address(source), source.extents()) {
    detail::checked(detail::check_fit<"View", X, Value, S, detail::stores_as>());
  }

  template <auto... Other>
    requires std::is_const_v<T>
  View(View<Value, Other...>&& source) : View(source) {}

  T* data() const { return data_; }
  T* begin() const { return data_; }
  T* end() const { return data_ + this->size(); }
  T& operator()(Integer auto... position) const {
    return data_[Index(detail::checked(this->offset_of(nullptr, position...)))];
  }

  Value item() const {
    this->require_one_element();
    return *data_;
  }

  /// Writes `source` into the viewed memory, which `source` may also read.
  template <Concrete X>
    requires(!std::is_const_v<T>)
  void assign(const X& source) const {
    using Check = decltype(detail::check_fit<"assign", X, Value, S, detail::may_match>());
    detail::checked(Check{});
    if (source.extents() != this->extents()) {
      detail::fail({"assign: shapes differ: given ", source.extents(), ", needed ", this->extents()});
    }
    if (detail::borrows(source, memory())) return detail::write_elements(detail::ArrayFor<X>(source), data_);
    detail::write_elements(source, data_);
  }

  View held() const { return *this; }
  bool borrows(detail::Span other) const { return memory().overlaps(other); }

 private:
  View(std::span<T> span, detail::Unset) : View(span.data(), extents_for(std::ssize(span))) {}

  template <class X>
  static T* get_address(X& source) {
    if constexpr (std::is_const_v<T>) {
      return std::as_const(source).data();
    } else {
      return detail::borrow_data(source);
    }
  }

  static Extents extents_for(Index size) {
    const Extents extents = detail::extents_holding<S>(size);
    if (extents.size() != size) detail::fail({"View: ", size, " elements do not fill the shape ", S::dims});
    return extents;
  }

  detail::Span memory() const { return {begin(), end()}; }

  T* data_;
};

template <class T, auto... D>
View(Array<T, D...>&) -> View<T, D...>;
template <class T, auto... D>
View(const Array<T, D...>&) -> View<const T, D...>;

/// The caller's memory with a stride for each axis, such as a column-major matrix. Elementwise ops read
/// it where it lies; other ops take a row-major copy.
template <class T, auto... D>
class StridedView : public detail::Shaped<std::remove_const_t<T>, Shape<D...>> {
  using Base = detail::Shaped<std::remove_const_t<T>, Shape<D...>>;

 public:
  /// Strides count elements.
  StridedView(T* origin, const Extents& extents, const std::array<Index, sizeof...(D)>& strides)
      : Base(Base::verified("View", extents)), origin_(origin), strides_(strides) {}

  T& operator()(Integer auto... position) const {
    return origin_[Index(detail::checked(this->offset_of(strides_.data(), position...)))];
  }

  StridedView held() const { return *this; }

  bool borrows(detail::Span other) const {
    if (this->empty()) return false;
    const T* first = origin_;
    const T* last = origin_;
    for (int axis = 0; axis < Base::rank; ++axis)
      (strides_[axis] < 0 ? first : last) += (this->extent(axis) - 1) * strides_[axis];
    return other.overlaps({first, last + 1});
  }

  detail::MapOperand broadcast_to(const Extents& result) const {
    return {const_cast<std::remove_const_t<T>*>(origin_), sizeof(T),
            detail::Walk::broadcasting(this->extents(), result, strides_.data())};
  }

  void write_to(void* to) const {
    detail::gather(to, origin_, sizeof(T), broadcast_to(this->extents()).walk, 0, this->size());
  }

 private:
  T* origin_;
  std::array<Index, sizeof...(D)> strides_;
};

}  // namespace tenon
