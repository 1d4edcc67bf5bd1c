/// Tensors that follow from another's shape. Each is built once for a tensor, in that tensor's graph.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include <tenon/ops/sum.hpp>

namespace tenon {
namespace detail {

/// The operand's sizes, or if the result is a scalar their product.
struct Measure {
  static constexpr Traits traits{.name = "measure", .takes = Takes::anything, .blocks_gradient = true};

  Index work(const Call&) const { return 0; }

  template <class T>
  void run(const Call& call) const {
    if (call.result.shape.rank == 0) {
      *call.out<T>() = call.shape(0).size();
    } else {
      std::copy(call.shape(0).begin(), call.shape(0).end(), call.out<T>());
    }
  }
};

/// The node that `build` adds on the first call, named after the op of `x`.
template <class Build>
Node* derived_once(const AnyTensor& x, std::string_view suffix, const Build& build) {
  GraphData& graph = *x.node()->graph;
  const std::string key = join({"derived ", x.id(), suffix});
  if (const auto& known = GraphData::find(graph.notes, key); !known.empty()) return known.front();
  Node* node = build(x.node());
  graph.rename(*node, join({x.node()->name, suffix}));
  graph.note_once(key, node);
  return node;
}

template <class X>
auto filled_like(const X& x, std::string_view suffix, int value) {
  using T = dtype_of<X>;
  if constexpr (Concrete<X>) {
    ArrayFor<X> result(Unset{}, x.extents());
    std::fill(result.begin(), result.end(), static_cast<T>(value));
    return result;
  } else {
    return TensorFor<X>(derived_once(x, suffix, [=](Node* node) { return filled<T>(node, value); }));
  }
}

}  // namespace detail

/// The sizes, as a vector.
template <Symbolic X>
Tensor<std::int64_t, X::rank> get_shape(const X& x) {
  const auto build = [](detail::Node* node) {
    return detail::emit<std::int64_t>(detail::Measure{}, {X::rank}, {node}).node;
  };
  return Tensor<std::int64_t, X::rank>(detail::derived_once(x, "_Shape", build));
}

/// The number of elements.
template <Symbolic X>
Tensor<std::int64_t> get_size(const X& x) {
  const auto build = [](detail::Node* node) { return detail::emit<std::int64_t>(detail::Measure{}, {}, {node}).node; };
  return Tensor<std::int64_t>(detail::derived_once(x, "_Size", build));
}

template <Symbolic X>
Tensor<int> get_rank(const X& x) {
  const auto build = [](detail::Node* node) { return detail::Term<int>{node}.constant(X::rank).node; };
  return Tensor<int>(detail::derived_once(x, "_Rank", build));
}

template <Operand X>
auto zeros_like(const X& x) {
  if constexpr (Poisoned<X>) {
    return x;
  } else {
    return detail::filled_like(x, "_ZerosLike", 0);
  }
}

template <Operand X>
auto ones_like(const X& x) {
  if constexpr (Poisoned<X>) {
    return x;
  } else {
    return detail::filled_like(x, "_OnesLike", 1);
  }
}

}  // namespace tenon
