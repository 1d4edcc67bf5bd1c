/// The primitive behind `lstm` and `gru`: the loop over time.
///
/// It takes `x` [batch, time, in], `W_x`, `W_h`, `b_x` and `b_h`, then the initial state and the lengths if it has
/// them. It gives a bundle [batch * (time + states), units]: the outputs, then the final state.
///
/// Only a gradient needs each step's gates. So in training the loop runs as a `RecurrentTape`, which keeps them
/// after the bundle, and in inference it keeps nothing; a gradient taken in inference runs the tape as well.
#pragma once

#include <span>
#include <vector>

#include <tenon/kernels/recurrence.hpp>
#include <tenon/kernels/small_recurrence.hpp>
#include <tenon/ops/recurrent_gradient.hpp>

namespace tenon::detail {

template <class Cell>
struct RecurrentLoop : RecurrentOp {
  Index multiply_adds(const Call& call) const {
    return gate_values(call) * (call.shape(input_weights)[0] + call.shape(hidden_weights)[0]);
  }

  Index work(const Call& call) const { return loop_work(call, multiply_adds(call)); }

  template <class T>
  const Packer* packer() const {
    return &GateWeights<T, Cell::gates>::packer;
  }

  template <class T>
  Index scratch(const Call& call) const {
    const Index rows = RecurrenceForward<Cell, T>{sequences(call)}.part_elements() * call.threads.parts();
    return rows * Index{sizeof(T)} + GateWeights<T, Cell::gates>::bytes(call.inputs.subspan(input_weights));
  }

  template <class T>
  void run(const Call& call) const {
    const Sequences sizes = sequences(call);
    T* const final_state = call.out<T>() + sizes.positions() * sizes.units;
    const Index state_size = sizes.examples * Cell::states * sizes.units;
    const bool is_tape = call.result.shape.rank == 3;
    RecurrenceForward<Cell, T> kernel{.sizes = sizes,
                                      .inputs = call.in<T>(input),
                                      .initial = has_state ? call.in<T>(state) : nullptr,
                                      .outputs = call.out<T>(),
                                      .final_state = final_state,
                                      .records = is_tape ? final_state + state_size : nullptr};
    if (is_tape) {
      T* unused = kernel.records + Cell::records * sizes.positions() * sizes.units;
      zero_bytes(unused, Cell::records * state_size * Index{sizeof(T)});
    }
    T* const rows = reinterpret_cast<T*>(call.scratch);
    kernel.packed = packed_or_pack<T>(call, *packer<T>(), rows + kernel.part_elements() * call.threads.parts());
    kernel.run(rows, call.threads);
  }
};

/// The bundle, then each step's record. Gradients pass it by, through `RecurrentReplay`.
template <class Cell>
struct RecurrentTape : RecurrentLoop<Cell> {
  static constexpr Traits traits{.name = "recurrent_tape", .blocks_gradient = true};

  /// The tape of the loop that `loop` runs.
  template <class T>
  [[gnu::cold]] static Node* beside(const RecurrentOp& op, const Node& loop) {
    return emit<T>(RecurrentTape{{op}}, planes_of<1 + Cell::records>(loop.dims), loop.inputs).node;
  }
};

/// (tape, the loop's operands...) -> the bundle that the tape starts with.
template <class Cell>
struct RecurrentReplay : RecurrentOp {
  static constexpr Traits traits{.name = "recurrent_replay", .is_view = true};

  Index work(const Call&) const { return 0; }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    const std::span<Node* const> inputs = at.site.node->inputs;
    return recurrent_gradient<Cell, T>(*this, at.site, inputs.subspan(1), inputs[0], operand - 1);
  }
};

template <class Cell>
struct Recurrence : RecurrentLoop<Cell> {
  static constexpr Traits traits{.name = Cell::name};

  /// Trusts its operands, which `Recurrent` has checked.
  template <class... Others>
  static constexpr Verdict rule(const Dims& x, const Dims&, const Dims& w_h, const Others&...) {
    return Dims{x[0] * (x[1] + Cell::states), w_h[0]};
  }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    const Node& loop = *at.site.node;
    Node* tape = at.site.shared ? nullptr : RecurrentTape<Cell>::template beside<T>(*this, loop);
    return recurrent_gradient<Cell, T>(*this, at.site, loop.inputs, tape, operand);
  }

  /// `loop` in inference, and the same from a tape in training.
  template <class T>
  [[gnu::cold]] Node* taped_in_training(Node* loop) const {
    std::vector<Node*> inputs{RecurrentTape<Cell>::template beside<T>(*this, *loop)};
    for (Node* input : loop->inputs) inputs.push_back(input);
    Node* replay = emit<T>(RecurrentReplay<Cell>{*this}, loop->dims, inputs).node;
    return emit<T>(ByMode{}, loop->dims, {replay, loop}).node;
  }
};

/// A loop that always has a state, and a few units.
template <class Cell, Index Units>
struct StreamingRecurrence : Recurrence<Cell> {
  template <class T>
  KernelTable::Run shortcut(const Call& call) const {
    return call.packed && call.shape(0)[0] == 1 && !this->has_lengths ? run_one<T> : nullptr;
  }

  template <class T>
  static void run_one(const void*, const Call& call) {
    const Index* x = call.shape(0).sizes;
    SmallRecurrence<Cell, T, Units>::run(call.in<T>(0), x[1], x[2], static_cast<const T*>(call.packed),
                                         call.in<T>(RecurrentOp::state), call.out<T>(), call.out<T>() + x[1] * Units);
  }
};

}  // namespace tenon::detail
