/// `Array<T, dims...>`: a value that owns its elements, row-major.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include <tenon/array/elements.hpp>
#include <tenon/array/operand.hpp>

namespace tenon {
namespace detail {

/// What an expression keeps of an array on the heap: its values as they were.
template <class T, class S>
class Snapshot : public Shaped<T, S> {
 public:
  Snapshot(std::shared_ptr<const Bytes> block, const Extents& extents)
      : Shaped<T, S>(extents), block_(std::move(block)) {}

  const T* data() const { return block_ ? reinterpret_cast<const T*>(block_->data()) : nullptr; }

 private:
  std::shared_ptr<const Bytes> block_;
};

template <class T, int Depth>
struct BracesOf {
  using Type = std::initializer_list<typename BracesOf<T, Depth - 1>::Type>;
};

template <class T>
struct BracesOf<T, 0> {
  using Type = T;
};

}  // namespace detail

template <class T, auto... D>
class Array : public detail::Shaped<T, Shape<D...>> {
  static_assert(Element<T>, "Array: the dtype must be float, double, an integer or bool");
  using S = Shape<D...>;
  using Base = detail::Shaped<T, S>;
  using Inner = detail::BracesOf<T, std::max(S::rank - 2, 0)>::Type;
  static constexpr bool is_inline = S::is_static && S::extents.size() * Index{sizeof(T)} <= detail::max_inline_bytes;

 public:
  /// Zeros. Dynamic dims have size 0.
  Array() : Array(detail::Unset{}, S::extents) { clear(); }

  /// Zeros, with every size given.
  template <std::same_as<Extents> E>
  explicit Array(const E& extents) : Array(detail::Unset{}, Base::verified("Array", extents)) {
    clear();
  }

  /// Zeros, with a size for each dynamic dim: `Array<float, batch, 3>(64)`.
  template <Integer... Size>
    requires(!S::is_static && sizeof...(Size) > 0)
  explicit Array(Size... sizes) : Array(detail::Unset{}, Base::with_sizes("Array", sizes...)) {
    detail::checked(detail::check_size_count<"Array", S, sizeof...(Size)>());
    clear();
  }

  /// `Array<int, batch>{64}` could mean one value or 64, so it is refused.
  template <Number Value>
    requires(!S::is_static)
  Array(std::initializer_list<Value>) : Array() {
    constexpr auto error = detail::make_compile_error<detail::Diagnostic(
        "Array", "a dynamic shape takes sizes in (), not values in {}", S::dims)>();
    detail::checked(error);
  }

  /// `Array<float, 3>{1, 2, 3}`
  template <Number... Value>
    requires(S::is_static && sizeof...(Value) > 0)
  explicit(sizeof...(Value) == 1 && S::rank > 0) Array(Value... values) : Array(detail::Unset{}, S::extents) {
    if constexpr (S::rank > 1 || sizeof...(Value) != S::extents.size()) {
      constexpr auto error = detail::make_compile_error<detail::Diagnostic(
          "Array", "the values do not fill the shape", "got", Dims{sizeof...(Value)}, "expected", S::dims)>();
      detail::checked(error);
    } else if constexpr (!Floating<T> && (std::is_floating_point_v<Value> || ...)) {
      constexpr auto error = detail::make_compile_error<detail::Diagnostic(
          "Array", "a floating-point number does not go with an integer tensor", dtype<T>)>();
      detail::checked(error);
    } else {
      T* next = data();
      ((*next++ = detail::narrow<T>("Array", values)), ...);
    }
  }

  /// `Array<float, 2, 2>{{1, 2}, {3, 4}}`
  template <std::size_t... Length>
    requires(S::rank > 1 && sizeof...(Length) > 0)
  Array(const Inner (&... rows)[Length]) : Array() {
    if constexpr (!S::is_static) {
      constexpr auto error = detail::make_compile_error<detail::Diagnostic(
          "Array", "a dynamic shape takes sizes in (), not values in {}", S::dims)>();
      detail::checked(error);
    } else if constexpr (sizeof...(Length) != S::extents[0] || ((Length != S::extents[1]) || ...)) {
      constexpr Index odd = std::min({Length...}) != S::extents[1] ? std::min({Length...}) : std::max({Length...});
      constexpr auto error = detail::make_compile_error<detail::Diagnostic(
          "Array", "the values do not fill the shape", "got", Dims{sizeof...(Length), odd}, "expected", S::dims)>();
      detail::checked(error);
    } else {
      T* next = data();
      (fill_from(rows, 1, next), ...);
    }
  }

  /// Evaluates an expression, or copies a view or an array.
  template <Operand X>
    requires(!Symbolic<X>)
  Array(const X& source) : Array(detail::Unset{}, extents_of(source)) {
    using Check = decltype(detail::check_fit<"Array", X, T, S, detail::stores_as>());
    if constexpr (Poisoned<Check>) {
      detail::checked(Check{});
    } else {
      detail::write_elements(source, data());
    }
  }

  template <Symbolic X>
  Array(const X&) : Array() {
    constexpr auto error = detail::make_compile_error<detail::Diagnostic(
        "Array", "a tensor has no value yet; use eval or compile", shape_of<X>::dims)>();
    detail::checked(error);
  }

  /// For kernels, which then write every element. Trusts that `extents` fits.
  Array(detail::Unset, const Extents& extents)
      : Base(extents),
        elements_(detail::Unset{}, is_inline ? 0 : detail::checked_bytes(extents, sizeof(T)) / Index{sizeof(T)}) {}

  Array(const Array&) = default;
  Array(Array&& other) noexcept : Base(other), elements_(std::move(other.elements_)) { other.forget_sizes(); }
  ~Array() = default;

  /// Assigning as many elements as the array has keeps `data()`, so views of it stay valid.
  Array& operator=(const Array& other) {
    if (this != &other) assign(other);
    return *this;
  }

  // NOLINTNEXTLINE(performance-noexcept-move-constructor): an expression may need a copy of the old values.
  Array& operator=(Array&& other) {
    if (has_room_for(other)) return *this = std::as_const(other);
    Base::operator=(other);
    elements_ = std::move(other.elements_);
    other.forget_sizes();
    return *this;
  }

  template <Concrete X>
    requires std::same_as<decltype(detail::check_fit<"Array", X, T, S, detail::stores_as>()), detail::Ok>
  Array& operator=(const X& source) {
    assign(source);
    return *this;
  }

  const T* data() const { return elements_.data(); }
  T* data() { return elements_.data(); }
  const T* begin() const { return data(); }
  const T* end() const { return data() + this->size(); }
  T* begin() { return data(); }
  T* end() { return data() + this->size(); }

  const T& operator()(Integer auto... position) const {
    return data()[Index(detail::checked(this->offset_of(nullptr, position...)))];
  }
  T& operator()(Integer auto... position) {
    return data()[Index(detail::checked(this->offset_of(nullptr, position...)))];
  }

  T item() const {
    if constexpr (S::is_static && S::extents.size() != 1) {
      detail::checked(detail::make_compile_error<detail::Diagnostic("item", "needs exactly one element", S::dims)>());
    }
    this->require_one_element();
    return *data();
  }

  /// `data()`, for a view that may write through it after an expression has been written.
  T* data_for_view() {
    if constexpr (!is_inline) elements_.mark_writable_view();
    return data();
  }

  /// What an expression keeps of this array.
  auto held() const {
    if constexpr (is_inline) {
      return *this;
    } else {
      return detail::Snapshot<T, S>(elements_.share(), this->extents());
    }
  }

 private:
  template <class X>
  static Extents extents_of(const X& source) {
    if constexpr (S::is_static || Poisoned<X>) {
      return S::extents;
    } else {
      return Base::verified("Array", source.extents());
    }
  }

  template <class Rows>
  static void fill_from(const Rows& rows, int axis, T*& next) {
    if constexpr (Number<Rows>) {
      *next++ = rows;
    } else {
      if (std::ssize(rows) != S::extents[axis]) {
        detail::fail(
            {"Array: the values do not fill the shape: axis ", axis, " of ", S::dims, " is given ", std::ssize(rows)});
      }
      for (const auto& row : rows) fill_from(row, axis + 1, next);
    }
  }

  template <class X>
  bool has_room_for(const X& source) const {
    if constexpr (is_inline) {
      return true;
    } else {
      return !source.empty() && elements_.bytes() == source.size() * Index{sizeof(T)};
    }
  }

  template <class X>
  void assign(const X& source) {
    const T* first = std::as_const(*this).data();
    if (has_room_for(source) && !detail::borrows(source, detail::Span{first, first + this->size()})) {
      this->resize(extents_of(source));
      detail::write_elements(source, data());
      return;
    }
    Array fresh(detail::Unset{}, extents_of(source));
    detail::write_elements(source, fresh.data());
    Base::operator=(fresh);
    if (has_room_for(fresh)) {
      detail::write_elements(fresh, data());
    } else {
      elements_ = std::move(fresh.elements_);
    }
  }

  void clear() { detail::zero_bytes(data(), this->size() * Index{sizeof(T)}); }
  void forget_sizes() { this->resize(S::extents); }

  std::conditional_t<is_inline, detail::InlineElements<T, is_inline ? S::extents.size() : 0>, detail::HeapElements<T>>
      elements_;
};

template <auto... D>
class Array<Poison, D...> : public Poison {
 public:
  Array(const Poison&) {}
};

namespace detail {

template <class X>
using ArrayFor = shape_of<X>::template Typed<Array, dtype_of<X>>;

}  // namespace detail

template <class T, auto... D>
Array(const detail::Shaped<T, ShapeOf<D...>>&) -> Array<T, D...>;
Array(const Poison&) -> Array<Poison>;

/// `full<3, 5>(1.0f)`, or with a size for each dynamic dim, `full<batch, 5>(1.0f, 64)`.
template <auto... D, Element T>
auto full(T value, Integer auto... sizes) {
  detail::checked(detail::check_size_count<"full", Shape<D...>, sizeof...(sizes)>());
  auto result = typename Shape<D...>::template Typed<Array, T>(sizes...);
  std::fill(result.begin(), result.end(), value);
  return result;
}

namespace detail {

/// The address for a view of `x`.
template <Contiguous X>
auto* borrow_data(X& x) {
  if constexpr (requires { x.data_for_view(); }) {
    return x.data_for_view();
  } else {
    return x.data();
  }
}

/// `x` itself where its elements are in one run, else its value as an array.
template <Concrete X>
decltype(auto) contiguous(const X& x) {
  if constexpr (Contiguous<X>) {
    return x;
  } else {
    return ArrayFor<X>(x);
  }
}

}  // namespace detail
}  // namespace tenon
