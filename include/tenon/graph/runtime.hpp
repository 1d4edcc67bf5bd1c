/// Evaluates a graph op by op and keeps every result, so that any of them can be inspected.
///
/// A result is reused until something it was computed from is fed or assigned. Compiled functions are the fast way.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include <tenon/array/array.hpp>
#include <tenon/core/bounded_list.hpp>
#include <tenon/core/random.hpp>
#include <tenon/graph/order.hpp>
#include <tenon/graph/variable.hpp>
#include <tenon/kernels/float_mode.hpp>

namespace tenon {
namespace detail {

/// Checks a value against the dtype and shape of the node that is to hold it.
[[gnu::cold]] inline void require_fit(std::string_view context, const Node& node, const Buffer& value) {
  if (value.dtype != node.dtype)
    fail({context, ": dtypes differ: ", node.name, " is ", node.dtype, ", not ", value.dtype});
  if (node.role == Role::variable && value.shape != node.storage->shape) {
    fail({context, ": shapes differ: ", node.name, " is ", node.storage->shape, ", not ", value.shape});
  }
  Sizes sizes(context);
  node.graph->bind_variable_sizes(sizes);
  sizes.match(node.dims, value.shape, node.name);
}

[[gnu::cold]] inline void compute(Node& node, const Sizes& sizes) {
  GraphData& graph = *node.graph;
  BoundedList<Buffer> inputs(std::ssize(node.inputs));
  std::uint64_t versions = 0;
  for (Node* input : node.inputs) {
    const Storage& value = *in_mode(input, graph.mode)->storage;
    inputs.push_back(value.buffer());
    versions += value.load_version();
  }
  Call call{.inputs = {inputs.begin(), node.inputs.size()}};
  if (versions >= Storage::is_being_written) Storage::throw_concurrent_write();
  node.kernel.check(call);
  const Extents shape = sizes.resolve(node.dims, node.name);
  Storage& storage = *node.storage;
  if (storage.has_value && node.computed_from == versions && storage.shape == shape) return;

  storage.has_value = false;
  if (!storage.bytes.data()) graph.bytes_since_release += checked_bytes(shape, storage.dtype.bytes);
  call.result = storage.resize(shape);
  call.epilogue.result = call.result.data;
  if (node.role == Role::state) {
    zero_bytes(call.result.data, call.result.bytes());
  } else {
    const Bytes scratch(node.kernel.prepare(call));
    call.scratch = scratch.data();
    if (node.kernel.traits().is_random) call.seed = Random::derive(graph.seed, graph.streams++);
    node.kernel.run(call);
  }
  std::uint64_t later_versions = 0;
  for (Node* input : node.inputs) later_versions += in_mode(input, graph.mode)->storage->load_version();
  if (later_versions != versions) Storage::throw_concurrent_write();
  node.computed_from = versions;
  storage.mark_changed();
}

/// The sizes of named dims. A gradient can need a placeholder's size but not its value, so the
/// other fed placeholders give what the needed ones leave open.
[[gnu::cold]] inline void bind_sizes(const GraphData& graph, const Order& order, Sizes& sizes) {
  graph.bind_variable_sizes(sizes);
  for (const Node* node : order.nodes()) {
    if (node->role == Role::placeholder && !node->storage->has_value)
      fail({"eval: placeholder ", node->name, " has not been fed"});
    if (node->role == Role::placeholder || node->role == Role::constant)
      sizes.match(node->dims, node->storage->shape, node->name);
  }
  for (const Node* node : graph.fed) {
    for (int axis = 0; axis < node->dims.rank; ++axis) {
      if (sizes.size_of(node->dims[axis]) < 0)
        sizes.bind({node->dims[axis].name(), node->storage->shape[axis], node->name, &node->storage->shape});
    }
  }
}

/// Brings the values of these nodes up to date.
[[gnu::cold]] inline void evaluate(GraphData& graph, std::span<Node* const> roots) {
  Order order(graph, graph.mode);
  for (Node* root : roots) {
    graph.require_own("eval", *root);
    order.add(root);
  }
  Sizes sizes("eval");
  bind_sizes(graph, order, sizes);
  const FloatMode flushed;
  for (Node* node : order.nodes()) {
    if (node->role == Role::variable) node->storage->read();
    if (node->role != Role::computed && node->role != Role::state) continue;
    if (node->kernel.traits().asserts_shape) {
      const Node& input = *in_mode(node->inputs[0], graph.mode);
      sizes.match(node->dims, input.storage->shape, input.name);
    }
    compute(*node, sizes);
  }
}

/// A copy of a stored value, as the array type `Result`.
template <class Result>
[[gnu::noinline]] Result copy_out(const Buffer& value) {
  Result result(Unset{}, value.shape);
  copy_bytes(result.data(), value.data, value.bytes());
  return result;
}

template <class Result>
Result copy_variable(Storage& storage) {
  const Buffer value = storage.read();
  const std::uint64_t version = storage.load_version();
  Result result = copy_out<Result>(value);
  storage.require_unchanged(version);
  return result;
}

}  // namespace detail

class Runtime {
 public:
  explicit Runtime(detail::GraphData& graph) : graph_(&graph) {}
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  /// Gives a placeholder a value, which it keeps until it is fed again or the runtime is reset.
  template <Concrete X>
  void feed(const AnyTensor& placeholder, const X& value) {
    feed(*placeholder.node(), detail::buffer_of(detail::contiguous(value)));
  }

  template <class = void>  // compiled only where it is used
  [[gnu::cold]] void feed(detail::Node& node, const detail::Buffer& value) {
    graph_->require_own("feed", node);
    if (node.role != detail::Role::placeholder) detail::fail({"feed: ", node.name, " is not a placeholder"});
    detail::require_fit("feed", node, value);
    node.storage->store(value);
    std::erase(graph_->fed, &node);
    graph_->fed.insert(graph_->fed.begin(), &node);
  }

  /// Whether it holds a value for the op with this id. A held value may be stale; `eval` never returns one that is.
  bool holds(Index id) const { return graph_->node(id).storage->has_value; }

  template <Element T, auto... D>
  auto get_variable_value(Index creator_id) const {
    const auto variable = variable_with(creator_id).as<T, D...>();
    return detail::copy_variable<detail::ArrayFor<decltype(variable)>>(*variable.node()->storage);
  }

  template <Concrete X>
  void set_variable_value(Index creator_id, const X& new_value) {
    const auto& values = detail::contiguous(new_value);
    detail::Node& node = *variable_with(creator_id).node();
    detail::require_fit("set_value", node, detail::buffer_of(values));
    node.storage->store(detail::buffer_of(values));
  }

  /// Drops computed results and fed values. Variables keep theirs.
  void reset() {
    drop(detail::Role::placeholder);
    drop(detail::Role::computed);
    graph_->fed.clear();
  }

  /// Inference, unless it is set.
  Mode mode() const { return graph_->mode; }

  void set_mode(Mode mode) {
    if (mode != graph_->mode) drop(detail::Role::computed);
    graph_->mode = mode;
  }

  detail::GraphData& graph_data() const { return *graph_; }

 private:
  AnyVariable variable_with(Index id) const { return AnyVariable(AnyTensor(&graph_->node(id))); }

  [[gnu::cold]] void drop(detail::Role role) {
    for (const detail::Node* node : graph_->nodes) {
      if (!node || node->role != role) continue;
      node->storage->bytes = {};
      node->storage->has_value = false;
    }
  }

  detail::GraphData* graph_;
};

}  // namespace tenon
