/// `zero_all_if_any_non_finite(s)`: keeps one bad update from spoiling an average of many.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include <tenon/nested/structure.hpp>
#include <tenon/ops/derived.hpp>
#include <tenon/ops/logic.hpp>
#include <tenon/ops/naming.hpp>
#include <tenon/ops/reductions.hpp>

namespace tenon {
namespace detail {

template <class X>
bool is_all_finite(const X& x) {
  if constexpr (Number<X>) {
    return std::isfinite(x);
  } else if constexpr (Concrete<X>) {
    const auto& values = contiguous(x);
    return std::all_of(values.data(), values.data() + values.size(), [](auto value) { return std::isfinite(value); });
  } else {
    return true;
  }
}

template <class S>
auto zero_values(const S& structure, bool finite) {
  const auto keep_or_zero = [&]<class X>(const X& leaf) {
    if constexpr (Number<X>) {
      return finite ? leaf : X{};
    } else {
      return finite ? ArrayFor<X>(leaf) : zeros_like(leaf);
    }
  };
  return std::pair(map_structure(keep_or_zero, structure), finite ? 0 : 1);
}

template <class S>
auto zero_tensors(const S& structure, bool values_are_finite) {
  std::optional<Tensor<bool>> finite;
  for_each_leaf(structure, [&]<class X>(const X& leaf) {
    if constexpr (Symbolic<X>)
      finite = finite ? *finite && all(is_finite(leaf)) : values_are_finite && all(is_finite(leaf));
  });
  if (!finite) finite = add_op(Array<bool>(values_are_finite));
  const auto keep_or_zero = [&]<class X>(const X& leaf) {
    if constexpr (Number<X>) {
      return where(*finite, Array<X>(leaf), false);
    } else {
      return where(*finite, leaf, false);
    }
  };
  auto zeroed = map_structure(keep_or_zero, structure);
  return std::pair(std::move(zeroed), cast<int>(!*finite));
}

}  // namespace detail

/// Returns `(s, 0)` if every element of every leaf is finite, and else `(zeros, 1)` with the same structure, shapes
/// and dtypes. Leaves are arrays, numbers or tensors; with tensors, the results are tensors too.
template <class S>
auto zero_all_if_any_non_finite(const S& structure) {
  using namespace detail;
  if constexpr (!all_leaves<S>([]<class X>() { return OperandOrNumber<X>; })) {
    constexpr auto error =
        make_compile_error<Diagnostic("zero_all_if_any_non_finite", "a leaf must be an array, a number or a tensor"),
                           S>();
    return checked(error);
  } else {
    bool finite = true;
    for_each_leaf(structure, [&](const auto& leaf) { finite = finite && is_all_finite(leaf); });
    if constexpr (all_leaves<S>([]<class X>() { return !Symbolic<X>; })) {
      return zero_values(structure, finite);
    } else {
      return zero_tensors(structure, finite);
    }
  }
}

}  // namespace tenon
