/// Infers which axis the PyTorch model uses for the channels of each tensor. Here they are always the last axis.
#pragma once

#include <cstdint>
#include <ranges>
#include <span>
#include <vector>

#include <tenon/io/node_queries.hpp>

namespace tenon::detail::pytorch {

struct ChannelFormat {
  enum Kind : std::uint8_t {
    same,     ///< nothing implies another axis order
    last,     ///< the output of a layer that PyTorch applies to the last axis
    first,    ///< PyTorch has the last axis at `channel_axis`
    unknown,  ///< the graph is consistent with more than one axis order
  };

  Kind kind = same;
  int channel_axis = 1;
};

class ChannelFormats {
 public:
  /// `nodes` is in topological order, and their ids are below `id_count`.
  ChannelFormats(std::span<Node* const> nodes, std::size_t id_count) : formats_(id_count), feeds_window_(id_count) {
    for (Node* node : nodes | std::views::reverse) mark_window_inputs(*node);
    for (Node* node : nodes) formats_[node->id] = infer_format(*node);
  }

  ChannelFormat get_format(const Node& node) const { return formats_[node.id]; }

  /// Whether a convolution or a pooling reads the tensor, directly or through ops that preserve its axes.
  bool feeds_window(const Node& node) const { return feeds_window_[node.id]; }

 private:
  using enum ChannelFormat::Kind;

  static bool projects_last_axis(const Node& node) {
    return is_one_of(node, {"dense", "matmul", "embedding", "bundle_head", "attention"});
  }

  void mark_window_inputs(Node& node) {
    if (has_window(node)) {
      feeds_window_[node.inputs[0]->id] = true;
    } else if (feeds_window(node) && !projects_last_axis(node) && !is_one_of(node, {"reshape", "transpose"})) {
      for (const Node* input : node.inputs) {
        if (input->dims.rank == node.dims.rank) feeds_window_[input->id] = true;
      }
    }
  }

  ChannelFormat infer_format(Node& node) const {
    if (node.dims.rank < 2) return {};
    if (node.role == Role::placeholder || node.role == Role::constant) {
      // The input of a `conv1d` may be either [batch, channels, length] or a sequence that the model transposes.
      if (node.role == Role::placeholder && node.dims.rank == 3 && feeds_window(node)) return {unknown};
      return {node.dims.rank == 4 ? first : same};
    }
    if (has_window(node)) return {first};
    if (projects_last_axis(node)) return {node.dims.rank > 2 ? last : same};
    if (is_one_of(node, {"transpose"})) return infer_transposed_format(node);
    const ChannelFormat format = is_one_of(node, {"reshape"}) ? infer_reshaped_format(node) : combine_inputs(node);
    const bool has_spatial_axis = format.channel_axis < node.dims.rank - 1;
    return has_spatial_axis ? format : ChannelFormat{};
  }

  ChannelFormat infer_transposed_format(Node& node) const {
    const ChannelFormat input = get_format(*node.inputs[0]);
    const int last_axis = node.dims.rank - 1;
    if (input.kind == same || input.kind == last) return {};
    if (get_source_axis(node, input.channel_axis) == last_axis) return {};
    return {input.kind == unknown || get_source_axis(node, last_axis) == last_axis ? unknown : same};
  }

  ChannelFormat infer_reshaped_format(const Node& node) const {
    const Dims& input_dims = node.inputs[0]->dims;
    const ChannelFormat input = get_format(*node.inputs[0]);
    if (input_dims.rank == 0 || input_dims[-1] != node.dims[-1]) {
      if (feeds_window(node)) return {first};
      return {input.kind >= first && input_dims[-1] != 1 ? unknown : same};
    }
    if (input.kind != first) return {input.kind};
    const Dim batch_size = multiply_leading_dims(input_dims, input.channel_axis);
    for (int axis = 1; axis < node.dims.rank; ++axis) {
      if (multiply_leading_dims(node.dims, axis) == batch_size) return {first, axis};
    }
    return batch_size == 1 ? ChannelFormat{first, 0} : ChannelFormat{unknown};
  }

  /// The format of `input`, after `node` has removed or inserted axes.
  ChannelFormat propagate_format(Node& node, const Node& input) const {
    ChannelFormat format = get_format(input);
    if (format.kind == same || input.dims.rank == node.dims.rank) return format;
    const bool is_reduced = node.dims.rank < input.dims.rank;
    const Dims& dims = is_reduced ? input.dims : node.dims;
    if (operates_on_axis(node, dims, dims.rank - 1)) return {is_reduced || format.kind == last ? same : unknown};
    if (!is_reduced) {
      format.channel_axis += node.dims.rank - input.dims.rank;
      const bool inserts_spatial_axis =
          std::ranges::any_of(std::views::iota(format.channel_axis, dims.rank),
                              [&](int axis) { return operates_on_axis(node, dims, axis); });
      return inserts_spatial_axis && format.kind == first ? ChannelFormat{unknown} : format;
    }
    for (const int axis : std::views::iota(0, format.channel_axis))
      format.channel_axis -= operates_on_axis(node, dims, axis) ? 1 : 0;
    return format;
  }

  ChannelFormat combine_inputs(Node& node) const {
    ChannelFormat combined;
    bool has_unknown_placeholder = false;
    for (const Node* input : node.inputs) {
      const ChannelFormat format = propagate_format(node, *input);
      if (format.kind == unknown && input->role == Role::placeholder) {
        has_unknown_placeholder = true;  // another operand may determine its format
      } else if (combined.kind == same) {
        combined = format;
      } else if (format.kind != same && format.kind != combined.kind) {
        combined = {unknown};
      }
    }
    return combined.kind == same && has_unknown_placeholder ? ChannelFormat{unknown} : combined;
  }

  // Both by node id.
  std::vector<ChannelFormat> formats_;
  std::vector<bool> feeds_window_;
};

}  // namespace tenon::detail::pytorch
