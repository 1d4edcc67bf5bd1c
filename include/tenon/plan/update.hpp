/// Changes to variables that a compiled function makes on each call.
#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <vector>

#include <tenon/core/diagnostics.hpp>
#include <tenon/graph/graph_data.hpp>

namespace tenon {

class Group;

namespace detail {

/// How a data-parallel update is shared among ranks. An ordinary one has no group.
struct Sharing {
  Group* group = nullptr;
  Node* weight = nullptr;  ///< this rank's, in a call
  Node* (*add_mean)(const Sharing& sharing, Node* scalar) = nullptr;
};

/// An optimizer's learning rate as a function of its step count, and the int64 variable that holds that count.
struct ScheduleBinding {
  std::function<double(Index)> compute_rate;
  Node* step_count;
};

}  // namespace detail

/// Outputs, gradients and assigned values come from the values at the start of the call. Writes follow, in order.
class [[nodiscard]] Update {
 public:
  Update() = default;
  Update(const Poison&) {}

  /// Several at once: `{minimize(a, ...), minimize(b, ...)}`.
  [[gnu::cold]] Update(std::initializer_list<Update> parts) {
    for (const Update& part : parts) *this += part;
  }

  [[gnu::cold, gnu::noinline]] Update(const Update&) = default;
  Update& operator=(const Update&) = default;
  [[gnu::cold, gnu::noinline]] ~Update() = default;

  [[gnu::cold]] Update& operator+=(const Update& more) {
    for (detail::Node* write : std::vector(more.writes_)) add(write);
    schedules.append_range(std::vector(more.schedules));
    if (more.sharing.group) sharing = more.sharing;
    return *this;
  }

  /// Adds a node whose op `writes`.
  [[gnu::cold]] void add(detail::Node* write) {
    if (!graph_) graph_ = write->graph->shared_from_this();
    graph_->require_own("update", *write);
    write->is_pinned = true;
    writes_.push_back(write);
  }

  const std::vector<detail::Node*>& writes() const { return writes_; }

  detail::Sharing sharing;
  std::vector<detail::ScheduleBinding> schedules;

 private:
  std::shared_ptr<detail::GraphData> graph_;
  std::vector<detail::Node*> writes_;
};

}  // namespace tenon
