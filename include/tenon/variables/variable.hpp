/// `variable`: creates a variable in the default graph, or finds it under `reuse`.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <tenon/core/shared_object.hpp>
#include <tenon/graph/collections.hpp>
#include <tenon/variables/scope.hpp>

namespace tenon {
namespace detail {

inline std::string layer_collection(std::string_view path) {
  return join({"layer_variables/", path});
}

/// Adds a variable to the global collection only.
[[gnu::cold]] inline Node* add_variable(GraphData& graph, const std::string& name, Dtype type, const Dims& dims,
                                        const Extents& shape, const Initializer& initializer) {
  if (const Node* holder = graph.named(name))
    fail({"variable ", name, ": an op of type ", holder->type, " has that name"});
  checked_bytes(shape, type.bytes);
  const auto storage = detail::make_shared_object<Storage>();
  storage->dtype = type;
  storage->shape = shape;
  storage->change_count = graph.change_count;
  initializer.attach(name, *storage, Random::derive(graph.seed, name));

  Node* node = graph.add("Variable", Role::variable, type, dims, name);
  node->storage = storage;
  Sizes known("variable");
  graph.bind_variable_sizes(known);
  if (!known.knows(dims)) graph.sized.push_back(node);
  graph.enrol(collection::global_variables, node);
  return node;
}

/// The sizes of a variable's dims, from its options or else from the graph's earlier variables.
[[gnu::cold]] inline Extents sizes_for(const GraphData& graph, const std::string& name, const Dims& dims,
                                       const Options& options) {
  Sizes known("variable");
  graph.bind_variable_sizes(known);
  Extents shape;
  for (const Dim& dim : dims) {
    Index size = known.size_of(dim);
    nearest(graph.scopes, options, [&](const Options& candidate) {
      for (const DimSize& given : candidate.sizes) {
        if (given.name != dim.name()) continue;
        size = given.size;
        return true;
      }
      return false;
    });
    if (size < 0)
      fail(
          {"variable ", name, ": the dim ", dim.name(), " of ", dims, " needs a size, as in {.sizes = {{dim, size}}}"});
    shape.push_back(size);
  }
  known.match(dims, shape, name);
  return shape;
}

[[gnu::cold]] inline std::string checked_device(const std::string& name, const std::optional<std::string>& given) {
  std::string device = given.value_or("");
  constexpr std::string_view cpu_names[]{"", "cpu", "cpu:0", "/cpu:0", "/device:cpu:0"};
  if (std::none_of(std::begin(cpu_names), std::end(cpu_names),
                   [&](std::string_view cpu) { return equal_ignoring_case(device, cpu); })) {
    fail({"variable ", name, ": this build has no device \"", device, "\"; it has only cpu"});
  }
  return device;
}

/// Undoes the creation of the newest variable, however far it got, and without allocating. The node itself stays, since
/// a failed regularizer's nodes may refer to it.
[[gnu::cold]] inline void withdraw(GraphData& graph, const std::string& name) {
  const auto named = graph.names.find(name);
  if (named == graph.names.end() || named->second.empty()) return;
  const Node* node = named->second.back();
  named->second.clear();
  for (auto& [key, members] : graph.collections) {
    if (!members.empty() && (members.back() == node || members.back() == node->variable.penalty)) members.pop_back();
  }
  if (!graph.sized.empty() && graph.sized.back() == node) graph.sized.pop_back();
}

[[gnu::cold]] inline Node* create_variable(GraphData& graph, const std::string& name, Dtype type, const Dims& dims,
                                           const Options& options) {
  const VariableSettings settings{.trainable = scoped(&Options::trainable, options).value_or(true),
                                  .restore = true,
                                  .validate_shape = scoped(&Options::validate_shape, options).value_or(true),
                                  .device = checked_device(name, scoped(&Options::device, options)),
                                  .caching_device = checked_device(name, scoped(&Options::caching_device, options)),
                                  .layer_kind = graph.scopes.layer_kind};
  const Initializer& initializer = scoped(&Options::initializer, options);
  // A scope's regularizer is meant for weights, and passes over counters and masks.
  const Regularizer& regularizer = type.is_floating() ? scoped(&Options::regularizer, options) : options.regularizer;
  if (regularizer.penalizes() && !type.is_floating())
    fail({"variable ", name, ": a regularizer needs float or double, not ", type});

  const Extents shape = sizes_for(graph, name, dims, options);
  Node* node = add_variable(graph, name, type, dims, shape,
                            initializer          ? initializer
                            : type.is_floating() ? xavier()
                                                 : zeros());
  node->variable = settings;
  if (regularizer.penalizes()) {
    node->variable.penalty = regularizer.build(node);
    graph.enrol(collection::regularization_losses, node->variable.penalty);
  }
  graph.enrol(collection::model_variables, node);
  if (settings.trainable) graph.enrol(collection::trainable_variables, node);
  for (const std::string& key : scoped(&Options::collections, options).list) graph.collect(key, node);
  return node;
}

[[gnu::cold, gnu::noinline]] inline Node* obtain_variable(std::string_view own_name, Dtype type, const Dims& dims,
                                                          const Options& options) {
  GraphData& graph = get_default_graph().data();
  const OpenScopes& scopes = graph.scopes;
  const std::string name = join({scopes.path, scopes.path.empty() ? "" : "/", own_name});
  if (own_name.empty() || name.contains(':')) fail({"variable \"", name, "\": a name cannot be empty or hold a colon"});

  GraphData::require_utf8(name);
  Node* node = graph.named(name);
  if (node && node->role == Role::variable) {
    if (scopes.reuse == Reuse::off)
      fail({"variable ", name, " already exists; give it another name, or share it under Scope(reuse)"});
    AnyTensor(node).require("variable", type, dims);
    sizes_for(graph, name, dims, options);
    if (!node->variable.trainable && scoped(&Options::trainable, options).value_or(false)) {
      fail({"variable ", name, " was created with trainable = false, so it cannot be reused with trainable = true"});
    }
  } else if (scopes.reuse == Reuse::on) {
    fail({"variable ", name, " does not exist, so it cannot be reused; auto_reuse would create it"});
  }
  const bool is_new = !node;
  try {
    // This refuses a name that an op holds.
    if (is_new || node->role != Role::variable) node = create_variable(graph, name, type, dims, options);
    if (!scoped(&Options::restore, options).value_or(true)) {
      node->variable.restore = false;
      graph.collect(collection::excluded_from_restore, node);
    }
    if (!scopes.layer_path.empty()) graph.collect(layer_collection(scopes.layer_path), node);
  } catch (...) {
    if (is_new) withdraw(graph, name);
    throw;
  }
  return node;
}

/// Whether the options freeze this use of a variable that others train.
[[gnu::cold]] inline bool is_frozen_use(const Node& variable, const Options& options) {
  return variable.variable.trainable && !scoped(&Options::trainable, options).value_or(true);
}

template <class T, class S>
auto make_variable(std::string_view name, const Options& options) {
  if constexpr (Element<T>) {
    typename S::template Typed<Variable, T> handle(obtain_variable(name, dtype<T>, S::dims, options));
    if (is_frozen_use(*handle.node(), options)) handle.freeze_use();
    return handle;
  } else {
    return make_compile_error<Diagnostic("variable", "the dtype must be float, double, an integer or bool", S::dims)>();
  }
}

}  // namespace detail

/// `variable<float, 784, 10>("W", {.initializer = normal()})`. No dims gives a scalar.
template <class T, auto... D>
auto variable(std::string_view name, const Options& options = detail::no_options()) {
  return detail::checked(detail::make_variable<T, Shape<D...>>(name, options));
}

/// Takes its dtype, its shape and its first value from an array.
template <Concrete X>
auto variable(std::string_view name, const X& value, Options options = {}) {
  options.initializer = value;
  for (int axis = 0; axis < X::rank; ++axis) {
    if (!shape_of<X>::dims[axis].is_static())
      options.sizes.emplace_back(shape_of<X>::dims[axis].name(), value.extent(axis));
  }
  return detail::make_variable<dtype_of<X>, shape_of<X>>(name, options);
}

}  // namespace tenon
