/// `export_onnx(path, inputs(x), outputs(y))`: the function that `compile` would give, in inference mode, as an ONNX
/// model with its present weights. Inputs and outputs keep their layout, channels last, and their named dims.
#pragma once

#include <boost/hana/unpack.hpp>
#include <filesystem>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include <tenon/io/atomic_file.hpp>
#include <tenon/io/onnx/elementwise.hpp>
#include <tenon/io/onnx/norms.hpp>
#include <tenon/io/onnx/reductions.hpp>
#include <tenon/io/onnx/sequences.hpp>
#include <tenon/io/onnx/shapes.hpp>
#include <tenon/io/onnx/windows.hpp>
#include <tenon/plan/compile.hpp>

namespace tenon {

/// Each list is empty, or has a name for every tensor.
struct OnnxOptions {
  /// By default, the names given to `input` or `placeholder`; else `input`, `input_1`, ...
  std::vector<std::string> input_names{};

  /// By default, the names given to the ops; else `output`, `output_1`, ...
  std::vector<std::string> output_names{};
};

namespace detail::onnx {

inline const Rules& all_rules() {
  static const Rules all = [] {
    Rules rules;
    add_elementwise_rules(rules);
    add_reduction_rules(rules);
    add_shape_rules(rules);
    add_window_rules(rules);
    add_norm_rules(rules);
    add_sequence_rules(rules);
    return rules;
  }();
  return all;
}

/// `side` is "input" or "output".
inline std::vector<Port> make_ports(Translation& t, std::span<Node* const> nodes, const std::vector<std::string>& given,
                                    std::string_view side) {
  if (!given.empty() && given.size() != nodes.size())
    fail({"export_onnx: there are ", nodes.size(), " ", side, "s, but ", given.size(), " ", side, "_names"});
  std::vector<Port> ports;
  for (const Node* node : nodes) {
    Name name = given.empty() ? node->name : given[ports.size()];
    if (given.empty()) {
      if (node->role == Role::placeholder && (name.ends_with("/X") || name.ends_with("/Y")))
        name.resize(name.size() - 2);
      bool is_settled = node->has_given_name && t.reserve(name);
      for (std::size_t number = ports.size(); !is_settled; ++number) {
        name = number == 0 ? Name(side) : join({side, "_", number});
        is_settled = t.reserve(name);
      }
    } else if (name.empty() || !t.reserve(name)) {
      fail({"export_onnx: the name \"", name, "\" is empty or given twice"});
    }
    for (const Dim& dim : node->dims) require_utf8(dim.name());
    ports.push_back({name, node->dtype, t.sizes.with_fixed(node->dims)});
  }
  return ports;
}

inline Value translate(Translation& t) {
  const Node& node = t.node();
  if (node.role == Role::placeholder)
    fail({"export_onnx: the function needs placeholder ", node.name, ", which is not among its inputs"});
  if (node.role == Role::state)
    t.refuse("a model keeps nothing between calls, so make the state an input and an output");
  if (Translation::is_stored(node)) {
    // A constant's own name counts the graph's nodes, whose order differs between compilers.
    const Name name = t.initializer(node.has_given_name ? node.name : "Constant", node.storage->read());
    t.sizes.learn(name, node.dims);
    return name;
  }
  const auto rule = all_rules().find(node.kernel.traits().name);
  if (rule == all_rules().end()) t.refuse("");
  const std::size_t first_index = t.get_operations().size();
  const Value value = rule->second(t);
  for (const Operation& operation : std::span(t.get_operations()).subspan(first_index)) {
    if (node.dtype == dtype<double> && lacks_double_kernel(operation.type))
      t.refuse(join({"ONNX Runtime has no ", operation.type, " kernel for double; cast its operands to float"}));
  }
  return value;
}

inline Model build_model(std::span<Node* const> inputs, std::span<Node* const> outputs, const OnnxOptions& options) {
  if (outputs.empty()) fail({"export_onnx: the function needs an output"});
  const GraphData& graph = *outputs.front()->graph;
  Translation t(graph);
  Order order(graph, Mode::inference);
  const std::vector<Port> input_ports = make_ports(t, inputs, options.input_names, "input");
  const std::vector<Port> output_ports = make_ports(t, outputs, options.output_names, "output");

  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Node& input = *inputs[i];
    graph.require_own("export_onnx", input);
    if (input.role != Role::placeholder) fail({"export_onnx: input ", input.name, " is not a placeholder"});
    if (order.position(&input) >= 0) fail({"export_onnx: input ", input.name, " is listed twice"});
    order.add(&input);
    t.add_input(input_ports[i]);
    t.sizes.learn(input_ports[i].name, input.dims);
    t.begin(input);
    t.end(input_ports[i].name);
  }
  for (Node* output : outputs) {
    graph.require_own("export_onnx", *output);
    order.add(output);
  }
  for (Node* node : std::span(order.nodes()).subspan(inputs.size())) {
    t.begin(*node);
    t.end(translate(t));
  }
  t.set_stem("");
  for (std::size_t i = 0; i < outputs.size(); ++i)
    t.add_output(output_ports[i], t.value_of(*in_mode(outputs[i], Mode::inference)));
  return t.finish();
}

inline void write(const std::filesystem::path& path, const Model& model) {
  const auto require_fit = [&](Index bytes) {
    if (bytes > std::numeric_limits<std::int32_t>::max())
      fail({"export_onnx: ", path.string(), ": the model has ", bytes, " bytes, and one ONNX file holds under 2 GiB"});
  };
  Index weights = 0;
  for (const Initializer& initializer : model.initializers) weights += initializer.values.bytes();
  require_fit(weights);
  const std::string bytes = encoded(model);
  require_fit(std::ssize(bytes));
  AtomicFile file("export_onnx", path);
  file.write(bytes);
  file.commit();
}

/// The nodes of `inputs(...)` or `outputs(...)`, with nested structures flattened.
template <class Side>
std::vector<Node*> nodes_of(const Side& side) {
  std::vector<Node*> nodes;
  const auto collect = [&]<class X>(const X& tensor) {
    if constexpr (Composite<X>) {
      fail({"export_onnx: sparse and string tensors have no ONNX form: ", tensor.part(0)->name});
    } else {
      nodes.push_back(tensor.node());
    }
  };
  boost::hana::unpack(side.tensors, [&](const auto&... structures) { (for_each_leaf(structures, collect), ...); });
  return nodes;
}

}  // namespace detail::onnx

/// Replaces the file atomically. An op that has no ONNX form is an error that names it.
template <class In, class Out>
void export_onnx(const std::filesystem::path& path, const In& in, const Out& out, const OnnxOptions& options = {}) {
  using namespace detail;
  if constexpr (Poisoned<In> || Poisoned<Out>) {
    return;
  } else if constexpr (!requires { sizeof(Function<In, Out>); }) {
    checked(make_compile_error<Diagnostic("export_onnx", "takes a path, then inputs(...) and outputs(...)"), In>());
  } else {
    onnx::write(path, onnx::build_model(onnx::nodes_of(in), onnx::nodes_of(out), options));
  }
}

}  // namespace tenon
