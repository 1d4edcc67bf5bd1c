/// Turns an op's struct into a `Kernel`, and gives gradient rules the means to add nodes.
///
/// An op is a small struct of attributes with `traits`, and:
///   rule(dims...)                its shape rule; without one, operands broadcast
///   value(x...)                  if it is elementwise, its formula; else
///   run<T>(call)                 its kernel; `KernelTable` lists the optional members that go with it
///   gradient(at, operand)        optional: what it adds to that operand's gradient, before un-broadcasting
///   describe(sink)               optional: its attributes
///   Result<T>                    optional: its dtype, if that is not T
#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>
#include <type_traits>
#include <utility>

#include <tenon/graph/differentiate.hpp>
#include <tenon/graph/graph_data.hpp>

namespace tenon::detail {

/// A node of dtype `T` in a gradient rule. Null stands for zero.
template <class T>
struct Term {
  Node* node = nullptr;

  const Dims& dims() const { return node->dims; }

  /// A scalar in the same graph.
  Term constant(double number) const {
    T value = static_cast<T>(number);
    return {node->graph->add_constant({}, {&value, {}, dtype<T>})};
  }
};

/// The op being differentiated.
template <class T>
struct At {
  Site& site;

  template <class U = T>
  Term<U> input(int operand) const {
    return {site.node->inputs[operand]};
  }

  Term<T> output() const { return {site.node}; }
  Term<T> upstream() const { return {site.upstream}; }
  const Dims& dims(int operand) const { return site.node->inputs[operand]->dims; }
};

template <class Op, class T>
struct ResultOf {
  using Type = T;
};

template <class Op, class T>
  requires requires { typename Op::template Result<T>; }
struct ResultOf<Op, T> {
  using Type = Op::template Result<T>;
};

/// Elementwise ops derive from this.
struct Elementwise {};

template <class Op>
concept IsElementwise = std::is_base_of_v<Elementwise, Op>;

[[gnu::noinline]] inline void run_elementwise(MapLoop loop, const Call& call) {
  MapOperand operands[max_map_operands];
  const int arity = static_cast<int>(call.inputs.size());
  for (int i = 0; i < arity; ++i) operands[i] = call.inputs[i].broadcast_to(call.result.shape);
  run_map({loop, operands, arity, call.result.dtype.bytes}, call.epilogue, call.result.shape.size(), call.threads);
}

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_sizes(std::string_view name, const char* rule,
                                                                std::span<const Buffer> inputs) {
  std::string shapes;
  for (const Buffer& input : inputs) {
    shapes += join({shapes.empty() ? "" : &input == &inputs.back() ? " and " : ", ", input.shape});
  }
  fail({name, ": ", rule, ": ", shapes});
}

/// An op's rule, applied to the sizes of its first `Arity` inputs.
template <std::size_t Arity, class Op>
[[gnu::cold]] Extents apply_rule(const Op& op, std::span<const Buffer> inputs) {
  const Verdict verdict = [&]<std::size_t... I>(std::index_sequence<I...>) {
    return op.rule(dims_of(inputs[I].shape)...);
  }(std::make_index_sequence<Arity>{});
  if (verdict.broken_rule) refuse_sizes(Op::traits.name, verdict.broken_rule, inputs);
  return extents_of(verdict.dims);
}

/// The fewest operands that the op's rule takes.
template <class Op, class... Operands>
constexpr std::size_t count_rule_operands() {
  if constexpr (requires(const Op& op, const Operands&... dims) { op.rule(dims...); } ||
                sizeof...(Operands) == max_map_operands) {
    return sizeof...(Operands);
  } else {
    return count_rule_operands<Op, Dims, Operands...>();
  }
}

/// A member of one of these names is ambiguous in `WithOptionalMembers<Op>` if `Op` has it too, in any form. So one
/// with a wrong signature is a compile error, and is not silently ignored.
struct OptionalMembers {
  int work, scratch, packer, multiply_adds, shortcut, describe, swaps_axes;
};

template <class Op>
struct WithOptionalMembers : Op, OptionalMembers {};

/// `In` lists the operands' dtypes, for an elementwise op only.
template <class Op, class T, class... In>
struct Primitive {
  static const Op& self(const void* op) { return *static_cast<const Op*>(op); }

  static void run(const void* op, const Call& call) {
    if constexpr (IsElementwise<Op>) {
      run_elementwise(table.loop, call);
    } else {
      self(op).template run<T>(call);
    }
  }

  static Index work(const void* op, const Call& call) { return self(op).work(call); }
  [[gnu::cold]] static Index multiply_adds(const void* op, const Call& call) { return self(op).multiply_adds(call); }
  [[gnu::cold]] static KernelTable::Run shortcut(const void* op, const Call& call) {
    if constexpr (requires { self(op).template shortcut<T>(call); }) {
      return self(op).template shortcut<T>(call);
    } else {
      return self(op).shortcut(call);
    }
  }
  static Index scratch(const void* op, const Call& call) {
    if constexpr (requires { self(op).template scratch<T>(call); }) {
      return self(op).template scratch<T>(call);
    } else {
      return self(op).scratch(call);
    }
  }

  static const Packer* packer(const void* op) {
    if constexpr (requires { self(op).template packer<T>(); }) {
      return self(op).template packer<T>();
    } else {
      return self(op).packer();
    }
  }

  static bool swaps_axes(const void* op) { return self(op).swaps_axes(); }
  [[gnu::cold]] static void describe(const void* op, AttributeSink& sink) { self(op).describe(sink); }

  [[gnu::cold]] static void check(const void* op, const Call& call) {
    apply_rule<count_rule_operands<Op, Dims>()>(self(op), call.inputs);
  }

  [[gnu::cold]] static Node* gradient(const void* op, Site& site, int operand) {
    return self(op).gradient(At<T>{site}, operand).node;
  }

  static constexpr KernelTable make_table() {
    KernelTable made{.traits = Op::traits};
    if constexpr (Op::traits.is_view) {
      made.run = run_copy;
    } else {
      made.run = run;
    }
    if constexpr (IsElementwise<Op>) made.loop = map_loop<Op, typename ResultOf<Op, T>::Type, In...>;
    using Probe = WithOptionalMembers<Op>;
    if constexpr (!requires { &Probe::work; }) made.work = work;
    if constexpr (!requires { &Probe::scratch; }) made.scratch = scratch;
    if constexpr (!requires { &Probe::packer; }) made.packer = packer;
    if constexpr (!requires { &Probe::multiply_adds; }) made.multiply_adds = multiply_adds;
    if constexpr (!requires { &Probe::shortcut; }) made.shortcut = shortcut;
    if constexpr (!requires { &Probe::describe; }) made.describe = describe;
    if constexpr (!requires { &Probe::swaps_axes; }) made.swaps_axes = swaps_axes;
    if constexpr (Op::traits.checks_sizes) made.check = check;
    if constexpr (Floating<T> && (requires { &Op::template gradient<T>; } || requires { &Op::gradient; }))
      made.gradient = gradient;
    return made;
  }

  [[gnu::visibility("hidden")]] static const KernelTable table;
};

template <class Op, class T, class... In>
constinit const KernelTable Primitive<Op, T, In...>::table = make_table();

[[gnu::cold, gnu::noinline]] inline Node* add_node(const Kernel& kernel, Dtype type, const Dims& dims,
                                                   std::initializer_list<Node*> inputs) {
  return (*inputs.begin())->graph->add_op(kernel, type, dims, {inputs.begin(), inputs.size()});
}

/// Adds an op that is not elementwise. The caller vouches for `dims`.
template <class T, class Op>
Term<typename ResultOf<Op, T>::Type> emit(const Op& op, const Dims& dims, std::initializer_list<Node*> inputs) {
  return {add_node(Kernel(Primitive<Op, T>::table, op), dtype<typename ResultOf<Op, T>::Type>, dims, inputs)};
}

/// The same, for inputs whose number is known only as the program runs.
template <class T, class Op>
auto emit(const Op& op, const Dims& dims, std::span<Node* const> inputs) {
  using Result = ResultOf<Op, T>::Type;
  return Term<Result>{inputs[0]->graph->add_op(Kernel(Primitive<Op, T>::table, op), dtype<Result>, dims, inputs)};
}

[[gnu::cold, gnu::noinline]] inline Node* add_map(const KernelTable& table, Dtype type,
                                                  std::initializer_list<Node*> inputs) {
  Dims dims;
  for (const Node* input : inputs) dims = broadcast(dims, input->dims).dims;
  return add_node(Kernel(table, Elementwise{}), type, dims, inputs);
}

/// Adds an elementwise op. Its dtype follows from its last operand's.
template <IsElementwise Op, class... In>
auto emit(Op, Term<In>... operands) {
  using T = decltype((std::type_identity<In>{}, ...))::type;
  using Result = ResultOf<Op, T>::Type;
  return Term<Result>{add_map(Primitive<Op, T, In...>::table, dtype<Result>, {operands.node...})};
}

}  // namespace tenon::detail
