/// Translates each op into constraints on the element order of its operands' and its result's axes.
///
/// An op without a rule requires PyTorch's order on every axis, so that a new op is refused and never misread.
#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include <tenon/graph/collections.hpp>
#include <tenon/io/axis_solver.hpp>
#include <tenon/io/channel_formats.hpp>

namespace tenon::detail::pytorch {

class AxisConstraints {
 public:
  /// `depends_on_variable` is indexed by node id.
  AxisConstraints(AxisSolver& solver, const ChannelFormats& formats, const std::vector<bool>& depends_on_variable)
      : solver_(solver), formats_(formats), depends_on_variable_(depends_on_variable) {}

  [[gnu::cold]] void add_node(Node& node) {
    if (node.role != Role::computed) {
      if (has_fixed_order(node)) require_identity(node, node);
    } else if (is_one_of(node, {"reshape"})) {
      add_reshape(node);
    } else if (is_elementwise(node)) {
      // The later operands of a batch norm are its statistics, whose axes do not broadcast.
      const std::size_t count = is_one_of(node, {"batch_norm"}) ? 3 : node.inputs.size();
      for (std::size_t i = 0; i < count; ++i) unify_broadcast_axes(*node.inputs[i], node, 0);
    } else if (is_one_of(node, {"dense", "matmul"})) {
      add_matmul(node);
    } else if (is_one_of(node, {"lstm", "gru", "recurrent_tape"})) {
      add_recurrence(node);
    } else if (is_one_of(node, {"transpose"})) {
      for (int axis = 0; axis < node.dims.rank; ++axis)
        solver_.unify({&node, axis}, {node.inputs[0], get_source_axis(node, axis)});
    } else if (is_one_of(node, {"gather", "embedding"})) {
      add_gather(node);
    } else if (is_one_of(node, {"concat", "stack"})) {
      add_concatenation(node);
    } else if (is_reduction(node) || is_one_of(node, {"slice", "slice_at", "split", "pad", "last_step", "upsample"})) {
      add_axis_op(node, *node.inputs[0]);
    } else if (!ignores_order(node)) {
      for (const Node* input : node.inputs) require_identity(node, *input);
      require_identity(node, node);
    }
  }

 private:
  /// Includes the ops that commute with any permutation of the axis that they normalize.
  static bool is_elementwise(const Node& node) {
    return node.kernel.table().loop ||
           is_one_of(node, {"identity", "stop_gradient", "by_mode", "ensure_shape", "broadcast_to", "assign", "dropout",
                            "cast", "softmax", "log_softmax", "layer_norm", "rms_norm", "batch_norm"});
  }

  static bool ignores_order(Node& node) {
    const Traits& traits = node.kernel.traits();
    if (is_one_of(node, {"spread"})) return node.inputs[0]->dims.rank == 0;
    return traits.writes != 0 || traits.joins_ranks || traits.is_random ||
           is_one_of(node, {"norm_statistics", "recurrent_replay", "measure", "any_non_finite"});
  }

  /// Inputs and constants have PyTorch's order. A target has the order of the output that it is compared with.
  static bool has_fixed_order(Node& node) {
    if (node.role == Role::placeholder)
      return !std::ranges::contains(members_of(*node.graph, collection::targets), &node);
    if (node.role != Role::constant) return false;
    const Buffer values = node.storage->read();
    const Index width = values.dtype.bytes;
    return values.bytes() > width && std::memcmp(values.data, values.as<char>() + width, values.bytes() - width) != 0;
  }

  void require_identity(const Node& op, const Node& tensor) {
    for (int axis = 0; axis < tensor.dims.rank; ++axis) solver_.require_identity(op, {&tensor, axis});
  }

  /// Aligns the axes from the end, and omits the last `skipped_count`.
  void unify_broadcast_axes(const Node& input, const Node& result, int skipped_count) {
    for (int axis = -1 - skipped_count; axis >= -std::min(input.dims.rank, result.dims.rank); --axis) {
      if (input.dims[axis] != 1) solver_.unify({&input, axis}, {&result, axis});
    }
  }

  void add_matmul(Node& node) {
    const Node& a = *node.inputs[0];
    const Node& b = *node.inputs[1];
    const bool transposes_b = has_flag(node, "transpose_b");
    solver_.unify({&a, -1}, {&b, transposes_b ? -1 : -2});
    solver_.unify({&node, -1}, {&b, transposes_b ? -2 : -1});
    unify_broadcast_axes(a, node, 1);
    unify_broadcast_axes(b, node, 2);
    if (node.inputs.size() > 2) solver_.unify({&node, -1}, {node.inputs[2], -1});
  }

  void add_recurrence(const Node& node) {
    solver_.unify({node.inputs[0], -1}, {node.inputs[1], 0});
    solver_.require_identity(node, {node.inputs[0], 1});
    solver_.require_identity(node, {node.inputs[1], 1});
    for (std::size_t i = 2; i < node.inputs.size(); ++i) require_identity(node, *node.inputs[i]);
    require_identity(node, node);
  }

  void add_gather(Node& node) {
    const Node& table = *node.inputs[0];
    const Node& indices = *node.inputs[1];
    for (int axis = 0, result_axis = 0; axis < table.dims.rank; ++axis) {
      if (!operates_on_axis(node, table.dims, axis)) {
        solver_.unify({&table, axis}, {&node, result_axis++});
        continue;
      }
      solver_.require_identity(node, {&table, axis});
      for (int i = 0; i < indices.dims.rank; ++i) solver_.unify({&indices, i}, {&node, result_axis++});
    }
  }

  void add_concatenation(Node& node) {
    const bool stacks = is_one_of(node, {"stack"});
    for (int axis = 0, input_axis = 0; axis < node.dims.rank; ++axis) {
      if (operates_on_axis(node, node.dims, axis)) {
        AxisComposition composition{AxisComposition::Kind::concatenation, &node, {&node, axis}, {}};
        if (!stacks) {
          for (const Node* input : node.inputs) composition.parts.push_back({input, axis});
          ++input_axis;
        }
        solver_.add_composition(std::move(composition));
      } else {
        for (const Node* input : node.inputs) solver_.unify({input, input_axis}, {&node, axis});
        ++input_axis;
      }
    }
  }

  /// An op that reduces or indexes some axes and preserves the others. A reduction does not depend on their order.
  void add_axis_op(Node& node, const Node& input) {
    const bool keeps_dims = node.dims.rank == input.dims.rank;
    for (int axis = 0, result_axis = 0; axis < input.dims.rank; ++axis) {
      if (!operates_on_axis(node, input.dims, axis)) {
        solver_.unify({&input, axis}, {&node, result_axis++});
        continue;
      }
      if (!is_reduction(node)) solver_.require_identity(node, {&input, axis});
      if (keeps_dims) solver_.require_identity(node, {&node, result_axis++});
    }
  }

  /// Partitions the axes of the input and of the result into the smallest groups with equal element counts.
  void add_reshape(const Node& node) {
    const Node& input = *node.inputs[0];
    std::vector<TensorAxis> input_group;
    int result_begin = 0;
    for (int axis = 0; axis < input.dims.rank; ++axis) {
      if (input.dims[axis] == 1) continue;
      input_group.push_back({&input, axis});
      const Dim element_count = multiply_leading_dims(input.dims, axis + 1);
      std::vector<TensorAxis> result_group;
      for (int result_axis = result_begin; result_axis < node.dims.rank; ++result_axis) {
        if (node.dims[result_axis] != 1) result_group.push_back({&node, result_axis});
        if (multiply_leading_dims(node.dims, result_axis + 1) != element_count) continue;
        add_reshape_group(node, input_group, result_group);
        input_group.clear();
        result_begin = result_axis + 1;
        break;
      }
    }
    for (const TensorAxis unmatched : input_group) solver_.require_identity(node, unmatched);
  }

  void add_reshape_group(const Node& node, const std::vector<TensorAxis>& inputs,
                         const std::vector<TensorAxis>& results) {
    using enum AxisComposition::Kind;
    const Node& input = *node.inputs[0];
    const ChannelFormat format = formats_.get_format(input);
    const int channel_index = format.kind == ChannelFormat::first ? find_channel_index(inputs, format) : -1;
    const bool is_ambiguous =
        format.kind == ChannelFormat::unknown && node.dims.rank <= 2 && find_channel_index(inputs, format) >= 0;
    if (is_ambiguous) return solver_.add_conflict(node, "flattens axes whose order in PyTorch is unknown");
    if (channel_index >= 0 && results.size() != 1)
      return solver_.add_conflict(node, "regroups the channels with the spatial axes");

    // The caller supplies input data channels last, so only computed features can be in the wrong order.
    const bool unflattens = inputs.size() == 1 && formats_.feeds_window(node) && depends_on_variable_[input.id] &&
                            find_channel_index(results, {}) >= 0;
    if (inputs.size() == 1 && results.size() == 1) {
      solver_.unify(inputs[0], results[0]);
    } else if (results.size() == 1) {
      solver_.add_composition({merge, &node, results[0], inputs, channel_index});
    } else if (unflattens) {
      solver_.add_composition({split, &node, inputs[0], results, find_channel_index(results, {})});
    } else {
      for (const TensorAxis axis : inputs) solver_.require_identity(node, axis);
      for (const TensorAxis axis : results) solver_.require_identity(node, axis);
    }
  }

  /// The index that a channels-first tensor's last axis has within `group` in PyTorch, or -1 if it does not move.
  static int find_channel_index(const std::vector<TensorAxis>& group, ChannelFormat format) {
    if (group.empty() || group.back().axis != group.back().node->dims.rank - 1) return -1;
    const auto index = std::ranges::count_if(group, [&](TensorAxis part) { return part.axis < format.channel_axis; });
    return index < std::ssize(group) - 1 ? static_cast<int>(index) : -1;
  }

  AxisSolver& solver_;
  const ChannelFormats& formats_;
  const std::vector<bool>& depends_on_variable_;
};

}  // namespace tenon::detail::pytorch
