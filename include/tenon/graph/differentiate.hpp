/// Reverse-mode differentiation: adds the nodes that compute gradients.
#pragma once

#include <span>
#include <vector>

#include <tenon/graph/graph_data.hpp>
#include <tenon/graph/order.hpp>

namespace tenon::detail {

/// The few ops that differentiation itself needs, for one floating dtype.
struct Algebra {
  Node* (*add)(Node* a, Node* b);
  Node* (*sum_to)(Node* value, const Dims& dims);  ///< undoes broadcasting
  Node* (*filled_like)(Node* like, double value);
  Node* (*by_mode)(Node* training, Node* inference);
};

/// Float, then double. Only a program that casts between them compiles both.
struct Algebras {
  const Algebra* known[2]{};

  const Algebra*& of(Dtype type) { return known[type == dtype<double> ? 1 : 0]; }
};

/// Where a gradient rule is applied.
struct Site {
  Node* node;
  Node* upstream;
  Algebras& algebras;
  Node* shared = nullptr;  ///< for a rule whose operands need one computation in common
};

/// The gradient of the sum of `root` for each target, or null where there is none. Only paths that reach a
/// target are followed, so frozen layers cost no backward work.
[[gnu::cold]] inline std::vector<Node*> backpropagate(const Order& order, Node* root, std::span<Node* const> targets,
                                                      Algebras& algebras) {
  const auto& nodes = order.nodes();
  std::vector<int> wanted(nodes.size(), 0);
  for (Node* target : targets) {
    if (order.position(target) >= 0) wanted[order.position(target)] = 1;
  }
  for (Node* node : nodes) {
    if (!node->dtype.is_floating() || node->kernel.traits().blocks_gradient) continue;
    for (Node* input : node->inputs) wanted[order.position(node)] |= wanted[order.position(input)];
  }

  const std::size_t first_id = root->graph->nodes.size();
  std::vector<Node*> totals(nodes.size(), nullptr);
  if (wanted.back() != 0) totals.back() = algebras.of(root->dtype)->filled_like(root, 1);
  for (Index at = std::ssize(nodes) - 1; at >= 0; --at) {
    Node* node = nodes[at];
    if (!totals[at] || node->kernel.traits().blocks_gradient) continue;
    Site site{node, totals[at], algebras};
    for (int operand = 0; operand < std::ssize(node->inputs); ++operand) {
      Node* input = node->inputs[operand];
      if (wanted[order.position(input)] == 0 || !input->dtype.is_floating()) continue;
      const auto rule = node->kernel.table().gradient;
      if (!rule) fail({"gradient: ", node->kernel.traits().name, " cannot be differentiated (op ", node->name, ")"});
      const std::vector<Node*>& all = node->graph->nodes;
      const std::size_t before = all.size();
      Node* part = rule(node->kernel.op(), site, operand);
      for (std::size_t id = before; id < all.size(); ++id) all[id]->scope = node->scope;
      if (!part) continue;
      const Algebra& algebra = *algebras.of(input->dtype);
      if (part->dims != input->dims) part = algebra.sum_to(part, input->dims);
      Node*& total = totals[order.position(input)];
      total = total ? algebra.add(total, part) : part;
    }
  }

  for (Node* added : std::span(root->graph->nodes).subspan(first_id)) added->is_gradient = true;

  std::vector<Node*> gradients;
  for (Node* target : targets)
    gradients.push_back(order.position(target) < 0 ? nullptr : totals[order.position(target)]);
  return gradients;
}

/// As `backpropagate`. A graph that differs by mode is differentiated in each, so neither pays for the other.
[[gnu::cold]] inline std::vector<Node*> differentiate(Node* root, std::span<Node* const> targets, Algebras& algebras) {
  for (const Node* target : targets) root->graph->require_own("gradient", *target);
  Order training(*root->graph, Mode::training);
  training.add(root);
  std::vector<Node*> gradients = backpropagate(training, root, targets, algebras);
  if (!training.depends_on_mode()) return gradients;

  Order inference(*root->graph, Mode::inference);
  inference.add(root);
  const std::vector<Node*> others = backpropagate(inference, root, targets, algebras);
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (!gradients[i] && !others[i]) continue;
    const Algebra& algebra = *algebras.of(targets[i]->dtype);
    Node* zeros = gradients[i] && others[i] ? nullptr : algebra.filled_like(targets[i], 0);
    gradients[i] = algebra.by_mode(gradients[i] ? gradients[i] : zeros, others[i] ? others[i] : zeros);
  }
  return gradients;
}

}  // namespace tenon::detail
