/// What ops accept, and the shape that every kind of array carries.
#pragma once

#include <array>
#include <concepts>
#include <functional>
#include <type_traits>
#include <utility>

#include <tenon/core/bytes.hpp>
#include <tenon/core/diagnostics.hpp>
#include <tenon/core/shape.hpp>
#include <tenon/core/sizes.hpp>
#include <tenon/kernels/call.hpp>

namespace tenon {
namespace detail {

struct ConcreteTag {};
struct SymbolicTag {};

}  // namespace detail

/// Has values now: an `Array`, a view, or an expression over them.
template <class X>
concept Concrete = std::is_base_of_v<detail::ConcreteTag, std::remove_cvref_t<X>>;

/// Stands for a value in a graph: a `Tensor` or a `Variable`.
template <class X>
concept Symbolic = std::is_base_of_v<detail::SymbolicTag, std::remove_cvref_t<X>>;

template <class X>
concept Operand = Concrete<X> || Symbolic<X> || Poisoned<X>;

template <class X>
concept OperandOrNumber = Operand<X> || Number<X>;

/// Has its elements in one row-major run.
template <class X>
concept Contiguous = Concrete<X> && requires(const X& x) { x.data(); };

namespace detail {

/// Stores only the dynamic sizes of shape `S`.
template <class T, class S>
class Shaped : public ConcreteTag {
 public:
  using value_type = T;
  using shape_type = S;
  static constexpr int rank = S::rank;

  Extents extents() const {
    Extents all = S::extents;
    if constexpr (!S::is_static) {
      for (int i = 0; i < S::dynamic_rank; ++i) all.sizes[dynamic_axes[i]] = dynamic_[i];
    }
    return all;
  }

  /// A negative axis counts from the end.
  Index extent(int axis) const {
    if (!S::extents.has_axis(axis)) fail({"extent: no axis ", axis, " in ", S::dims});
    return size_along(axis < 0 ? axis + rank : axis);
  }

  Index size() const {
    Index total = 1;
    for (int axis = 0; axis < rank; ++axis) total *= size_along(axis);
    return total;
  }

  bool empty() const { return size() == 0; }

  /// `a[i, j]` is `a(i, j)`.
  template <class Self, Integer... Indices>
  decltype(auto) operator[](this Self&& self, Indices... indices) {
    if constexpr (sizeof...(Indices) == rank) {
      return self(indices...);
    } else {
      checked(decltype(self.offset_of(nullptr, indices...)){});
      static T placeholder;  // so that an assignment to it adds no second error
      T& reference = placeholder;
      return reference;
    }
  }

 protected:
  Shaped() = default;

  /// Trusts that `all` fits `S`.
  explicit Shaped(const Extents& all) { resize(all); }

  void resize([[maybe_unused]] const Extents& all) {
    for (int i = 0; i < S::dynamic_rank; ++i) dynamic_[i] = all.sizes[dynamic_axes[i]];
  }

  /// The shape with these sizes for its dynamic dims, checked.
  template <Integer... Size>
  static Extents with_sizes([[maybe_unused]] std::string_view context, [[maybe_unused]] Size... sizes) {
    Extents all = S::extents;
    if constexpr (sizeof...(Size) > 0 && sizeof...(Size) == S::dynamic_rank) {
      int next = 0;
      ((all.sizes[dynamic_axes[next++]] = static_cast<Index>(sizes)), ...);
      verify(context, all);
    }
    return all;
  }

  static Extents verified(std::string_view context, const Extents& all) {
    verify(context, all);
    return all;
  }

  /// The row-major position of an element, or with `strides` its offset; or a fault.
  template <Integer... Position>
  auto offset_of([[maybe_unused]] const Index* strides, Position... position) const {
    if constexpr (sizeof...(Position) != rank) {
      return make_compile_error<Diagnostic("indexing", "needs one index for each axis", S::dims)>();
    } else {
      Index offset = 0;
      [[maybe_unused]] int axis = 0;
      ((offset = step_in(offset, axis++, static_cast<Index>(position), strides)), ...);
      return offset;
    }
  }

  void require_one_element() const {
    if (size() != 1) fail({"item: needs exactly one element: ", extents()});
  }

 private:
  static constexpr auto dynamic_axes = [] {
    std::array<int, S::dynamic_rank> axes{};
    for (int axis = 0, next = 0; axis < rank; ++axis) {
      if (!S::dims[axis].is_static()) axes[next++] = axis;
    }
    return axes;
  }();

  [[gnu::noinline]] static void verify(std::string_view context, const Extents& all) {
    checked_bytes(all, sizeof(T));
    if (S::dynamic_rank > 1 || all != Shaped(all).extents()) Sizes(context).match(S::dims, all, "the data");
  }

  Index size_along(int axis) const {
    for (int i = 0; i < S::dynamic_rank; ++i) {
      if (dynamic_axes[i] == axis) return dynamic_[i];
    }
    return S::extents.sizes[axis];
  }

  Index step_in(Index offset, int axis, Index position, const Index* strides) const {
    const Index length = size_along(axis);
    if (position < 0 || position >= length) out_of_range(axis, position);
    return strides ? offset + position * strides[axis] : offset * length + position;
  }

  [[noreturn, gnu::cold, gnu::noinline]] void out_of_range(int axis, Index position) const {
    fail({"indexing: ", position, " is outside axis ", axis, " of ", extents()});
  }

  [[no_unique_address]] std::array<Index, S::dynamic_rank> dynamic_{};
};

constexpr bool same_dims(const Dims& a, const Dims& b) {
  return a == b;
}

/// Whether data of shape `from` may be stored as `to`: each dim agrees, or a number is given a name.
constexpr bool stores_as(const Dims& from, const Dims& to) {
  if (from.rank != to.rank) return false;
  for (int axis = 0; axis < from.rank; ++axis) {
    if (from[axis] != to[axis] && !(from[axis].is_static() && !to[axis].is_static())) return false;
  }
  return true;
}

constexpr Diagnostic diagnose_shape_mismatch(std::string_view context, const Dims& actual, const Dims& expected) {
  Diagnostic result(context, "shapes differ", "got", actual, "expected", expected);
  if (may_match(actual, expected)) result.message << ensure_shape_fix;
  return result;
}

/// The error of passing an `X` to `Name` where dtype `T` and shape `S` are needed, or `Ok`.
template <Text Name, class X, class T, class S, auto fits>
constexpr auto check_fit() {
  if constexpr (Poisoned<X>) {
    return Poison{};
  } else if constexpr (dtype<dtype_of<X>> != dtype<T>) {
    return make_compile_error<Diagnostic(Name.view(), "dtypes differ; use cast<T>", "got", dtype<dtype_of<X>>,
                                         "expected", dtype<T>)>();
  } else if constexpr (!fits(shape_of<X>::dims, S::dims)) {
    return make_compile_error<diagnose_shape_mismatch(Name.view(), shape_of<X>::dims, S::dims)>();
  } else {
    return Ok{};
  }
}

template <Text Name, class S, int Count>
constexpr auto check_size_count() {
  if constexpr (Count == S::dynamic_rank) {
    return Ok{};
  } else {
    return make_compile_error<Diagnostic(Name.view(), "needs one size for each dynamic dim", S::dims)>();
  }
}

/// A plain number as an element. An integer must be one that `T` holds.
template <Element T, Number N>
T narrow([[maybe_unused]] std::string_view context, N number) {
  const auto element = static_cast<T>(number);
  if constexpr (!Floating<T> && !std::same_as<T, N>) {
    if (std::cmp_not_equal(+element, +number)) fail({context, ": ", +number, " does not fit in ", dtype<T>});
  }
  return element;
}

template <Contiguous X>
Buffer buffer_of(const X& x) {
  // Kernels write only to their result, and that is never made by this function.
  return {const_cast<dtype_of<X>*>(x.data()), x.extents(), dtype<dtype_of<X>>};
}

/// A range of addresses.
struct Span {
  const void* begin;
  const void* end;

  bool overlaps(Span other) const { return std::less<>{}(begin, other.end) && std::less<>{}(other.begin, end); }
};

/// Whether `x` reads that memory through a view. Arrays, and what expressions keep of them, own theirs.
template <Concrete X>
bool borrows(const X& x, Span memory) {
  if constexpr (requires { x.borrows(memory); }) {
    return x.borrows(memory);
  } else {
    return false;
  }
}

/// Writes the elements of `x`, row-major.
template <Concrete X>
void write_elements(const X& x, void* to) {
  if constexpr (Contiguous<X>) {
    copy_bytes(to, x.data(), x.size() * Index{sizeof(dtype_of<X>)});
  } else {
    x.write_to(to);
  }
}

}  // namespace detail
}  // namespace tenon
