/// Lets an op on sparse or string operands be written once. A part is a `Node*` in a graph, and else a `Buffer`.
#pragma once

#include <initializer_list>

#include <tenon/features/tensors.hpp>
#include <tenon/ops/apply.hpp>

namespace tenon::detail {

template <Symbolic X>
Node* part_of(const X& tensor) {
  return tensor.node();
}

template <Contiguous X>
Buffer part_of(const X& array) {
  return buffer_of(array);
}

/// Applies `op`, for a result with the shape of `like`. In a graph the node has that part's dims, even where `S` calls
/// them just `entries`.
template <class T, class S, class Op>
auto apply_like(const Op& op, Node* like, std::initializer_list<Node*> parts) {
  return typename S::template Typed<Tensor, typename ResultOf<Op, T>::Type>(emit<T>(op, like->dims, parts).node);
}

template <class T, class S, class Op>
auto apply_like(const Op& op, const Buffer& like, std::initializer_list<Buffer> parts) {
  using Result = ResultOf<Op, T>::Type;
  typename S::template Typed<Array, Result> result(Unset{}, like.shape);
  run_now(Kernel(Primitive<Op, T>::table, op), parts, {result.data(), like.shape, dtype<Result>});
  return result;
}

/// Applies `op`, whose first operand is the row ends, for a `[batch, Width]` result. Only arrays need `width`.
template <class T, auto Width, class Op>
auto apply_by_row(const Op& op, Index, std::initializer_list<Node*> parts) {
  using S = Shape<batch, Width>;
  return typename S::template Typed<Tensor, T>(emit<T>(op, S::dims, parts).node);
}

template <class T, auto Width, class Op>
auto apply_by_row(const Op& op, Index width, std::initializer_list<Buffer> parts) {
  const Buffer like{nullptr, {parts.begin()->shape[0], width}, dtype<T>};
  return apply_like<T, Shape<batch, Width>>(op, like, parts);
}

template <class T>
SparseTensor<T> sparse_from(Node* row_ends, Node* columns, Node* width, Node* values) {
  SparseTensor<T> tensor;
  tensor.parts = {AnyTensor(row_ends), AnyTensor(columns), AnyTensor(width), AnyTensor(values)};
  return tensor;
}

template <class T>
SparseArray<T> sparse_from(const Buffer& row_ends, const Buffer& columns, const Buffer& width, const Buffer& values) {
  const Buffer parts[]{row_ends, columns, width, values};
  return SparseArray<T>(Unset{}, parts);
}

template <class X>
concept InGraph = Symbolic<X> || Composite<X>;

template <InGraph X>
GraphData& graph_of(const X& x) {
  if constexpr (Symbolic<X>) {
    return *x.node()->graph;
  } else {
    return *x.part(0)->graph;
  }
}

/// `x` with its elements in one run, or as a constant in the graph of `other` if only that is a tensor.
template <class X, class Other>
decltype(auto) beside(const X& x, [[maybe_unused]] const Other& other) {
  if constexpr (InGraph<X> || (Sparse<X> && !InGraph<Other>)) {
    return x;
  } else if constexpr (!InGraph<Other>) {
    return contiguous(x);
  } else if constexpr (Sparse<X>) {
    const auto constant = [&](int index) {
      const Buffer part = x.part(index);
      return graph_of(other).add_constant(index == row_ends_part ? Dims{batch} : dims_of(part.shape), part);
    };
    return sparse_from<dtype_of<X>>(constant(row_ends_part), constant(columns_part), constant(width_part),
                                    constant(values_part));
  } else {
    return TensorFor<X>(graph_of(other).add_constant(shape_of<X>::dims, buffer_of(contiguous(x))));
  }
}

}  // namespace tenon::detail
