/// Placeholders: tensors whose values the caller gives.
#pragma once

#include <optional>
#include <string_view>

#include <tenon/graph/collections.hpp>

namespace tenon {
namespace detail {

[[gnu::cold]] inline Node* add_placeholder(const Graph& graph, Dtype type, const Dims& dims, std::string_view name,
                                           std::string_view suffix, std::string_view key) {
  const std::string& scope = graph.data().scopes.path;
  const std::string full_name = name.empty() ? "" : join({scope, scope.empty() ? "" : "/", name, suffix});
  Node* node = graph.data().add("Placeholder", Role::placeholder, type, dims, full_name);
  if (!key.empty()) graph.data().enrol(key, node);
  return node;
}

template <class T, class S>
auto make_placeholder(const Graph& graph, std::string_view name, std::string_view suffix, std::string_view key) {
  if constexpr (Element<T>) {
    return typename S::template Typed<Tensor, T>(add_placeholder(graph, dtype<T>, S::dims, name, suffix, key));
  } else {
    return make_compile_error<Diagnostic("placeholder", "the dtype must be float, double, an integer or bool",
                                         S::dims)>();
  }
}

[[gnu::cold]] inline std::optional<AnyTensor> find_placeholder(const GraphData& graph, std::string_view key,
                                                               std::string_view name, std::string_view suffix) {
  const auto& members = members_of(graph, key);
  if (members.empty()) {
    fail({"the ", key, " collection is empty; add hand-made placeholders with add_to_collection(collection::", key,
          ", placeholder)"});
  }
  for (const Node* wanted : {graph.named(join({name, suffix})), graph.named(name)}) {
    for (Node* member : members) {
      if (member == wanted) return AnyTensor(member);
    }
  }
  // Else the first that has this name inside a scope.
  for (Node* member : members) {
    const std::string_view own_name =
        std::string_view(member->name).substr(std::min(member->name.size(), member->scope.size() + 1));
    if (member->has_given_name && !member->scope.empty() && (own_name == join({name, suffix}) || own_name == name))
      return AnyTensor(member);
  }
  return std::nullopt;
}

}  // namespace detail

/// A placeholder in no collection.
template <class T, auto... D>
auto placeholder(std::string_view name = {}, const Graph& graph = get_default_graph()) {
  return detail::checked(detail::make_placeholder<T, Shape<D...>>(graph, name, "", ""));
}

/// A placeholder called `<name>/X`, in the inputs collection.
template <class T, auto... D>
auto input(std::string_view name = {}, const Graph& graph = get_default_graph()) {
  return detail::checked(detail::make_placeholder<T, Shape<D...>>(graph, name, "/X", collection::inputs));
}

/// A placeholder called `<name>/Y`, in the targets collection.
template <class T, auto... D>
auto target(std::string_view name = {}, const Graph& graph = get_default_graph()) {
  return detail::checked(detail::make_placeholder<T, Shape<D...>>(graph, name, "/Y", collection::targets));
}

/// The input called `<name>/X`, or else `name`. An empty collection is an error.
inline std::optional<AnyTensor> get_inputs_placeholder_by_name(std::string_view name,
                                                               const Graph& graph = get_default_graph()) {
  return detail::find_placeholder(graph.data(), collection::inputs, name, "/X");
}

/// The target called `<name>/Y`, or else `name`. An empty collection is an error.
inline std::optional<AnyTensor> get_targets_placeholder_by_name(std::string_view name,
                                                                const Graph& graph = get_default_graph()) {
  return detail::find_placeholder(graph.data(), collection::targets, name, "/Y");
}

}  // namespace tenon
