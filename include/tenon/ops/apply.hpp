/// `apply<op>(operands...)`, which every op and layer goes through.
///
/// It checks the types, and then adds a node if an operand is a tensor. Otherwise an elementwise op
/// returns a lazy expression, and any other runs its kernel at once.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>
#include <type_traits>
#include <utility>

#include <tenon/array/expression.hpp>
#include <tenon/array/view.hpp>
#include <tenon/graph/release.hpp>
#include <tenon/graph/tensor.hpp>
#include <tenon/ops/check.hpp>
#include <tenon/ops/size_sources.hpp>

namespace tenon::detail {

struct StopGradient {
  static constexpr Traits traits{
      .name = "stop_gradient", .takes = Takes::anything, .blocks_gradient = true, .is_view = true};
};

[[gnu::cold, gnu::noinline]] inline Node* add_stop_gradient(Node* node) {
  return add_node(Kernel(Primitive<StopGradient, bool>::table, StopGradient{}), node->dtype, node->dims, {node});
}

/// The node that an op on `tensor` reads.
[[gnu::noinline]] inline Node* get_operand_node(const AnyTensor& tensor) {
  return tensor.is_frozen_use() ? add_stop_gradient(tensor.node()) : tensor.node();
}

/// An operand on its way into a graph: a node, or an array that becomes a constant.
struct Argument {
  Node* node = nullptr;
  const Dims* dims = nullptr;
  Buffer value{};

  Argument(const AnyTensor& tensor) : node(get_operand_node(tensor)) {}

  template <Contiguous X>
  Argument(const X& x) : dims(&shape_of<X>::dims), value(buffer_of(x)) {}
};

[[gnu::cold, gnu::noinline]] inline Node* add_to_graph(const Kernel& kernel, Dtype type, const Dims& dims,
                                                       std::initializer_list<Argument> arguments) {
  GraphData* graph = nullptr;
  for (const Argument& argument : arguments) {
    if (!argument.node) continue;
    if (!graph) graph = argument.node->graph;
    graph->require_own(kernel.traits().name, *argument.node);
  }
  release_before_op(*graph);
  std::vector<Node*> inputs;
  for (const Argument& argument : arguments) {
    inputs.push_back(argument.node ? argument.node : graph->add_constant(*argument.dims, argument.value));
  }
  return graph->add_op(kernel, type, dims, inputs);
}

/// A tensor as it is, and anything else as a contiguous array.
template <class X>
decltype(auto) settled(const X& x) {
  if constexpr (Symbolic<X>) {
    return x;
  } else {
    return contiguous(x);
  }
}

/// A plain tensor, or the value of an expression as an array.
template <class X>
auto materialize(const X& x) {
  return std::conditional_t<Symbolic<X>, TensorFor<X>, ArrayFor<X>>(x);
}

/// Checks that the operands agree on their named dims, and binds those.
[[gnu::noinline]] inline void bind_operands(Sizes& sizes, std::initializer_list<const Dims*> dims,
                                            std::span<const Buffer> operands) {
  constexpr std::string_view names[]{"operand 1", "operand 2", "operand 3", "operand 4"};
  std::size_t i = 0;
  for (const Dims* own : dims) {
    sizes.match(*own, operands[i].shape, i < std::size(names) ? names[i] : "an operand");
    ++i;
  }
}

/// The result's sizes, for operands with the types `X` and these shapes.
template <auto op, class S, class... X>
Extents result_extents([[maybe_unused]] std::span<const Buffer> operands) {
  using Op = std::remove_const_t<decltype(op)>;
  if constexpr (S::is_static && (shape_of<X>::is_static && ...)) {
    return S::extents;
  } else {
    constexpr const SizeSources& sources = size_sources<S, shape_of<X>...>;
    if constexpr (!Op::traits.asserts_shape && !Op::traits.checks_sizes && sources.are_known &&
                  (size_sources<shape_of<X>, shape_of<X>...>.are_known && ...)) {
      const Buffer* next = operands.data();
      if ((size_sources<shape_of<X>, shape_of<X>...>.agree_with(next++->shape, operands) && ...))
        return sources.complete(S::extents, operands);
    }
    Sizes sizes(Op::traits.name);
    bind_operands(sizes, {&shape_of<X>::dims...}, operands);
    if constexpr (Op::traits.asserts_shape) {
      sizes.match(S::dims, operands[0].shape, "the operand");
    } else if constexpr (requires { op.rule(shape_of<X>::dims...); } && !requires { op.names_its_dims; }) {
      // A dim derived from a derived dim cannot be worked out from names, but the rule works on numbers too.
      if (Op::traits.checks_sizes || !sizes.knows(S::dims)) return apply_rule<sizeof...(X)>(op, operands);
    }
    return sizes.resolve(S::dims, "the result");
  }
}

[[gnu::noinline]] inline void run_with_scratch(const Kernel& kernel, Call& call, Index bytes) {
  // Enough for small static shapes never to touch the heap.
  alignas(cache_line) std::byte local[32 * 1024];
  const Bytes heap = bytes > Index{sizeof local} ? Bytes(bytes) : Bytes();
  call.scratch = heap.data() ? heap.data() : local;
  kernel.run(call);
}

[[gnu::noinline]] inline void run_now(const Kernel& kernel, std::span<const Buffer> inputs, const Buffer& result) {
  Call call{.inputs = inputs, .result = result, .epilogue = {.maps = {}, .result = result.data}};
  const FloatMode mode(!kernel.table().loop);
  const Index bytes = kernel.prepare(call);
  bytes > 0 ? run_with_scratch(kernel, call, bytes) : kernel.run(call);
}

/// An op whose type holds a shape has a `lowered` form without it, so that its uses share one kernel.
template <class Op>
constexpr auto lowered(const Op& op) {
  if constexpr (requires { op.lowered(); }) {
    return op.lowered();
  } else {
    return op;
  }
}

/// `attributes` is `lowered(op)`, or a copy of it with values that are known only at run time.
template <auto op, class T, class S, class... X>
auto apply_checked(const decltype(lowered(op))& attributes, const X&... x) {
  using Op = decltype(lowered(op));
  using Result = ResultOf<Op, T>::Type;
  using Own = std::conditional_t<IsElementwise<Op>, Primitive<Op, T, dtype_of<X>...>, Primitive<Op, T>>;
  if constexpr ((Symbolic<X> || ...)) {
    return typename S::template Typed<Tensor, Result>(
        add_to_graph(Kernel(Own::table, attributes), dtype<Result>, S::dims, {settled(x)...}));
  } else if constexpr (IsElementwise<Op> && (std::same_as<dtype_of<X>, Result> && ...)) {
    const Buffer shapes[]{{nullptr, x.extents(), {}}...};
    constexpr int arity = sizeof...(X);
    return Expression<Op, T, S, decltype(hold<arity>(x))...>(result_extents<op, S, X...>(shapes), hold<arity>(x)...);
  } else {
    return [&](const auto&... operands) {
      const Buffer inputs[]{buffer_of(operands)...};
      typename S::template Typed<Array, Result> result(Unset{}, result_extents<op, S, X...>(inputs));
      run_now(Kernel(Own::table, attributes), inputs, {result.data(), result.extents(), dtype<Result>});
      return result;
    }(contiguous(x)...);
  }
}

template <class T, class X>
decltype(auto) as_operand(const X& x) {
  if constexpr (Number<X>) {
    return Array<T>(x);
  } else {
    return x;
  }
}

template <auto op, class Check, std::size_t... I, class... X>
auto apply_typed(std::index_sequence<I...>, const X&... x) {
  return apply_checked<op, typename Check::T, ShapeFrom<Check>>(
      lowered(op), as_operand<typename Check::template In<I, typename Describe<X>::Type>>(x)...);
}

/// Returns the result, or an unreported `CompileError`.
template <auto op, class... X>
auto apply(const X&... x) {
  if constexpr ((Poisoned<X> || ...)) {
    return first_poison(x...);
  } else {
    using Check = OpCheck<op, typename Describe<X>::Type...>;
    if constexpr (!Check::passes) {
      return make_compile_error<Check::diagnose()>();
    } else if constexpr (Check::Op::traits.composes) {
      return op.compose(x...);
    } else {
      return apply_typed<op, Check>(std::index_sequence_for<X...>{}, x...);
    }
  }
}

}  // namespace tenon::detail
