/// What an op's export rule works with: the node being translated, and the ONNX values of the nodes before it.
///
/// ONNX's convolutions, pools and norms want channels first. A value may be held in either order, and is transposed
/// only when a rule asks for the other, so a run of such layers has one transpose at each end.
#pragma once

#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include <tenon/core/shared_object.hpp>
#include <tenon/graph/op.hpp>
#include <tenon/graph/order.hpp>
#include <tenon/io/onnx/dim_values.hpp>
#include <tenon/io/onnx/dtypes.hpp>

namespace tenon::detail::onnx {

/// Either may be empty, until it is asked for.
struct Value {
  Name plain;
  Name channels_first;

  Value() = default;
  Value(Name name) : plain(std::move(name)) {}

  static Value with_channels_first(Name name) {
    Value value;
    value.channels_first = std::move(name);
    return value;
  }
};

/// The order of axes that moves axis `from` to position `to`.
inline Integers moving_axis(int rank, int from, int to) {
  Integers order(rank);
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return order;
}

class Translation : public Builder {
 public:
  explicit Translation(const GraphData& graph) : sizes(*this, graph), values_(graph.nodes.size()) {}

  DimValues sizes;

  /// For an op that bundles two results in one node, the second.
  std::map<const Node*, Name> tails;

  void begin(Node& node) {
    node_ = &node;
    attributes_ = Op(AnyTensor(&node)).attributes();
    set_stem(node.scope);
  }

  void end(const Value& value) { values_[node_->id] = value; }

  const Node& node() const { return *node_; }
  int arity() const { return static_cast<int>(node_->inputs.size()); }
  const Node& operand(int index) const { return *in_mode(node_->inputs[index], Mode::inference); }

  /// Empty if the op has no such attribute.
  Integers attribute(std::string_view name) const {
    for (const Attribute& attribute : attributes_) {
      if (attribute.name == name) return attribute.values;
    }
    return {};
  }

  Index number(std::string_view name) const {
    const Integers values = attribute(name);
    if (values.empty()) refuse(join({"it does not describe its ", name}));
    return values.front();
  }

  bool flag(std::string_view name) const { return number(name) != 0; }

  const Value& held(const Node& node) const { return values_[node.id]; }

  Name value_of(const Node& node) {
    Value& value = values_[node.id];
    const int rank = node.dims.rank;
    if (value.plain.empty()) value.plain = transpose(value.channels_first, moving_axis(rank, 1, rank - 1));
    return value.plain;
  }

  Name input(int index) { return value_of(operand(index)); }

  Name channels_first(int index) {
    Value& value = values_[operand(index).id];
    const int rank = operand(index).dims.rank;
    if (value.channels_first.empty()) value.channels_first = permuted(index, moving_axis(rank, rank - 1, 1));
    return value.channels_first;
  }

  /// Weights are transposed here and now, and anything else by the model.
  Name permuted(int index, const Integers& order) {
    const Node& source = operand(index);
    if (!is_stored(source)) return transpose(input(index), order);
    const Buffer from = source.storage->read();
    const auto bytes = make_shared_object<const Bytes>(from.bytes());
    Extents shape;
    Walk walk;
    for (const Index axis : order) {
      shape.push_back(from.shape[static_cast<int>(axis)]);
      walk.nest({shape[-1], from.shape.product(static_cast<int>(axis) + 1, from.shape.rank)});
    }
    gather(bytes->data(), from.data, from.dtype.bytes, walk, 0, shape.size());
    return initializer(source.name + "/transposed", {bytes->data(), shape, from.dtype}, bytes);
  }

  /// An operand of any integer dtype, as the int64 that ONNX indexes with.
  Name indices(int index) {
    return operand(index).dtype == dtype<std::int64_t> ? input(index) : cast(input(index), dtype<std::int64_t>);
  }

  /// ONNX counts a negative index from the end. This moves it out of range, so that the runtime reports it.
  Name reject_negative(const Name& indices) {
    const Name out_of_range = integer(std::numeric_limits<std::int32_t>::max());
    return add("Where", {add("Less", {indices, integer(0)}), out_of_range, indices});
  }

  Name checked_indices(int index) { return reject_negative(indices(index)); }

  /// A scalar of the result's dtype.
  Name constant(double value) { return scalar(node_->dtype, value); }

  Name reshape(const Name& x, const Dims& dims) {
    // One dynamic size can be left to the runtime, which spares the nodes that would work it out.
    Dims target = sizes.with_fixed(dims);
    const bool has_zero = std::find(target.begin(), target.end(), Dim(0)) != target.end();
    if (count_dynamic(target) == 1 && !has_zero) {
      for (int axis = 0; axis < target.rank; ++axis) {
        if (!target[axis].is_static()) target[axis] = -1;
      }
    }
    const bool may_be_empty = has_zero || count_dynamic(target) > 0;
    return add("Reshape", {x, sizes.shape(target)}, {{"allowzero", Index{may_be_empty}}});
  }

  /// The number, for a dim that a rule cannot leave open.
  Index fixed(const Dim& dim) const {
    if (sizes.fixed(dim) < 0) refuse(join({"it needs a fixed size for ", dim.name()}));
    return sizes.fixed(dim);
  }

  bool may_be_zero(const Dim& dim) const { return sizes.fixed(dim) <= 0; }

  /// Appends a row of zeros along `axis` if `dim`, its size, is 0. For kernels that reject an empty input.
  Name pad_if_empty(const Name& x, Index rank, Index axis, const Dim& dim) {
    if (!may_be_zero(dim)) return x;
    const Name count = cast(add("Equal", {sizes.size(dim), integer(0)}), dtype<std::int64_t>);
    return pad(x, rank, axis, 1, integers({0}), count);
  }

  /// Removes what `pad_if_empty` added to a result whose true size along `axis` is `dim`.
  Name remove_padding(const Name& x, Index axis, const Dim& dim) {
    return may_be_zero(dim) ? add("Slice", {x, integers({0}), sizes.size(dim), integers({axis})}) : x;
  }

  /// 0, 1, ... up to the size of `dim`, as int64.
  Name positions(const Dim& dim) { return add("Range", {integer(0), squeeze(sizes.size(dim), {0}), integer(1)}); }

  static bool is_stored(const Node& node) { return node.role == Role::variable || node.role == Role::constant; }

  [[noreturn]] void refuse(std::string_view cause) const {
    const std::string_view op = node_->role == Role::state ? "state" : node_->kernel.traits().name;
    fail({"export_onnx: ", op, " (op ", node_->name, node_->scope.empty() ? "" : " in ", node_->scope,
          ") has no ONNX form", cause.empty() ? "" : ": ", cause});
  }

 private:
  Node* node_ = nullptr;
  std::vector<Attribute> attributes_;
  std::vector<Value> values_;  ///< by node id
};

/// By the name in an op's traits.
using Rules = std::map<std::string_view, std::function<Value(Translation&)>>;

}  // namespace tenon::detail::onnx
