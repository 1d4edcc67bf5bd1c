/// `add_op(expression, name)`: puts a value in a graph, under a name.
#pragma once

#include <string_view>

#include <tenon/graph/graph.hpp>
#include <tenon/ops/reshape.hpp>

namespace tenon {

/// Adds an array, or the value of an expression over arrays, as a constant.
template <Concrete X>
auto add_op(const X& x, std::string_view name = {}, const Graph& graph = get_default_graph()) {
  detail::Node* node = graph.data().add_constant(shape_of<X>::dims, detail::buffer_of(detail::contiguous(x)));
  if (!name.empty()) graph.data().rename(*node, name);
  return detail::TensorFor<X>(node);
}

/// Names the op that an expression over tensors has just added: `add_op(a + b, "sum")`. An older op, or one that
/// was given a name, keeps its own, and an identity takes the new one. A name that is taken logs a warning.
template <Symbolic X>
auto add_op(const X& x, std::string_view name = {}) {
  detail::TensorFor<X> result = x;
  if (name.empty()) return result;
  detail::GraphData& graph = *x.node()->graph;
  if (x.node()->has_given_name || x.node() != graph.nodes.back()) result = detail::apply<detail::Identity{}>(x);
  graph.rename(*result.node(), name);
  return result;
}

inline Poison add_op(const Poison&, std::string_view = {}) {
  return {};
}

}  // namespace tenon
