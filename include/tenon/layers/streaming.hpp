/// The option `stateful`: a layer starts each call of a compiled function where the last call ended.
///
/// Each copy of the function has its own state, which starts at zero. Gradients stop at it, and `eval` always
/// starts from zero.
#pragma once

#include <tenon/ops/apply.hpp>

namespace tenon {

struct Stateful {};

inline constexpr Stateful stateful{};

namespace detail {

/// Copies the end of its second operand into the state: of each example, or else of the whole.
struct Carry {
  static constexpr Traits traits{.name = "carry", .writes = 0b1};
  bool by_example = false;

  Index work(const Call&) const { return 0; }

  template <class T>
  void run(const Call& call) const {
    const Index pieces = by_example ? call.shape(0)[0] : 1;
    const Index kept = call.shape(0).product(by_example ? 1 : 0, call.shape(0).rank);
    const Index whole = call.shape(1).product(by_example ? 1 : 0, call.shape(1).rank);
    for (Index i = 0; i < pieces; ++i) {
      copy_bytes(call.inputs[0].as<T>() + i * kept, call.in<T>(1) + (i + 1) * whole - kept, kept * Index{sizeof(T)});
    }
  }

  template <class T>
  KernelTable::Run shortcut(const Call& call) const {
    return !by_example && call.shape(0).rank == 2 && call.shape(1).rank == 2 ? run_matrices<T> : nullptr;
  }

  template <class T>
  static void run_matrices(const void*, const Call& call) {
    const auto size = [&](int operand) { return call.shape(operand).sizes[0] * call.shape(operand).sizes[1]; };
    copy_bytes(call.inputs[0].data, call.in<T>(1) + size(1) - size(0), size(0) * Index{sizeof(T)});
  }

  void describe(AttributeSink& sink) const { sink.add("by_example", {by_example}); }
};

/// The state of the layer that is being applied to `x`.
template <class T, auto... D>
auto streaming_state(const AnyTensor& x) {
  GraphData& graph = *x.node()->graph;
  // A layer that is shared under `reuse` has a state for each use, and only the first takes the name.
  std::string name = join({graph.scopes.path, "/state"});
  if (graph.named(name)) name.clear();
  Node* node = graph.add("State", Role::state, dtype<T>, Shape<D...>::dims, name);
  return typename Shape<D...>::template Typed<Tensor, T>(node);
}

/// Has every function that reads `state` refill it from `source`.
template <class T>
void carry_over(const AnyTensor& state, const AnyTensor& source, Carry carry) {
  state.node()->effects.push_back(emit<T>(carry, {0}, {state.node(), source.node()}).node);
}

}  // namespace detail
}  // namespace tenon
