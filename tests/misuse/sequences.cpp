// Mistakes with recurrent layers, streaming and attention. `check.sh` describes the format.
#include <tenon/tenon.hpp>
// After it, so that errors have its short trail of includes.

using namespace tenon;

constexpr auto steps = dim<"steps">;
const Tensor<float, batch, steps, 6> x;

void lstm_without_a_time_axis() {
  // wrong: placeholder<float, batch, 6>() | lstm<8>("rnn");
  // says: lstm: the input must be [batch, time, features]: [batch, 6]
  x | lstm<8>("rnn");
}

void lstm_without_a_name() {
  // wrong: x | lstm<8>();
  // says: lstm: a layer with variables must be named
  x | lstm<8>("rnn");
}

void lstm_state_without_the_cell() {
  // wrong: x | lstm<8>("rnn", placeholder<float, batch, 8>());
  // says: lstm: a state must have the last of these shapes: [batch, steps, 6], [batch, 8] and [batch, 16]; if it is the
  // lengths, use integers
  x | lstm<8>("rnn", placeholder<float, batch, 16>());
}

void lengths_of_another_batch() {
  // wrong: x | gru<8>("rnn", placeholder<int, 4>());
  // says: gru: the lengths must be [batch]: [batch, steps, 6] and [4]; if the sizes are equal at run time, use
  // ensure_shape
  x | gru<8>("rnn", placeholder<int, batch>());
}

void gru_given_the_weights_of_an_lstm() {
  const Array<float, 2, 8> w;
  const Array<float, 8> b;
  // wrong: gru(Array<float, 1, 5, 2>(), w, w, b, b);
  // says: gru: W_h must be [units, 3 * units]: [1, 5, 2], [2, 8], [2, 8], [8] and [8]
  lstm(Array<float, 1, 5, 2>(), w, w, b, b);
}

void stateful_in_both_directions() {
  // wrong: x | gru<8, bidirectional, stateful>("rnn");
  // says: gru: a stateful layer can only run forwards: [batch, steps, 6]
  x | gru<8, stateful>("rnn");
}

void stateful_convolution_that_is_not_causal() {
  // wrong: x | conv1d<8, 3, stateful>("conv");
  // says: conv1d: stateful needs a causal conv1d: [batch, steps, 6]
  x | conv1d<8, 3, causal, stateful>("conv");
}

void stateful_convolution_with_a_stride() {
  // wrong: x | conv1d<8, 3, stride<2>, causal, stateful>("conv");
  // says: conv1d: stateful needs a stride of 1: [batch, steps, 6]
  x | conv1d<8, 3, stride<2>, causal>("conv");
}

void heads_that_do_not_divide_the_width() {
  // wrong: x | self_attention<4>("attn");
  // says: self_attention: the heads must divide the last axis: [batch, steps, 6]
  x | self_attention<3>("attn");
}

void a_mask_that_is_not_bool() {
  // wrong: x | self_attention<3>("attn", placeholder<float, batch, steps>());
  // says: self_attention: the condition must be bool: float
  x | self_attention<3>("attn", placeholder<bool, batch, steps>());
}

void keys_of_another_depth() {
  // wrong: attention(x, placeholder<float, batch, steps, 5>(), x);
  // says: attention: q and k may differ only in length: [batch, steps, 6], [batch, steps, 5] and [batch, steps, 6]
  attention(x, placeholder<float, batch, steps, 6>(), x);
}

void causal_attention_over_more_keys() {
  const Array<float, 1, 3, 2> keys;
  // wrong: attention<causal>(Array<float, 1, 1, 2>{}, keys, keys);
  // says: attention: causal needs as many queries as keys: [1, 1, 2], [1, 3, 2] and [1, 3, 2]; use causal_lower_right
  attention<causal_lower_right>(Array<float, 1, 1, 2>{}, keys, keys);
}
