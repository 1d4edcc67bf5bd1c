/// The formulas of one LSTM or GRU step, on a vector of units, with PyTorch's gate order.
///
/// `input` is `x W_x + b_x` and `hidden` is `h W_h + b_h`, gate by gate. `state[0]` is `h`.
/// `open_gates` replaces `hidden` with what depends on no other gate. It is a pass of its own because the whole chain
/// from a product to the new state is too long for the processor to overlap one vector's with the next.
/// `forward` then advances the state, and fills the `record` that `backward` reads, which starts with the old `h`.
/// `backward` turns the new state's gradient into the old one's, but for the part that passes through `W_h`.
#pragma once

#include <string_view>

#include <tenon/kernels/math.hpp>

namespace tenon::detail {

/// The sigmoid. A gate needs only absolute accuracy, and in float `tanh` takes half the instructions of `exp`.
template <class T>
simd::Vector<T> gate(simd::Vector<T> x) {
  if constexpr (std::same_as<T, float>) {
    return simd::clamp(simd::unclamped_tanh<2>(x), 0.5F) + 0.5;
  } else {
    return simd::sigmoid(x);
  }
}

struct LstmCell {
  static constexpr std::string_view name = "lstm";
  static constexpr std::string_view gradient_name = "lstm_gradient";
  static constexpr int gates = 4;
  static constexpr int states = 2;
  static constexpr int records = 6;

  /// Whether `input` and `hidden` have the same gradient.
  static constexpr bool only_adds = true;

  template <class V>
  static void open_gates(const V* input, V* hidden) {
    hidden[0] = gate(input[0] + hidden[0]);
    hidden[1] = gate(input[1] + hidden[1]);
    hidden[2] = simd::tanh(input[2] + hidden[2]);
    hidden[3] = gate(input[3] + hidden[3]);
  }

  template <class V>
  static void forward(const V* /*input*/, const V* opened, V* state, V* record) {
    record[0] = state[0];
    record[1] = state[1];
    const V admit = record[2] = opened[0];
    const V forget = record[3] = opened[1];
    const V candidate = record[4] = opened[2];
    const V show = record[5] = opened[3];
    state[1] = multiply_add(forget, state[1], admit * candidate);
    state[0] = show * simd::tanh(state[1]);
  }

  template <class V>
  static void backward(const V* record, V* d_state, V* d_input, V* /*d_hidden*/) {
    const V old_cell = record[1];
    const V admit = record[2];
    const V forget = record[3];
    const V candidate = record[4];
    const V show = record[5];
    const V squashed = simd::tanh(multiply_add(forget, old_cell, admit * candidate));
    const V d_cell = multiply_add(d_state[0] * show, 1 - squashed * squashed, d_state[1]);
    d_input[0] = d_cell * candidate * admit * (1 - admit);
    d_input[1] = d_cell * old_cell * forget * (1 - forget);
    d_input[2] = d_cell * admit * (1 - candidate * candidate);
    d_input[3] = d_state[0] * squashed * show * (1 - show);
    d_state[0] = 0;
    d_state[1] = d_cell * forget;
  }
};

struct GruCell {
  static constexpr std::string_view name = "gru";
  static constexpr std::string_view gradient_name = "gru_gradient";
  static constexpr int gates = 3;
  static constexpr int states = 1;
  static constexpr int records = 5;
  static constexpr bool only_adds = false;

  template <class V>
  static void open_gates(const V* input, V* hidden) {
    hidden[0] = gate(input[0] + hidden[0]);
    hidden[1] = gate(input[1] + hidden[1]);
  }

  template <class V>
  static void forward(const V* input, const V* opened, V* state, V* record) {
    record[0] = state[0];
    record[1] = opened[2];
    const V reset = record[2] = opened[0];
    const V keep = record[3] = opened[1];
    const V candidate = record[4] = simd::tanh(multiply_add(reset, opened[2], input[2]));
    state[0] = multiply_add(keep, state[0] - candidate, candidate);
  }

  template <class V>
  static void backward(const V* record, V* d_state, V* d_input, V* d_hidden) {
    const V old = record[0];
    const V recalled = record[1];
    const V reset = record[2];
    const V keep = record[3];
    const V candidate = record[4];
    d_input[2] = d_state[0] * (1 - keep) * (1 - candidate * candidate);
    d_hidden[2] = d_input[2] * reset;
    d_input[1] = d_hidden[1] = d_state[0] * (old - candidate) * keep * (1 - keep);
    d_input[0] = d_hidden[0] = d_hidden[2] * recalled * (1 - reset);
    d_state[0] = d_state[0] * keep;
  }
};

}  // namespace tenon::detail
