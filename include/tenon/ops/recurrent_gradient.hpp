/// The gradient of the loop over time: one pass back through the steps, then a product or a sum for each operand.
#pragma once

#include <span>

#include <tenon/kernels/partial_sums.hpp>
#include <tenon/kernels/product.hpp>
#include <tenon/kernels/recurrence_backward.hpp>
#include <tenon/ops/bundle.hpp>
#include <tenon/ops/sum.hpp>

namespace tenon::detail {

/// What the loop and its gradients share. The first operands of each are `x`, `W_x` and `W_h`.
struct RecurrentOp {
  enum Operand : std::uint8_t { input, input_weights, hidden_weights, input_bias, hidden_bias, state };

  bool backwards = false;
  bool has_state = false;
  bool has_lengths = false;  ///< as the last operand

  Sequences sequences(const Call& call) const {
    const Index* x = call.shape(input).sizes;
    return {
        x[0], x[1], x[2], call.shape(hidden_weights).sizes[0], backwards, has_lengths ? &call.inputs.back() : nullptr};
  }

  /// The values of all the gates, at all positions.
  static Index gate_values(const Call& call) { return call.shape(input).rows() * call.shape(hidden_weights)[1]; }

  /// For a loop with these `multiply_adds`. One example cannot be shared, so it never wakes a second thread.
  static Index loop_work(const Call& call, Index multiply_adds) {
    return call.shape(input)[0] < 2 ? 0 : multiply_adds + 2 * work_per_element * gate_values(call);
  }

  void describe(AttributeSink& sink) const {
    sink.add("backwards", {backwards});
    sink.add("has_state", {has_state});
    sink.add("has_lengths", {has_lengths});
  }
};

/// [planes, rows, units]: room for several bundles.
template <int Planes>
Dims planes_of(const Dims& bundle) {
  return {Planes, bundle[0], bundle[1]};
}

/// (x, W_x, W_h, tape, the bundle's gradient, lengths if any) -> the gradients of `x W_x + b_x`, of `h W_h + b_h` if
/// that is another, and at the very end of the initial state.
template <class Cell>
struct RecurrentGradient : RecurrentOp {
  static constexpr Traits traits{.name = Cell::gradient_name};
  static constexpr int planes = Cell::only_adds ? Cell::gates : 2 * Cell::gates;

  /// Where the gradient of `h W_h + b_h` starts.
  static Index hidden_offset(const Call& call) { return Cell::only_adds ? 0 : gate_values(call); }

  Index multiply_adds(const Call& call) const { return gate_values(call) * call.shape(hidden_weights)[0]; }
  Index work(const Call& call) const { return loop_work(call, multiply_adds(call)); }

  template <class T>
  using Transposer = MatrixPacker<T, hidden_weights, true>;

  template <class T>
  const Packer* packer() const {
    return &Transposer<T>::packer;
  }

  template <class T>
  Index scratch(const Call& call) const {
    const Index rows = RecurrenceBackward<Cell, T>{sequences(call)}.part_elements() * call.threads.parts();
    return rows * Index{sizeof(T)} + Transposer<T>::bytes(call.inputs.subspan(hidden_weights));
  }

  template <class T>
  void run(const Call& call) const {
    const Sequences sizes = sequences(call);
    T* const hidden = call.out<T>() + hidden_offset(call);
    T* const unused = hidden + gate_values(call);
    T* const initial = call.out<T>() + call.result.shape.size() - sizes.examples * Cell::states * sizes.units;
    zero_bytes(unused, (initial - unused) * Index{sizeof(T)});
    const RecurrenceBackward<Cell, T> kernel{.sizes = sizes,
                                             .records = call.in<T>(3) + call.shape(4).size(),
                                             .d_outputs = call.in<T>(4),
                                             .d_final_state = call.in<T>(4) + sizes.positions() * sizes.units,
                                             .d_projected = call.out<T>(),
                                             .d_hidden = hidden,
                                             .d_initial = initial};
    T* const rows = reinterpret_cast<T*>(call.scratch);
    const T* transposed =
        packed_or_pack<T>(call, Transposer<T>::packer, rows + kernel.part_elements() * call.threads.parts());
    kernel.run({transposed, call.shape(hidden_weights)[1]}, rows, call.threads);
  }
};

/// (x, W_x, W_h, tape, the result of `RecurrentGradient`) -> the gradient of the input, a matrix or a bias.
template <class Cell>
struct RecurrentOperandGradient : RecurrentOp {
  static constexpr Traits traits{.name = "recurrent_operand_gradient"};
  Operand operand = input;

  Index multiply_adds(const Call& call) const {
    return operand >= input_bias ? 0 : gate_values(call) * call.shape(std::max(operand, input_weights))[0];
  }

  Index work(const Call& call) const { return multiply_adds(call) + gate_values(call) * work_per_element; }

  template <class T>
  Index scratch(const Call& call) const {
    if (operand >= input_bias) return call.threads.parts() * call.result.bytes();
    return operand == input ? 0 : PartialSums<T>{call.result.shape.size(), call.threads}.scratch();
  }

  template <class T>
  void run(const Call& call) const {
    const Sequences sizes = sequences(call);
    const Index columns = call.shape(hidden_weights)[1];
    const bool is_hidden = operand == hidden_weights || operand == hidden_bias;
    const T* d_gates = call.in<T>(4) + (is_hidden ? RecurrentGradient<Cell>::hidden_offset(call) : 0);
    if (operand >= input_bias) {
      T* partials = reinterpret_cast<T*>(call.scratch);
      return Reduction<SumFold, T>::run(d_gates, 1, sizes.positions(), columns, call.out<T>(), partials, call.threads);
    }
    if (operand == input) {
      return Product<T>{.a = d_gates,
                        .a_rows = Walk(sizes.positions(), columns),
                        .a_depth = Walk(columns, 1),
                        .b = call.in<T>(input_weights),
                        .b_depth = Walk(columns, 1),
                        .b_columns = {sizes.features, columns},
                        .c = call.out<T>(),
                        .c_rows = sizes.by_slot(sizes.features)}
          .run(call.threads);
    }
    const Index rows = call.result.shape[0];
    // Each record starts with the old `h`.
    const T* const left = is_hidden ? call.in<T>(3) + call.shape(3).product(1, 3) : call.in<T>(input);
    const Index example_stride = is_hidden ? Cell::records * rows : sizes.steps * rows;
    const Index step_stride = is_hidden ? sizes.examples * example_stride : rows;
    const auto over_examples = [&](Range own, T* result, Threads threads) {
      Product<T>{.a = left + own.begin * example_stride,
                 .a_rows = Walk(rows, 1),
                 .a_depth = {{sizes.steps, step_stride}, {own.size(), example_stride}},
                 .b = d_gates + own.begin * columns,
                 .b_depth = {{sizes.steps, sizes.examples * columns}, {own.size(), columns}},
                 .b_columns = {columns, 1},
                 .c = result,
                 .c_rows = Walk(rows, columns)}
          .run(threads);
    };
    PartialSums<T>{rows * columns, call.threads}.run(sizes.examples, sizes.positions() * (rows + columns),
                                                     over_examples, call.scratch, call.out<T>());
  }
};

/// (x, lengths) -> x with zeros past each length, since a zero gradient times a padding of NaN would be NaN.
struct ZeroPadding {
  static constexpr Traits traits{.name = "zero_padding", .index_operands = 0b10};

  template <class T>
  void run(const Call& call) const {
    const Extents& shape = call.shape(0);
    call.threads.split(shape[0], 1, [&](Range examples) {
      for (Index example = examples.begin; example < examples.end; ++example) {
        const Index first = example * shape[1] * shape[2];
        const Index count = std::clamp<Index>(call.inputs[1].index_at(example), 0, shape[1]) * shape[2];
        std::fill_n(std::copy_n(call.in<T>(0) + first, count, call.out<T>() + first), shape[1] * shape[2] - count,
                    T{0});
      }
    });
  }
};

/// The gradient for one of the loop's `operands`. The first use at a site needs the `tape`.
template <class Cell, class T>
[[gnu::cold]] Term<T> recurrent_gradient(const RecurrentOp& op, Site& site, std::span<Node* const> operands, Node* tape,
                                         int operand) {
  using Gradient = RecurrentGradient<Cell>;
  if (!site.shared) {
    Node* inputs[]{operands[0], operands[1], operands[2], tape, site.upstream, operands.back()};
    const auto given = std::span<Node* const>(inputs).first(op.has_lengths ? 6 : 5);
    site.shared = emit<T>(Gradient{op}, planes_of<Gradient::planes>(site.node->dims), given).node;
  }
  const Dims& dims = operands[operand]->dims;
  if (operand == RecurrentOp::state) return emit<T>(BundleTail{}, dims, {site.shared});
  if (Cell::only_adds && operand >= RecurrentOp::input_bias) {
    // The two biases have one gradient.
    for (Node* later : std::span(site.shared->graph->nodes).subspan(site.shared->id)) {
      if (later->dims.rank == 1 && later->inputs.size() == 5 && later->inputs[4] == site.shared) return {later};
    }
  }
  Node* x = operands[0];
  if (op.has_lengths && operand == RecurrentOp::input_weights)
    x = emit<T>(ZeroPadding{}, x->dims, {x, operands.back()}).node;
  return emit<T>(RecurrentOperandGradient<Cell>{{}, static_cast<RecurrentOp::Operand>(operand)}, dims,
                 {x, operands[1], operands[2], site.shared->inputs[3], site.shared});
}

}  // namespace tenon::detail
