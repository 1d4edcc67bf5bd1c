/// Keeps a step with a non-finite loss or gradient from changing anything.
///
/// A plan's writes come after all its other ops, so an op that throws leaves every variable as it was.
#pragma once

#include <atomic>
#include <vector>

#include <tenon/graph/tensor.hpp>
#include <tenon/kernels/finite.hpp>
#include <tenon/ops/primitive.hpp>
#include <tenon/plan/update.hpp>

namespace tenon {

class NonFiniteStep : public Error {
 public:
  using Error::Error;
};

namespace detail {

[[gnu::noinline]] inline bool are_finite(const Buffer& values, Range range) {
  if (!values.dtype.is_floating()) return true;
  return values.dtype == dtype<float> ? are_finite(values.as<float>() + range.begin, range.size())
                                      : are_finite(values.as<double>() + range.begin, range.size());
}

/// Whether any element of any operand is NaN or infinite, or an optimizer's skip flag among them is set.
struct AnyNonFinite {
  static constexpr Traits traits{.name = "any_non_finite"};
  bool throws = false;

  template <class>
  void run(const Call& call) const {
    std::atomic<bool> found = false;
    call.threads.each_part([&](int part) {
      for (const Buffer& input : call.inputs) {
        if (input.dtype == dtype<bool> && *input.as<bool>()) found = true;
        if (!are_finite(input, call.threads.share(part, input.shape.size(), map_lanes))) found = true;
      }
    });
    if (found && throws) throw NonFiniteStep("the loss or a gradient is not finite, so the step changed nothing");
    *call.out<bool>() = found;
  }
};

/// Checks `also`, and every float that the update's writes take in: gradients, rates and batch statistics.
[[gnu::cold]] inline Node* add_finite_check(AnyNonFinite op, Node* loss, const Update& update,
                                            std::vector<Node*> also = {}) {
  GraphData& graph = *loss->graph;
  Order order(graph, Mode::training);
  order.add(loss);
  for (Node* write : update.writes()) {
    graph.require_own("update", *write);
    order.add(write);
  }
  for (std::size_t next = 0; next < order.nodes().size(); ++next) {
    const Node& node = *order.nodes()[next];
    for (Node* effect : node.effects) order.add(effect);
    // An optimizer's flag already covers its operands.
    const auto is_skip_flag = [](const Node* operand) { return operand->kernel.traits().is_skip_flag; };
    if (is_skip_flag(&node)) also.push_back(order.nodes()[next]);
    if (std::ranges::any_of(node.inputs, is_skip_flag)) continue;
    const unsigned writes = node.kernel.traits().writes;
    for (std::size_t i = 0; writes != 0 && i < node.inputs.size(); ++i) {
      Node* operand = node.inputs[i];
      if ((writes >> i & 1U) == 0 && operand->dtype.is_floating() && operand->role != Role::constant)
        also.push_back(operand);
    }
  }
  return graph.add_op(Kernel(Primitive<AnyNonFinite, bool>::table, op), dtype<bool>, {}, also);
}

}  // namespace detail

/// `update`, for a loop of your own. A call whose loss or gradients are not finite throws `NonFiniteStep` instead.
[[gnu::cold]] inline Update require_finite(const AnyTensor& loss, const Update& update) {
  Update guarded = update;
  // Ranks must throw together, and one with no examples has a loss of NaN.
  detail::Node* judged = update.sharing.group ? update.sharing.add_mean(update.sharing, loss.node()) : loss.node();
  guarded.add(detail::add_finite_check({.throws = true}, loss.node(), update, {judged}));
  return guarded;
}

}  // namespace tenon
