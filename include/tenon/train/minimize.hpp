/// `minimize(loss, optimizer)`: the update that takes one optimizer step on each call of a compiled function.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include <tenon/ops/gradient.hpp>
#include <tenon/train/optimizer_step.hpp>

namespace tenon {

/// An optional list that also takes `{variable}`.
struct ChosenVariables : std::optional<std::vector<AnyVariable>> {
  using optional::optional;
  ChosenVariables(const optional& variables) : optional(variables) {}
  ChosenVariables(std::initializer_list<AnyVariable> variables) : optional(std::in_place, variables) {}
};

struct MinimizeOptions {
  /// By default, every trainable variable that the loss has a gradient for.
  ChosenVariables variables{};

  /// Scales the gradients down together, so that their joint Euclidean norm is at most this.
  std::optional<double> clip_norm{};

  /// Whether a step leaves alone the rows of a table that it did not read, and their optimizer state. By default it
  /// does for tables that sparse tensors index, and not for `embedding`.
  std::optional<bool> lazy_rows{};
};

namespace detail {

/// The chosen variables that the loss reads, the last used first: the order in which their gradients are ready.
[[gnu::cold]] inline std::vector<Node*> candidates(Node* loss, const MinimizeOptions& options) {
  GraphData& graph = *loss->graph;
  std::vector<int> chosen(graph.nodes.size(), 0);
  if (options.variables) {
    for (const AnyVariable& variable : *options.variables) {
      graph.require_own("minimize", *variable.node());
      chosen[variable.id()] = 1;
    }
  }
  Order order(graph, Mode::training);
  order.add(loss);
  std::vector<Node*> found;
  for (Index at = std::ssize(order.nodes()) - 1; at >= 0; --at) {
    Node* node = order.nodes()[at];
    const bool trainable = node->role == Role::variable && node->variable.trainable && node->dtype.is_floating();
    if (trainable && (!options.variables || chosen[node->id] != 0)) found.push_back(node);
  }
  return found;
}

struct Descent {
  std::vector<Node*> variables;
  std::vector<Node*> gradients;
};

/// The variables to train, with the gradients of the loss and of their own penalties.
[[gnu::cold]] inline Descent descend(Node* loss, const MinimizeOptions& options, const Algebra& algebra) {
  Algebras algebras;
  algebras.of(loss->dtype) = &algebra;
  const std::vector<Node*> variables = candidates(loss, options);
  const std::vector<Node*> gradients = differentiate(loss, variables, algebras);
  Descent descent;
  Node* penalty = nullptr;
  for (std::size_t i = 0; i < variables.size(); ++i) {
    Node* variable = variables[i];
    if (!gradients[i]) continue;
    if (variable->dtype != loss->dtype) {
      fail({"minimize: dtypes differ: ", variable->name, " is ", variable->dtype, " but the loss is ", loss->dtype,
            "; cast the loss, and choose the variables of each dtype in turn"});
    }
    descent.variables.push_back(variable);
    descent.gradients.push_back(gradients[i]);
    if (Node* own = variable->variable.penalty) penalty = penalty ? algebra.add(penalty, own) : own;
  }
  if (descent.variables.empty())
    fail({"minimize: the loss ", loss->name, " has no gradient for any trainable variable that was chosen"});
  if (!penalty) return descent;
  const std::vector<Node*> extra = differentiate(penalty, descent.variables, algebras);
  for (std::size_t i = 0; i < extra.size(); ++i) {
    if (extra[i]) descent.gradients[i] = algebra.add(descent.gradients[i], extra[i]);
  }
  return descent;
}

template <class Loss, class O>
constexpr auto check_minimize() {
  if constexpr (Poisoned<Loss>) {
    return Poison{};
  } else if constexpr (!Symbolic<Loss>) {
    return make_compile_error<Diagnostic("minimize", "the loss must be a tensor of a graph")>();
  } else if constexpr (!Floating<dtype_of<Loss>> || Loss::rank != 0) {
    return make_compile_error<Diagnostic("minimize", "the loss must be a float scalar; take its mean",
                                         dtype<dtype_of<Loss>>, shape_of<Loss>::dims)>();
  } else if constexpr (!Optimizer<O>) {
    return make_compile_error<Diagnostic("minimize", "needs an optimizer, such as Adam{}")>();
  } else {
    return Ok{};
  }
}

}  // namespace detail

/// The loss includes the regularization losses of the variables that are trained.
template <Operand Loss, class O>
[[gnu::cold]] auto minimize(const Loss& loss, const O& optimizer, const MinimizeOptions& options = {}) {
  using namespace detail;
  if constexpr (Poisoned<decltype(check_minimize<Loss, O>())>) {
    return checked(check_minimize<Loss, O>());
  } else {
    using T = dtype_of<Loss>;
    Descent descent = descend(loss.node(), options, AlgebraOf<T>::table);
    return take_step<T>(optimizer, descent.variables, descent.gradients, options.clip_norm, options.lazy_rows);
  }
}

}  // namespace tenon
