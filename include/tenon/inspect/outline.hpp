/// A graph as people think of it: a layer is one block, however many ops it takes.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <tenon/graph/order.hpp>
#include <tenon/graph/tensor.hpp>
#include <tenon/nested/structure.hpp>

namespace tenon::detail {

struct Block {
  std::string name;   ///< a layer's scope, or an op's name
  std::string kind;   ///< `conv2d`, `relu`, `input`
  std::string scope;  ///< the one that it stands in
  bool is_layer = false;
  std::vector<Node*> nodes{};  ///< the last is its result
};

class Outline {
 public:
  /// With `every_op`, nothing is merged, and variables and constants are blocks too.
  [[gnu::cold]] Outline(std::string_view context, const std::vector<AnyTensor>& results, Mode mode, bool every_op)
      : graph_(graph_of(context, results)),
        mode_(mode),
        order_(graph_, mode),
        block_of_(graph_.nodes.size(), -1),
        is_passed_over_(graph_.nodes.size()) {
    for (const AnyTensor& result : results) {
      graph_.require_own(context, *result.node());
      order_.add(result.node());
    }
    const std::vector<int> runs = number_runs();
    std::vector<const Node*> own_variable(runs.size(), nullptr);
    for (const Node* node : order_.nodes()) {
      for (const Node* input : node->inputs) {
        const bool is_own = input->role == Role::variable && !node->scope.empty() && input->scope == node->scope;
        if (is_own && !every_op) own_variable[runs[node->id]] = input;
      }
    }

    // A layer takes the place of its last op, since its first may need only weights.
    std::vector<const Node*> last_of_run(runs.size(), nullptr);
    for (const Node* node : order_.nodes()) {
      if (node->role == Role::computed) last_of_run[runs[node->id]] = node;
    }
    std::vector<std::vector<Node*>> members(runs.size());
    for (Node* node : order_.nodes()) {
      const int run = runs[node->id];
      const bool is_stored = node->role != Role::computed && node->role != Role::placeholder;
      if (is_stored && !every_op) continue;
      if (own_variable[run] && node->role == Role::computed) {
        members[run].push_back(node);
        if (node == last_of_run[run]) add(layer_block(*node, *own_variable[run]), members[run]);
      } else if (!every_op && node->kernel.traits().is_view && node->dims == node->inputs[0]->dims) {
        is_passed_over_[node->id] = true;
      } else {
        add({node->name, kind_of(*node), node->scope}, {node});
      }
    }
  }

  const GraphData& graph() const { return graph_; }
  const std::vector<Block>& blocks() const { return blocks_; }
  const std::vector<Node*>& nodes() const { return order_.nodes(); }

  /// The node whose value this one is, behind any ops that only hand it on.
  const Node* source_of(Node* node) const {
    node = in_mode(node, mode_);
    while (is_passed_over_[node->id]) node = in_mode(node->inputs[0], mode_);
    return node;
  }

  /// The place in `blocks()` of the one that gives this node's value, or -1.
  int block_of(Node* node) const { return block_of_[source_of(node)->id]; }

 private:
  static const GraphData& graph_of(std::string_view context, const std::vector<AnyTensor>& results) {
    if (results.empty()) fail({context, ": needs a tensor"});
    return *results[0].node()->graph;
  }

  /// By id. One use of a layer makes its nodes in one run, so a layer that is shared has a block for each use.
  std::vector<int> number_runs() const {
    std::vector<int> runs(graph_.nodes.size(), 0);
    const Node* previous = nullptr;
    for (const Node* node : graph_.list_nodes()) {
      if (previous) runs[node->id] = runs[previous->id] + (node->scope == previous->scope ? 0 : 1);
      previous = node;
    }
    return runs;
  }

  static std::string kind_of(const Node& node) {
    if (node.role == Role::computed) return std::string(node.kernel.traits().name);
    if (node.role == Role::placeholder) return "input";
    return node.role == Role::variable ? "variable" : node.role == Role::state ? "state" : "constant";
  }

  static Block layer_block(const Node& node, const Node& variable) {
    const std::string_view kind = variable.variable.layer_kind;
    const std::size_t slash = node.scope.rfind('/');
    return {node.scope, std::string(kind.empty() ? "layer" : kind),
            slash == std::string::npos ? "" : node.scope.substr(0, slash), true};
  }

  void add(Block block, const std::vector<Node*>& nodes) {
    for (const Node* node : nodes) block_of_[node->id] = static_cast<int>(blocks_.size());
    block.nodes = nodes;
    blocks_.push_back(std::move(block));
  }

  const GraphData& graph_;
  Mode mode_;
  Order order_;
  std::vector<Block> blocks_;
  std::vector<int> block_of_;         ///< by id
  std::vector<bool> is_passed_over_;  ///< likewise: it hands on its operand as it is
};

template <Text Name, class S>
std::vector<AnyTensor> tensors_in(const S& structure) {
  std::vector<AnyTensor> tensors;
  for_each_leaf(structure, [&]<class X>(const X& leaf) {
    if constexpr (std::is_convertible_v<X, AnyTensor>) {
      tensors.push_back(leaf);
    } else if constexpr (!Poisoned<X>) {
      checked(make_compile_error<Diagnostic(Name.view(), "takes tensors of a graph, not arrays or numbers"), X>());
    }
  });
  return tensors;
}

}  // namespace tenon::detail
