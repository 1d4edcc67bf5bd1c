/// Named lists of tensors in a graph.
#pragma once

#include <string_view>
#include <vector>

#include <tenon/graph/graph.hpp>

namespace tenon {

/// The collections that the library fills.
namespace collection {

inline constexpr std::string_view global_variables = "variables";
inline constexpr std::string_view model_variables = "model_variables";
inline constexpr std::string_view trainable_variables = "trainable_variables";
inline constexpr std::string_view excluded_from_restore = "excluded_from_restore";
inline constexpr std::string_view regularization_losses = "regularization_losses";
inline constexpr std::string_view inputs = "inputs";
inline constexpr std::string_view targets = "targets";

}  // namespace collection

namespace detail {

inline const std::vector<Node*>& members_of(const GraphData& graph, std::string_view key) {
  return GraphData::find(graph.collections, key);
}

}  // namespace detail

/// A copy, in the order of joining; empty for an unknown key. `get_collection<AnyVariable>` gives variables.
template <class Handle = AnyTensor>
std::vector<Handle> get_collection(std::string_view key, const Graph& graph = get_default_graph()) {
  std::vector<Handle> members;
  for (detail::Node* node : detail::members_of(graph.data(), key)) members.emplace_back(AnyTensor(node));
  return members;
}

/// Joins that collection of the tensor's own graph, once.
inline void add_to_collection(std::string_view key, const AnyTensor& tensor) {
  tensor.node()->graph->collect(key, tensor.node());
}

}  // namespace tenon
