/// The primitive behind `matmul` and `dense`.
#pragma once

#include <tenon/kernels/partial_sums.hpp>
#include <tenon/kernels/product.hpp>
#include <tenon/ops/primitive.hpp>

namespace tenon::detail {

/// `op(A) op(B) + bias`, where `op` may transpose. Its gradients are products of the same kind.
struct MatrixProduct {
  static constexpr Traits traits{.name = "matmul", .fuses = true};
  bool transpose_a = false;
  bool transpose_b = false;
  bool batched = false;  ///< else each operand is one matrix, of its last axis by all the others

  struct Sizes {
    Index m, k, n;
  };

  [[gnu::noinline]] Sizes sizes(const Call& call) const {
    const Extents& a = call.shape(0);
    const Extents& b = call.shape(1);
    const Index a_rows = batched ? a[-2] : a.rows();
    const Index b_rows = batched ? b[-2] : b.rows();
    return {transpose_a ? a[-1] : a_rows, transpose_a ? a_rows : a[-1], transpose_b ? b_rows : b[-1]};
  }

  [[gnu::noinline]] Index work(const Call& call) const {
    const auto [m, k, n] = sizes(call);
    return product_work(m, k, n) * (batched ? leading(call.result.shape).size() : 1);
  }

  Index multiply_adds(const Call& call) const { return call.result.shape.size() * sizes(call).k; }

  template <class T>
  const Packer* packer() const {
    if (batched) return nullptr;
    return transpose_b ? &MatrixPacker<T, 1, true>::packer : &MatrixPacker<T, 1>::packer;
  }

  /// A small network at batch 1 takes tens of nanoseconds a layer, so it skips all the setting up.
  template <class T>
  KernelTable::Run shortcut(const Call& call) const {
    if (!call.packed || transpose_a || transpose_b || call.shape(1).rank != 2 || call.shape(0).rows() != 1)
      return nullptr;
    if (call.threads.parts() > 1) return nullptr;
    constexpr Index width = simd::Vector<T>::width;
    const Index depth = call.shape(1)[0];
    if (is_narrow<T>(call.shape(1)[1]) && depth % width == 0 && depth <= 2 * width * max_sequential_terms)
      return run_narrow_row<T>;
    const auto& maps = call.epilogue.maps;
    const bool one_function = maps.size() == 1 && maps[0].arity == 1 && !call.epilogue.starts_with_relu() &&
                              call.shape(1)[1] % map_lanes == 0;
    return one_function ? run_one_row<T, true> : run_one_row<T, false>;
  }

  template <class T>
  static void run_narrow_row(const void*, const Call& call) {
    const Index depth = call.shape(1).sizes[0];
    const Index columns = call.shape(1).sizes[1];
    const T* by_column = static_cast<const T*>(call.packed) + depth * panel_width<T>;
    multiply_by_columns(call.in<T>(0), depth, by_column, columns, bias_of<T>(call), call.out<T>());
    call.epilogue.finish({0, columns});
  }

  template <class T, bool OneFunction>
  static void run_one_row(const void*, const Call& call) {
    const Index depth = call.shape(1).sizes[0];
    const Range columns{0, call.shape(1).sizes[1]};
    const bool relu = !OneFunction && call.epilogue.starts_with_relu();
    const auto* packed = static_cast<const T*>(call.packed);
    // The panels are made in place: g++ copies a named value with a wide load, which waits for its narrow stores.
    RowProduct<T>{call.in<T>(0), depth, Panels<T>::packed(packed, depth), bias_of<T>(call), call.out<T>(), relu}.run(
        columns);
    if constexpr (OneFunction) {
      static constexpr Index unmasked = -1;
      call.epilogue.maps[0].loop(call.result.data, &call.result.data, &unmasked, columns.end);
    } else {
      for (const Map& map : call.epilogue.maps.subspan(relu ? 1 : 0)) map.run(call.result.data, columns);
    }
  }

  template <class T>
  static const T* bias_of(const Call& call) {
    return call.inputs.size() > 2 ? call.in<T>(2) : nullptr;
  }

  template <class T>
  [[gnu::noinline]] void run(const Call& call) const {
    const auto [m, k, n] = sizes(call);
    const Product<T> product{.a = call.in<T>(0),
                             .a_rows = Walk(m, transpose_a ? 1 : k),
                             .a_depth = Walk(k, transpose_a ? m : 1),
                             .b = call.in<T>(1),
                             .b_depth = Walk(k, transpose_b ? 1 : n),
                             .b_columns = {n, transpose_b ? k : 1},
                             .packed = static_cast<const T*>(call.packed),
                             .c = call.out<T>(),
                             .c_rows = Walk(m, n),
                             .bias = bias_of<T>(call),
                             .epilogue = call.epilogue};
    if (batched) return run_batches(call, product);
    sums_over_rows(call) ? run_by_depth(call, product) : product.run(call.threads);
  }

  /// As the gradient of a dense layer's weights does.
  bool sums_over_rows(const Call& call) const {
    return transpose_a && !transpose_b && !batched && !call.packed && call.threads.parts() > 1;
  }

  template <class T>
  Index scratch(const Call& call) const {
    return transpose_a && !batched ? PartialSums<T>{call.result.shape.size(), call.threads}.scratch() : 0;
  }

  template <class T>
  [[gnu::noinline]] void run_by_depth(const Call& call, const Product<T>& whole) const {
    const Sizes size = sizes(call);
    const auto over_rows = [&](Range rows, T* result, Threads threads) {
      Product<T> part = whole;
      part.a += rows.begin * size.m;
      part.a_depth = Walk(rows.size(), size.m);
      part.b += rows.begin * size.n;
      part.b_depth = Walk(rows.size(), size.n);
      part.c = result;
      part.epilogue = {};
      part.run(threads);
    };
    PartialSums<T>{size.m * size.n, call.threads}.run(size.k, size.k * (size.m + size.n), over_rows, call.scratch,
                                                      whole.c);
    if (!call.epilogue.maps.empty()) fill_blocks(call, [](Range) {});
  }

  template <class T>
  [[gnu::cold, gnu::noinline]] void run_batches(const Call& call, const Product<T>& first) const {
    const Sizes size = sizes(call);
    const Extents batches = leading(call.result.shape);
    const Walk a = Walk::broadcasting(leading(call.shape(0)), batches);
    const Walk b = Walk::broadcasting(leading(call.shape(1)), batches);
    const bool few = batches.size() < call.threads.parts();
    (few ? Threads() : call.threads).split(batches.size(), 1, [&](Range range) {
      Product<T> product = first;
      for (Index i = range.begin; i < range.end; ++i) {
        product.a = first.a + a.offset(i) * size.m * size.k;
        product.b = first.b + b.offset(i) * size.k * size.n;
        product.c = first.c + i * size.m * size.n;
        product.run(few ? call.threads : Threads());
      }
    });
  }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    if (operand == 2) return at.upstream();
    Node* a = at.input(0).node;
    Node* b = at.input(1).node;
    Node* upstream = at.upstream().node;
    Dims dims = at.dims(operand);
    if (batched) {
      dims = upstream->dims;
      dims[-2] = at.dims(operand)[-2];
      dims[-1] = at.dims(operand)[-1];
    }
    const auto product = [&](Node* left, bool flip_left, Node* right, bool flip_right) {
      return emit<T>(MatrixProduct{flip_left, flip_right, batched}, dims, {left, right});
    };
    if (operand == 0)
      return transpose_a ? product(b, transpose_b, upstream, true) : product(upstream, false, b, !transpose_b);
    return transpose_b ? product(upstream, true, a, transpose_a) : product(a, !transpose_a, upstream, false);
  }

  void describe(AttributeSink& sink) const {
    sink.add("transpose_a", {transpose_a});
    sink.add("transpose_b", {transpose_b});
    sink.add("batched", {batched});
  }

  /// Trusts its operands, which `Matmul` has checked.
  constexpr Verdict rule(const Dims& a, const Dims& b) const {
    Dims result = batched ? broadcast(leading(a), leading(b)).dims : a.without(-1);
    if (batched) result.push_back(a[-2]);
    result.push_back(b[-1]);
    return result;
  }

  template <class Size>
  static constexpr Axes<Size> leading(const Axes<Size>& shape) {
    return shape.without(-1).without(-1);
  }
};

}  // namespace tenon::detail
