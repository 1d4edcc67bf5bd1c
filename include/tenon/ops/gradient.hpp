/// `gradient(y, x)`: the gradient of the sum of `y` with respect to any tensor, or to a nested structure of them.
///
/// The result is part of the graph, and can be differentiated in turn. It is zero where `y` does not depend on `x`.
#pragma once

#include <span>
#include <tuple>
#include <vector>

#include <tenon/nested/structure.hpp>
#include <tenon/ops/sum.hpp>

namespace tenon {
namespace detail {

template <Floating T>
std::vector<Node*> gradients_of(Node* root, std::span<Node* const> targets) {
  Algebras algebras;
  algebras.of(dtype<T>) = &AlgebraOf<T>::table;
  return differentiate(root, targets, algebras);
}

template <class X>
constexpr auto check_differentiable() {
  if constexpr (Poisoned<X>) {
    return Poison{};
  } else if constexpr (!Symbolic<X> && !std::is_base_of_v<AnyTensor, X>) {
    return make_compile_error<Diagnostic("gradient", "takes tensors of a graph, not arrays or numbers")>();
  } else if constexpr (!Symbolic<X>) {
    return Ok{};
  } else if constexpr (!Floating<dtype_of<X>>) {
    return make_compile_error<Diagnostic("gradient", "needs float or double", dtype<dtype_of<X>>, shape_of<X>::dims)>();
  } else {
    return Ok{};
  }
}

template <class... X>
constexpr auto check_differentiable(const std::tuple<X...>*) {
  return find_first_error(check_differentiable<X>()...);
}

}  // namespace detail

/// `x` may also hold untyped handles of `y`'s dtype, such as `get_all_trainable_variables()`.
template <Operand Y, class S>
auto gradient(const Y& y, const S& x) {
  using namespace detail;
  using Check =
      decltype(find_first_error(check_differentiable<Y>(), check_differentiable(static_cast<LeafTypes<S>*>(nullptr))));
  if constexpr (Poisoned<Check>) {
    return checked(Check{});
  } else {
    using T = dtype_of<Y>;
    std::vector<Node*> targets;
    for_each_leaf(x, [&]<class X>(const X& leaf) {
      if constexpr (!Symbolic<X>) leaf.require("gradient", dtype<T>, leaf.dims());
      targets.push_back(leaf.node());
    });
    const std::vector<Node*> found = gradients_of<T>(y.node(), targets);
    auto next = found.begin();
    const auto take = [&]<class X>(const X& leaf) {
      Node* node = *next++;
      if (node && leaf.node()->role == Role::variable && leaf.node()->variable.trainable) node->implies_training = true;
      if constexpr (Symbolic<X>) {
        return TensorFor<X>(node ? node : filled<dtype_of<X>>(leaf.node(), 0));
      } else {
        return AnyTensor(node ? node : filled<T>(leaf.node(), 0));
      }
    };
    return map_structure(take, x);
  }
}

}  // namespace tenon
