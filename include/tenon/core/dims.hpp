/// Shapes as values: each dim is a number, or a formula over named dims.
///
/// Shape rules are constexpr functions of `Dims`. The compiler runs them on formulas, and a program
/// runs the same rules on numbers, which is why both kinds of error read alike.
#pragma once

#include <string_view>
#include <type_traits>

#include <tenon/core/extents.hpp>
#include <tenon/core/polynomial.hpp>

namespace tenon {

/// One dim: a number, or a formula over named dims.
struct Dim {
  Index size = 0;
  detail::Formula formula;

  constexpr Dim(Index number = 0) : size(number) {}
  constexpr explicit Dim(const detail::Polynomial& value) {
    if (value.is_number()) {
      size = value.number();
    } else {
      formula = value.formula();
    }
  }

  static constexpr Dim named(std::string_view name) {
    Dim result;
    result.formula << name;
    return result;
  }

  constexpr bool is_static() const { return formula.empty(); }
  constexpr std::string_view name() const { return formula.view(); }

  /// Whether the dim is known to be less than `bound`.
  constexpr bool is_below(Index bound) const { return is_static() && size < bound; }

  constexpr detail::Polynomial polynomial() const {
    return is_static() ? detail::Polynomial(size) : detail::Polynomial::read(name());
  }

  friend constexpr bool operator==(const Dim& a, const Dim& b) { return a.size == b.size && a.name() == b.name(); }

  friend constexpr Dim operator+(const Dim& a, const Dim& b) {
    return a.is_static() && b.is_static() ? a.size + b.size : add_formulas(a, b);
  }

  friend constexpr Dim operator*(const Dim& a, const Dim& b) {
    return a.is_static() && b.is_static() ? a.size * b.size : multiply_formulas(a, b);
  }

  friend constexpr Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }

  /// Rounds down.
  friend constexpr Dim operator/(const Dim& a, Index divisor) {
    return a.is_static() ? detail::floor_divide(a.size, divisor) : divide_formula(a, divisor);
  }

 private:
  [[gnu::cold, gnu::noinline]] static constexpr Dim add_formulas(const Dim& a, const Dim& b) {
    return Dim(a.polynomial() + b.polynomial());
  }
  [[gnu::cold, gnu::noinline]] static constexpr Dim multiply_formulas(const Dim& a, const Dim& b) {
    return Dim(a.polynomial() * b.polynomial());
  }
  [[gnu::cold, gnu::noinline]] static constexpr Dim divide_formula(const Dim& a, Index divisor) {
    return Dim(floor_divide(a.polynomial(), divisor));
  }
};

using Dims = detail::Axes<Dim>;

namespace detail {

[[gnu::cold]] constexpr Dims dims_of(const Extents& extents) {
  Dims dims;
  for (const Index size : extents) dims.push_back(size);
  return dims;
}

/// The numbers of `dims`, with 0 for each dynamic one.
constexpr Extents extents_of(const Dims& dims) {
  Extents extents;
  for (const Dim& dim : dims) extents.push_back(dim.size);
  return extents;
}

constexpr int count_dynamic(const Dims& dims) {
  int count = 0;
  for (const Dim& dim : dims) count += dim.is_static() ? 0 : 1;
  return count;
}

/// Whether some sizes of the named dims would make the two shapes equal.
constexpr bool may_match(const Dims& a, const Dims& b) {
  if (a.rank != b.rank) return false;
  for (int axis = 0; axis < a.rank; ++axis) {
    if (a[axis].is_static() && b[axis].is_static() && a[axis] != b[axis]) return false;
  }
  return true;
}

using ShapeText = Phrase<256>;

/// `[batch, 784]`
[[gnu::cold]] constexpr ShapeText describe(const Dims& dims) {
  ShapeText text;
  text << "[";
  for (int axis = 0; axis < dims.rank; ++axis) {
    if (axis > 0) text << ", ";
    if (dims[axis].is_static()) {
      text << dims[axis].size;
    } else {
      text << dims[axis].name();
    }
  }
  return text << "]";
}

/// What a shape rule answers: the result's shape, or the rule that the operands break.
struct Verdict {
  Dims dims;
  const char* broken_rule = nullptr;
  bool shows_dims = false;

  constexpr Verdict(const Dims& result) : dims(result) {}
  constexpr Verdict(const char* rule) : broken_rule(rule) {}

  /// For an error that also shows the shape that was asked for.
  constexpr Verdict(const char* rule, const Dims& wanted) : dims(wanted), broken_rule(rule), shows_dims(true) {}
};

/// NumPy's rule, except that only a static 1 stretches.
constexpr Verdict broadcast(const Dims& a, const Dims& b) {
  Dims result = a.rank >= b.rank ? a : b;
  for (int axis = -1; axis >= -std::min(a.rank, b.rank); --axis) {
    if (a[axis] != b[axis] && a[axis] != 1 && b[axis] != 1) return "shapes do not broadcast";
    result[axis] = a[axis] == 1 ? b[axis] : a[axis];
  }
  return result;
}

}  // namespace detail
}  // namespace tenon
