/// Finding variables, and reading and writing their values.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <tenon/array/any_array.hpp>
#include <tenon/nested/ordered_dict.hpp>
#include <tenon/nested/structure.hpp>
#include <tenon/variables/variable.hpp>

namespace tenon {

/// By full name, with or without `:0`. Throws if there is none.
[[gnu::cold]] inline AnyVariable get_variable(std::string_view full_name, const Graph& graph = get_default_graph()) {
  detail::Node* node = graph.data().named(full_name);
  if (!node || node->role != detail::Role::variable) detail::fail({"get_variable: there is no variable ", full_name});
  return AnyVariable(AnyTensor(node));
}

/// The same, checking its dtype and its shape.
template <Element T, auto... D>
auto get_variable(std::string_view full_name, const Graph& graph = get_default_graph()) {
  const AnyVariable found = get_variable(full_name, graph);
  found.require("get_variable", dtype<T>, Shape<D...>::dims);
  return found.as<T, D...>();
}

/// In creation order, optimizer state included.
inline std::vector<AnyVariable> get_all_variables(const Graph& graph = get_default_graph()) {
  return get_collection<AnyVariable>(collection::global_variables, graph);
}

inline std::vector<AnyVariable> get_all_trainable_variables(const Graph& graph = get_default_graph()) {
  return get_collection<AnyVariable>(collection::trainable_variables, graph);
}

/// What the layer with exactly this full path made or reused, weights first.
inline std::vector<AnyVariable> get_layer_variables_by_name(std::string_view path,
                                                            const Graph& graph = get_default_graph()) {
  return get_collection<AnyVariable>(detail::layer_collection(path), graph);
}

inline std::vector<AnyVariable> get_layer_variables(std::string_view path, const Graph& graph = get_default_graph()) {
  return get_layer_variables_by_name(path, graph);
}

/// The model's variables under that scope, at any depth. Whole path components must match.
inline std::vector<AnyVariable> get_layer_variables_by_scope(std::string_view scope,
                                                             const Graph& graph = get_default_graph()) {
  while (scope.ends_with('/')) scope.remove_suffix(1);
  const std::string wanted = detail::join({"/", scope, scope.empty() ? "" : "/"});
  std::vector<AnyVariable> found;
  for (detail::Node* node : detail::members_of(graph.data(), collection::model_variables)) {
    if (detail::join({"/", node->name}).contains(wanted)) found.emplace_back(AnyTensor(node));
  }
  return found;
}

/// The elements of all trainable variables.
inline Index count_parameters(const Graph& graph = get_default_graph()) {
  Index total = 0;
  for (const detail::Node* node : detail::members_of(graph.data(), collection::trainable_variables))
    total += node->storage->shape.size();
  return total;
}

namespace detail {

inline void require_runtime(std::string_view context, const Runtime* runtime, const AnyTensor& variable) {
  if (runtime) runtime->graph_data().require_own(context, *variable.node());
}

template <class V, class X>
auto assign_value(const V& variable, const X& value, const Runtime* runtime) {
  if constexpr (Poisoned<V> || Poisoned<X>) {
    return Poison{};
  } else if constexpr (VariableHandle<V> && std::same_as<X, AnyArray>) {
    require_runtime("set_value", runtime, variable);
    require_fit("set_value", *variable.node(), value.buffer());
    variable.node()->storage->store(value.buffer());
    return value;
  } else if constexpr (!VariableHandle<V> || !(Concrete<X> || (Number<X> && Symbolic<V>))) {
    return make_compile_error<Diagnostic("set_value", "takes a variable, then an array")>();
  } else if constexpr (Number<X>) {
    return assign_value(variable, Array<dtype_of<V>>(value), runtime);
  } else {
    using Typed = std::conditional_t<Symbolic<V>, V, X>;
    using Check = decltype(check_fit<"set_value", X, dtype_of<Typed>, shape_of<Typed>, may_match>());
    if constexpr (Poisoned<Check>) {
      return Check{};
    } else {
      require_runtime("set_value", runtime, variable);
      Runtime(*variable.node()->graph).set_variable_value(variable.id(), value);
      return copy_out<ArrayFor<Typed>>(variable.node()->storage->buffer());
    }
  }
}

}  // namespace detail

/// A snapshot of the value.
template <class T, auto... D>
auto get_value(const Variable<T, D...>& variable) {
  return detail::copy_variable<Array<T, D...>>(*variable.node()->storage);
}

template <class T, auto... D>
auto get_value(const Variable<T, D...>& variable, const Runtime& runtime) {
  detail::require_runtime("get_value", &runtime, variable);
  return get_value(variable);
}

/// The value of an untyped handle, such as those of `get_layer_variables_by_name`. `.as<T, dims...>()` types it.
template <std::same_as<AnyVariable> V>
AnyArray get_value(const V& variable) {
  detail::Storage& storage = *variable.node()->storage;
  const detail::Buffer value = storage.read();
  const std::uint64_t version = storage.load_version();
  const AnyArray result(detail::Unset{}, value.shape, value.dtype, variable.node()->name);
  detail::copy_bytes(result.buffer().data, value.data, value.bytes());
  storage.require_unchanged(version);
  return result;
}

template <std::same_as<AnyVariable> V>
AnyArray get_value(const V& variable, const Runtime& runtime) {
  detail::require_runtime("get_value", &runtime, variable);
  return get_value(variable);
}

inline Poison get_value(const Poison&) {
  return {};
}

/// Assigns, and returns the new value. It adds no op, and compiled functions see it at their next call.
template <class V, class X>
auto set_value(const V& variable, const X& value) {
  return detail::checked(detail::assign_value(variable, value, nullptr));
}

template <class V, class X>
auto set_value(const V& variable, const X& value, Runtime& runtime) {
  return detail::checked(detail::assign_value(variable, value, &runtime));
}

/// A map from each name, without `:0`, to its variable, in the order of the list or tuple given.
template <class Variables>
auto to_var_dict(const Variables& variables) {
  using namespace detail;
  if constexpr (!(List<Variables> || TypedTuple<Variables>) ||
                !all_leaves<Variables>([]<class X>() { return VariableHandle<X>; })) {
    return checked(make_compile_error<Diagnostic("to_var_dict", "takes a list or a tuple of variables"), Variables>());
  } else {
    OrderedDict<AnyVariable> result;
    for_each_leaf(variables, [&](const AnyVariable& variable) {
      const std::string& name = variable.node()->name;
      if (result.contains(name)) fail({"to_var_dict: found multiple variables named ", name});
      result.emplace(name, variable);
    });
    return result;
  }
}

}  // namespace tenon
