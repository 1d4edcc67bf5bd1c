/// Releases the ops that a loop around `eval` leaves behind, with their constants and results.
#pragma once

#include <memory>
#include <vector>

#include <tenon/graph/graph_data.hpp>

namespace tenon::detail {

/// Sets a flag for each node that a program can still reach. What was built before the first `eval` always stays.
[[gnu::cold]] inline std::vector<int> find_live_nodes(const GraphData& graph) {
  std::vector<int> is_live(graph.nodes.size(), 0);
  std::vector<Node*> stack;
  const auto mark = [&](Node* node) {
    if (node && std::exchange(is_live[node->id], 1) == 0) stack.push_back(node);
  };
  for (Node* node : graph.nodes) {
    if (!node) continue;
    const bool is_temporary =
        node->id >= graph.first_temporary_id && (node->role == Role::computed || node->role == Role::constant);
    if (!is_temporary || node->handle_count > 0 || node->is_pinned) mark(node);
  }
  while (!stack.empty()) {
    const Node* node = stack.back();
    stack.pop_back();
    for (Node* input : node->inputs) mark(input);
    for (Node* effect : node->effects) mark(effect);
    mark(node->sequence_lengths);
  }
  return is_live;
}

/// Does nothing until at least `min_bytes` have been added, and enough to pay for a pass over the graph.
[[gnu::cold]] inline void release_temporaries(GraphData& graph, Index min_bytes) {
  if (graph.bytes_since_release < min_bytes + 8 * std::ssize(graph.nodes)) return;
  graph.bytes_since_release = 0;

  const std::vector<int> is_live = find_live_nodes(graph);
  graph.free_nodes.reserve(graph.free_nodes.size() + graph.list_nodes().size());
  for (auto& [type, members] : graph.types)
    std::erase_if(members, [&](const Node* node) { return is_live[node->id] == 0; });
  for (Node*& node : graph.nodes) {
    if (!node || is_live[node->id] != 0) continue;
    std::destroy_at(node);
    graph.free_nodes.push_back(std::construct_at(std::exchange(node, nullptr)));
  }
  while (!graph.nodes.empty() && !graph.nodes.back()) graph.nodes.pop_back();
}

/// Before the first op that follows an `eval`, that call's temporaries are the newest nodes, so their ids are freed
/// too.
inline void release_before_op(GraphData& graph) {
  if (graph.has_just_evaluated) release_temporaries(graph, Index{1} << 20);
}

/// For a loop whose first op is built some other way.
inline void release_before_eval(GraphData& graph) {
  if (graph.first_temporary_id < 0) graph.first_temporary_id = std::ssize(graph.nodes);
  graph.has_just_evaluated = true;
  release_temporaries(graph, Index{4} << 20);
}

}  // namespace tenon::detail
