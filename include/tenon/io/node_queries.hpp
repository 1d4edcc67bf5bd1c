/// What the analysis of PyTorch's element order needs to know about one node.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <vector>

#include <tenon/graph/op.hpp>

namespace tenon::detail::pytorch {

inline bool is_one_of(const Node& node, std::initializer_list<std::string_view> op_names) {
  return std::ranges::contains(op_names, node.kernel.traits().name);
}

/// Empty if the op has no such attribute.
inline std::vector<Index> get_attribute(Node& node, std::string_view name) {
  for (const Attribute& attribute : Op(AnyTensor(&node)).attributes()) {
    if (attribute.name == name) return attribute.values;
  }
  return {};
}

inline bool has_flag(Node& node, std::string_view name) {
  return std::ranges::contains(get_attribute(node, name), 1);
}

/// A convolution or a pooling.
inline bool has_window(Node& node) {
  return !get_attribute(node, "kernel").empty();
}

inline bool is_reduction(const Node& node) {
  return is_one_of(node, {"sum", "mean", "max", "min", "any", "all", "logsumexp", "widening_sum"});
}

/// Whether the op reduces, indexes or joins along `axis` of `dims`. A reduction with no axes reduces all of them.
inline bool operates_on_axis(Node& node, const Dims& dims, int axis) {
  std::vector<Index> axes = get_attribute(node, "axes");
  if (axes.empty()) axes = get_attribute(node, "axis");
  const auto matches = [&](Index listed) { return (listed < 0 ? listed + dims.rank : listed) == axis; };
  return axes.empty() ? is_reduction(node) : std::ranges::any_of(axes, matches);
}

/// The input axis that becomes `axis` of a transpose.
inline int get_source_axis(Node& transpose, int axis) {
  const int rank = transpose.dims.rank;
  const std::vector<Index> order = get_attribute(transpose, "order");
  if (order.empty()) return axis < rank - 2 ? axis : 2 * rank - 3 - axis;
  return static_cast<int>(order[axis] < 0 ? order[axis] + rank : order[axis]);
}

/// The symbolic product of the first `count` dims.
inline Dim multiply_leading_dims(const Dims& dims, int count) {
  Polynomial product(1);
  for (int axis = 0; axis < count; ++axis) product = product * dims[axis].polynomial();
  return Dim(product);
}

}  // namespace tenon::detail::pytorch
