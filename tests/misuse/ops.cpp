// Mistakes with arrays and ops. `check.sh` explains the format.
// clang-format off
#include <iostream>
#include <map>
#include <tenon/tenon.hpp>

using namespace tenon;

extern Tensor<float, batch, 784> x;
extern Tensor<float, batch, 8, 8, 3> image;
extern Tensor<int, batch> label;
extern Array<float, 2, 3> a;

void matmul_inner_sizes() {
  // wrong: Tensor y = relu(matmul(x, variable<float, 128, 10>("w"))) | dense<3>("fc");
  // says: matmul: inner dimensions differ: [batch, 784] and [128, 10]
  Tensor y = relu(matmul(x, variable<float, 784, 10>("w"))) | dense<3>("fc");
  auto loss = softmax_cross_entropy(LinearWrap(y).tanh().dense<2>("out")(), label);
  auto step = compile(inputs(x, label), outputs(loss), minimize(loss, Adam{}));
  const float value = step(Array<float, 1, 784>{}, Array<int, 1>{}).item();
  const Array<float, batch, 3> result = eval(y + gradient(loss, y), feed(x, Array<float, 1, 784>{}));
  for (const float element : eval(y)) std::cout << element + value << result << y;
}

void subscript_count() {
  // wrong: a[0] = 1;
  // says: indexing: needs one index for each axis: [2, 3]
  a[0, 0] = 1;
}

void sizes_do_not_broadcast() {
  // wrong: a + Array<float, 2>{};
  // says: add: shapes do not broadcast: [2, 3] and [2]
  a + Array<float, 3>{};
}

void two_names() {
  // wrong: x * Tensor<float, dim<"time">, 784>{};
  // says: multiply: shapes do not broadcast: [batch, 784] and [time, 784]; if the sizes are equal at run time, use ensure_shape
  x * Tensor<float, dim<"batch">, 784>{};
}

void a_name_against_a_number() {
  // wrong: x - Array<float, 64, 784>{};
  // says: subtract: shapes do not broadcast: [batch, 784] and [64, 784]; if the sizes are equal at run time, use ensure_shape
  x - Array<float, 1, 784>{};
}

void dtypes_mix() {
  // wrong: a / Array<double, 3>{};
  // says: divide: dtypes differ: float and double; use cast<T>
  a / cast<float>(Array<double, 3>{});
}

void a_fraction_with_integers() {
  // wrong: label * 0.5;
  // says: multiply: a floating-point number does not go with an integer tensor: int32; use cast<T>
  label * 2;
}

void a_float_op_on_integers() {
  // wrong: tanh(label);
  // says: tanh: needs float or double: int32; use cast<T>
  tanh(cast<float>(label));
}

void arithmetic_on_bools() {
  // wrong: (a > 0) + (a < 1);
  // says: add: needs numbers: bool; use cast<T>
  (a > 0) || (a < 1);
}

void a_condition_of_floats() {
  // wrong: where(a, a, 0);
  // says: where: the condition must be bool: float
  where(a > 0, a, 0);
}

void an_axis_past_the_rank() {
  // wrong: sum<2>(x);
  // says: sum: no such axis: [batch, 784]
  sum<1>(x);
}

void a_repeated_axis() {
  // wrong: mean<1, -1>(x);
  // says: mean: an axis is repeated: [batch, 784]
  mean<0, -1>(x);
}

void a_reshape_that_loses_elements() {
  // wrong: reshape<batch, 28, 27>(x);
  // says: reshape: element counts differ: [batch, 784] and [batch, 28, 27]
  reshape<batch, 28, 28>(x);
}

void an_impossible_assertion() {
  // wrong: ensure_shape<4, 10>(x);
  // says: ensure_shape: shapes differ: [batch, 784] and [4, 10]
  ensure_shape<4, 784>(x);
}

void a_transpose_that_repeats() {
  // wrong: transpose<0, 0>(x);
  // says: transpose: must list every axis once: [batch, 784]
  transpose<1, 0>(x);
}

void a_loss_that_would_broadcast() {
  // wrong: mean_squared_error(Array<float, 2, 1>{}, Array<float, 2>{});
  // says: mean_squared_error: shapes differ: [2, 1] and [2]
  mean_squared_error(Array<float, 2, 1>{}, Array<float, 2, 1>{});
}

void labels_of_the_wrong_shape() {
  // wrong: softmax_cross_entropy(x, Tensor<int, batch, 1>{});
  // says: softmax_cross_entropy: needs one label for each row of logits: [batch, 784] and [batch, 1]
  softmax_cross_entropy(x, label);
}

void filters_for_other_channels() {
  // wrong: conv2d(image, Array<float, 3, 3, 1, 8>{});
  // says: conv2d: channel counts differ: [batch, 8, 8, 3] and [3, 3, 1, 8]
  conv2d(image, Array<float, 3, 3, 3, 8>{});
}

void a_bias_of_the_wrong_size() {
  // wrong: dense(a, Array<float, 3, 4>{}, Array<float, 3>{});
  // says: dense: the bias must be [out]: [2, 3], [3, 4] and [3]
  dense(a, Array<float, 3, 4>{}, Array<float, 4>{});
}

void braces_for_a_dynamic_shape() {
  // wrong: const Array<int, batch> labels{64};
  // says: Array: a dynamic shape takes sizes in (), not values in {}: [batch]
  const Array<int, batch> labels(64);
}

void too_few_values() {
  // wrong: const Array<float, 2, 3> b{{1, 2, 3}, {4, 5}};
  // says: Array: the values do not fill the shape: got [2, 2], expected [2, 3]
  const Array<float, 2, 3> b{{1, 2, 3}, {4, 5, 6}};
}

void an_array_of_another_shape() {
  // wrong: const Array<float, 3, 2> b = a * 2;
  // says: Array: shapes differ: got [2, 3], expected [3, 2]
  const Array<float, batch, 3> b = a * 2;
}

void assigning_another_shape() {
  // wrong: a = transpose(a);
  // says: Array: shapes differ: got [3, 2], expected [2, 3]
  a = transpose(transpose(a));
}

void a_tensor_as_an_array() {
  // wrong: const Array<float, batch, 784> b = x;
  // says: Array: a tensor has no value yet: [batch, 784]; use eval or compile
  const Array<float, batch, 784> b = eval(x);
}

void too_few_indices() {
  // wrong: a(1) = 0;
  // says: indexing: needs one index for each axis: [2, 3]
  a(1, 1) = 0;
}

void a_view_without_its_size() {
  // wrong: View<float, batch, 3>(a.data());
  // says: View: needs one size for each dynamic dim: [batch, 3]
  View<float, batch, 3>(a.data(), 2);
}

void a_view_of_a_temporary() {
  const Eigen::Matrix2f matrix = Eigen::Matrix2f::Zero();
  // wrong: view(Eigen::Matrix2f(matrix));
  // says: view: a temporary matrix would be gone before its view: [2, 2]
  view(matrix);
}

void growing_in_place() {
  Array<float, 3> row;
  // wrong: row += a;
  // says: compound assignment: shapes differ: got [2, 3], expected [3]
  row += sum<0>(a);
}
