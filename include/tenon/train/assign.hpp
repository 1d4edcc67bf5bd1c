/// Updates that give variables new values: `assign`, and Polyak averaging for target networks.
#pragma once

#include <vector>

#include <tenon/graph/variable.hpp>
#include <tenon/ops/arithmetic.hpp>
#include <tenon/plan/update.hpp>

namespace tenon {
namespace detail {

struct Assign {
  static constexpr Traits traits{.name = "assign", .takes = Takes::anything, .writes = 0b1};

  Index work(const Call&) const { return 0; }

  template <class T>
  void run(const Call& call) const {
    copy_bytes(call.inputs[0].data, call.inputs[1].data, call.inputs[0].bytes());
  }
};

/// The write of `value` into a variable or a state. Their dtypes and dims must be the same.
inline Node* add_assignment(Node* target, Node* value) {
  return emit<bool>(Assign{}, {0}, {target, value}).node;
}

template <class V, class X>
auto assignment(const V& variable, const X& value) {
  if constexpr (Poisoned<V> || Poisoned<X>) {
    return Poison{};
  } else if constexpr (!VariableHandle<V>) {
    return make_compile_error<Diagnostic("assign", "the target must be a variable", shape_of<V>::dims)>();
  } else if constexpr (Poisoned<decltype(check_fit<"assign", X, dtype_of<V>, shape_of<V>, same_dims>())>) {
    return check_fit<"assign", X, dtype_of<V>, shape_of<V>, same_dims>();
  } else {
    Update update;
    update.add(
        add_to_graph(Kernel(Primitive<Assign, bool>::table, Assign{}), dtype<bool>, {0}, {variable, settled(value)}));
    return update;
  }
}

template <class T>
Node* blend(Node* target, Node* source, double rate) {
  const Term<T> old{target};
  return (old + rate * (Term<T>{source} - old)).node;
}

}  // namespace detail

/// The update that stores `value` in `variable`.
template <Operand V, Operand X>
auto assign(const V& variable, const X& value) {
  return detail::checked(detail::assignment(variable, value));
}

/// The update `target = (1 - rate) * target + rate * source`, for each pair in order. A rate of 1 copies.
/// Floating-point variables must have the dtype `T`; integers and bools are always copied.
template <Floating T = float>
Update polyak_average(const std::vector<AnyVariable>& targets, const std::vector<AnyVariable>& sources, double rate) {
  if (targets.size() != sources.size() || targets.empty()) {
    detail::fail(
        {"polyak_average: needs one source for each target, but has ", sources.size(), " and ", targets.size()});
  }
  detail::require_range(rate >= 0 && rate <= 1, "polyak_average", "rate", "in [0, 1]", rate);
  for (std::size_t i = 0; i < targets.size(); ++i) {
    sources[i].require("polyak_average", targets[i].dtype(), targets[i].dims());
    if (rate < 1 && targets[i].dtype().is_floating()) targets[i].require("polyak_average", dtype<T>, targets[i].dims());
  }
  Update update;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    const bool copies = rate == 1 || !targets[i].dtype().is_floating();
    update.add(detail::add_assignment(
        targets[i].node(), copies ? sources[i].node() : detail::blend<T>(targets[i].node(), sources[i].node(), rate)));
  }
  return update;
}

}  // namespace tenon
