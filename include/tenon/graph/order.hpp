/// The order in which nodes are computed.
///
/// It follows from the roots and the edges alone, never from ids, which depend on the order
/// that the compiler chose for a call's arguments.
#pragma once

#include <span>
#include <vector>

#include <tenon/graph/graph_data.hpp>

namespace tenon::detail {

/// The node that stands for `node` in this mode.
inline Node* in_mode(Node* node, Mode mode) {
  while (node->kernel.traits().picks_by_mode) node = node->inputs[mode == Mode::training ? 0 : 1];
  return node;
}

/// Collects nodes depth first, each once and after its inputs. It keeps its own stack, for deep graphs.
class Order {
 public:
  [[gnu::cold]] Order(const GraphData& graph, Mode mode) : mode_(mode), positions_(graph.nodes.size(), -1) {}
  [[gnu::cold, gnu::noinline]] ~Order() = default;

  [[gnu::cold, gnu::noinline]] void add(Node* root) {
    std::vector<Node*> stack;
    std::vector<int> inputs_done;
    const auto enter = [&](Node* node) {
      depends_on_mode_ = depends_on_mode_ || node->kernel.traits().picks_by_mode;
      if (position(node) >= 0) return;
      stack.push_back(in_mode(node, mode_));
      inputs_done.push_back(0);
    };
    for (enter(root); !stack.empty();) {
      Node* node = stack.back();
      if (inputs_done.back() < std::ssize(node->inputs)) {
        enter(node->inputs[inputs_done.back()++]);
        continue;
      }
      positions_[node->id] = static_cast<int>(nodes_.size());
      nodes_.push_back(node);
      stack.pop_back();
      inputs_done.pop_back();
    }
  }

  const std::vector<Node*>& nodes() const { return nodes_; }
  bool depends_on_mode() const { return depends_on_mode_; }

  /// The place of `node` in `nodes()`, or -1.
  int position(Node* node) const {
    const int id = in_mode(node, mode_)->id;
    return id < std::ssize(positions_) ? positions_[id] : -1;
  }

 private:
  Mode mode_;
  bool depends_on_mode_ = false;
  std::vector<int> positions_;
  std::vector<Node*> nodes_;
};

}  // namespace tenon::detail
