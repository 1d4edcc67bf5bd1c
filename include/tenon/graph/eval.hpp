/// `eval`: the value of an expression, a tensor, or a nested structure of them, as arrays.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include <tenon/core/exclusive_use.hpp>
#include <tenon/graph/composite.hpp>
#include <tenon/graph/release.hpp>
#include <tenon/graph/runtime.hpp>
#include <tenon/nested/structure.hpp>

namespace tenon {

template <class Value, class Placeholder = AnyTensor>
struct Feed {
  Placeholder placeholder;
  Value value;
};

/// Pairs a placeholder with its value, for `eval`. A plain number feeds a scalar.
template <class P, OperandOrNumber X>
  requires Symbolic<P> || Poisoned<P>
auto feed(const P& placeholder, const X& value) {
  if constexpr (Poisoned<P>) {
    return Poison{};
  } else if constexpr (Number<X>) {
    return feed(placeholder, Array<dtype_of<P>>(value));
  } else if constexpr (Symbolic<X>) {
    constexpr auto error = detail::make_compile_error<detail::Diagnostic(
        "feed", "the value must be an array, not a tensor", shape_of<X>::dims)>();
    return detail::checked(error);
  } else {
    using Check = decltype(detail::check_fit<"feed", X, dtype_of<P>, shape_of<P>, detail::may_match>());
    if constexpr (Poisoned<Check>) {
      return detail::checked(Check{});
    } else {
      return Feed<decltype(detail::contiguous(value).held())>{placeholder, detail::contiguous(value).held()};
    }
  }
}

template <detail::Composite P, class X>
auto feed(const P& placeholder, const X& value) {
  using Check = decltype(P::Value::template check_given<"feed", X>());
  if constexpr (Poisoned<Check>) {
    return detail::checked(Check{});
  } else {
    return Feed<X, P>{placeholder, value};
  }
}

namespace detail {

struct Fed {
  Node* node;
  Buffer value;
};

template <class Value, class P>
void list_feed(std::vector<Fed>& all, const Feed<Value, P>& feed) {
  if constexpr (Composite<P>) {
    for (int i = 0; i < Value::part_count; ++i) all.push_back({feed.placeholder.part(i), feed.value.part(i)});
  } else {
    all.push_back({feed.placeholder.node(), buffer_of(feed.value)});
  }
}

inline Buffer evaluated(Node* node) {
  return in_mode(node, node->graph->mode)->storage->buffer();
}

/// Feeds, then evaluates. If either fails, the placeholders keep the values they had.
[[gnu::cold]] inline void feed_and_evaluate(std::span<Node* const> roots, std::span<const Fed> feeds) {
  if (roots.empty()) return;
  GraphData& graph = *roots.front()->graph;
  release_before_eval(graph);
  const std::vector<Node*> fed_before = graph.fed;
  BoundedList<Storage> before(std::ssize(feeds));
  for (const Fed& feed : feeds) before.push_back(*feed.node->storage);
  try {
    for (const Fed& feed : feeds) Runtime(graph).feed(*feed.node, feed.value);
    evaluate(graph, roots);
  } catch (...) {
    Storage* old = before.begin();
    for (const Fed& feed : feeds) {
      old->version = feed.node->storage->version + 1;
      if (feed.node->role == Role::placeholder) *feed.node->storage = std::move(*old);
      ++old;
    }
    graph.fed = fed_before;
    throw;
  }
}

}  // namespace detail

/// Tensors are computed by their graph's `Runtime`, after it takes the `feed`s.
template <class S, class... Feeds>
auto eval(const S& structure, const Feeds&... feeds) {
  using namespace detail;
  if constexpr (Poisoned<S> || (Poisoned<Feeds> || ...)) {
    return Poison{};
  } else if constexpr (Concrete<S>) {
    return ArrayFor<S>(structure);
  } else if constexpr (!all_leaves<S>([]<class X>() { return Operand<X> || Composite<X>; })) {
    constexpr auto error =
        make_compile_error<Diagnostic("eval", "needs typed tensors or arrays; an AnyTensor has as<T, dims...>()"), S>();
    return checked(error);
  } else if constexpr (!(requires { feeds.placeholder; } && ...)) {
    return checked(make_compile_error<Diagnostic("eval", "values are given as feed(placeholder, array)"), S>());
  } else {
    std::vector<Node*> roots;
    for_each_leaf(structure, [&]<class X>(const X& leaf) {
      if constexpr (Symbolic<X>) roots.push_back(leaf.node());
      if constexpr (Composite<X>) {
        for (const AnyTensor& part : leaf.parts) roots.push_back(part.node());
      }
    });
    std::vector<Fed> fed;
    (list_feed(fed, feeds), ...);
    std::optional<ExclusiveUse> lock;
    if (!roots.empty())
      lock.emplace(roots.front()->graph->is_evaluating,
                   "eval: another thread is evaluating this graph; give each thread a copy of a compiled function");
    feed_and_evaluate(roots, fed);
    const auto value_of = []<class X>(const X& leaf) {
      if constexpr (Symbolic<X>) {
        return copy_out<ArrayFor<X>>(evaluated(leaf.node()));
      } else if constexpr (Composite<X>) {
        return copy_parts<typename X::Value>([&](int i) { return evaluated(leaf.part(i)); });
      } else {
        return eval(leaf);
      }
    };
    return map_structure(value_of, structure);
  }
}

}  // namespace tenon
