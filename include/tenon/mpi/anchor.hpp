/// Lets an op, which is a plain value, point to an object that lives as long as any function that runs the op.
#pragma once

#include <memory>
#include <utility>

#include <tenon/core/shared_object.hpp>
#include <tenon/graph/graph_data.hpp>

namespace tenon::detail {

/// A constant whose storage owns `object`. The op takes it as an operand, so its plans share that storage.
[[gnu::cold]] inline Node* add_anchor(GraphData& graph, std::shared_ptr<void> object) {
  bool nothing = false;
  Node* anchor = graph.add_constant({}, {&nothing, {}, dtype<bool>});
  const auto both = make_shared_object<std::pair<Storage, std::shared_ptr<void>>>(*anchor->storage, std::move(object));
  anchor->storage = {both, &both->first};
  return anchor;
}

}  // namespace tenon::detail
