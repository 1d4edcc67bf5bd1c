/// An optimizer step from gradients that the caller gives: computed in the graph, or fed through placeholders.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include <tenon/nested/structure.hpp>
#include <tenon/train/optimizer_step.hpp>

namespace tenon {
namespace detail {

/// The trainable variables, and their gradients in the same order.
template <class T, class Variables, class Gradients>
auto pair_gradients(const Variables& variables, const Gradients& gradients) {
  const auto targets = flatten_structure<AnyVariable>(variables);
  const auto slopes = flatten_structure<AnyTensor>(gradients);
  if (targets.size() != slopes.size()) {
    fail({"apply_gradients: needs one gradient for each variable, but has ", slopes.size(), " and ", targets.size()});
  }
  std::vector<Node*> variable_nodes;
  std::vector<Node*> gradient_nodes;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (!targets[i].trainable()) continue;
    targets[i].require("apply_gradients", dtype<T>, targets[i].dims());
    slopes[i].require("apply_gradients", dtype<T>, targets[i].dims());
    targets.front().node()->graph->require_own("apply_gradients", *targets[i].node());
    targets.front().node()->graph->require_own("apply_gradients", *slopes[i].node());
    if (std::count(variable_nodes.begin(), variable_nodes.end(), targets[i].node()) > 0)
      fail({"apply_gradients: ", targets[i].name(), " is listed twice"});
    variable_nodes.push_back(targets[i].node());
    gradient_nodes.push_back(slopes[i].node());
  }
  if (variable_nodes.empty()) fail({"apply_gradients: none of the variables is trainable"});
  return std::pair(variable_nodes, gradient_nodes);
}

}  // namespace detail

/// `variables` and `gradients` are structures with their leaves in the same order. Frozen variables are passed over.
/// No regularization loss is added. `T` is the dtype of the variables.
template <Floating T = float, Optimizer O, class Variables, class Gradients>
Update apply_gradients(const O& optimizer, const Variables& variables, const Gradients& gradients,
                       std::optional<double> clip_norm = {}) {
  auto [variable_nodes, gradient_nodes] = detail::pair_gradients<T>(variables, gradients);
  return detail::take_step<T>(optimizer, variable_nodes, gradient_nodes, clip_norm, std::nullopt);
}

}  // namespace tenon
