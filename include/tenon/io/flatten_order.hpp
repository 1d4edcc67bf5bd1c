/// Finds the axes of variables that index flattened channels-last data.
///
/// A flatten gives [positions, channels] here and [channels, positions] in PyTorch. So every variable that has an
/// element for each of those features, or that produces values combined with them, is permuted in the state dict.
#pragma once

#include <algorithm>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tenon/io/axis_constraints.hpp>

namespace tenon::detail::pytorch {

class FlattenOrder {
 public:
  /// Throws if no permutation of `variables` reproduces the PyTorch model. Conflicts in other models are ignored.
  [[gnu::cold]] FlattenOrder(std::string_view context, const GraphData& graph, std::span<Node* const> variables)
      : graph_(graph), solver_(graph) {
    // The whole graph is solved, since a variable's order may come from an op that does not depend on it.
    const std::vector<Node*> nodes = select_forward_nodes();
    const std::vector<bool> depends_on_variable = mark_descendants(members_of(graph, collection::model_variables));
    const ChannelFormats formats(nodes, graph.nodes.size());
    AxisConstraints constraints(solver_, formats, depends_on_variable);
    for (Node* node : nodes) constraints.add_node(*node);

    const std::vector<bool> is_relevant = mark_ancestors(nodes, mark_descendants(variables));
    for (const OrderConflict& conflict : solver_.solve()) {
      if (is_relevant[conflict.op->id]) throw_conflict(context, conflict);
    }
  }

  Permutation get_permutation(const Node& variable, int axis) { return solver_.get_permutation({&variable, axis}); }

 private:
  /// By node id, including `sources` themselves.
  std::vector<bool> mark_descendants(std::span<Node* const> sources) const {
    std::vector<bool> is_marked(graph_.nodes.size());
    for (const Node* source : sources) is_marked[source->id] = true;
    for (const Node* node : graph_.list_nodes()) {
      for (const Node* input : node->inputs) is_marked[node->id] = is_marked[node->id] || is_marked[input->id];
    }
    return is_marked;
  }

  /// Extends `is_marked` to the ancestors of the marked `nodes`.
  static std::vector<bool> mark_ancestors(std::span<Node* const> nodes, std::vector<bool> is_marked) {
    for (const Node* node : nodes | std::views::reverse) {
      for (const Node* input : node->inputs) is_marked[input->id] = is_marked[input->id] || is_marked[node->id];
    }
    return is_marked;
  }

  /// The backward pass is omitted, because it only mirrors the constraints of the forward pass.
  std::vector<Node*> select_forward_nodes() const {
    std::vector<Node*> gradients = graph_.list_nodes();
    std::erase_if(gradients, [](const Node* node) { return !node->is_gradient; });
    const std::vector<bool> is_backward = mark_descendants(gradients);
    std::vector<Node*> nodes = graph_.list_nodes();
    std::erase_if(nodes, [&](const Node* node) { return is_backward[node->id]; });
    return nodes;
  }

  /// The first layer with variables that reads the result of `op`, or else the last one before it.
  std::string find_affected_layer(const Node& op) const {
    const std::vector<bool> is_descendant = mark_descendants({&graph_.nodes[op.id], 1});
    std::string layer;
    for (const Node* node : graph_.list_nodes()) {
      const auto variable = std::ranges::find(node->inputs, Role::variable, &Node::role);
      if (variable == node->inputs.end() || (node->id > op.id && !is_descendant[node->id])) continue;
      layer = (*variable)->name.substr(0, (*variable)->name.rfind('/'));
      if (is_descendant[node->id]) break;
    }
    return layer;
  }

  [[noreturn]] void throw_conflict(std::string_view context, const OrderConflict& conflict) const {
    const Node& op = *conflict.op;
    const char* advice =
        ". Use PyTorch's axis order at the reshape: `transpose<0, 3, 1, 2>() | flatten()`, or "
        "`reshape<batch, C, H, W>() | transpose<0, 2, 3, 1>()`. If the PyTorch model is channels last at every "
        "reshape, pass reorder_flattened = false";
    fail({context, ": cannot match PyTorch's feature order at layer \"", find_affected_layer(op), "\": ", op.name, " ",
          op.dims, " ", conflict.cause, advice});
  }

  const GraphData& graph_;
  AxisSolver solver_;
};

}  // namespace tenon::detail::pytorch
