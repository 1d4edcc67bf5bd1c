// Mistakes with layers, functions and structures. `check.sh` explains the format.
// clang-format off
#include <iostream>
#include <map>
#include <tenon/tenon.hpp>

using namespace tenon;

extern Tensor<float, batch, 784> x;
extern Tensor<float, batch, 8, 8, 3> image;
extern Tensor<int, batch> label;
extern Array<float, 2, 3> a;

template <>
inline constexpr auto tenon::registered_layer<"Scale"> = [](double factor) { return multiply(factor); };

void a_tensor_of_another_shape() {
  // wrong: const Tensor<float, batch, 10> y = x | dense<12>("fc");
  // says: Tensor: shapes differ: got [batch, 12], expected [batch, 10]
  const Tensor<float, batch, 10> y = x | dense<10>("fc");
}

void a_convolution_of_a_matrix() {
  // wrong: x | conv2d<8, 3>("conv") | relu() | flatten() | dense<2>("fc");
  // says: conv2d: the input must be [batch, height, width, channels]: input [batch, 784], kernel [3, 3]
  image | conv2d<8, 3>("conv") | relu() | flatten() | dense<2>("fc");
}

void a_mistake_deep_in_a_chain() {
  // wrong: LinearWrap(image).relu().apply(conv2d<8, 3>("a") | relu() | max_pool<4>() | max_pool<4>() | flatten()).tanh()();
  // says: max_pool: the window is larger than the input: [batch, 2, 2, 8]
  LinearWrap(image).relu().apply(conv2d<8, 3>("a") | relu() | max_pool<4>() | max_pool<2>() | flatten()).tanh()();
}

void a_mistake_in_a_member_step() {
  // wrong: LinearWrap(image).conv2d<8, 9, valid>("conv").relu().flatten()();
  // says: conv2d: the window is larger than the input: input [batch, 8, 8, 3], kernel [9, 9]
  LinearWrap(image).conv2d<8, 7, valid>("conv").relu().flatten()();
}

void a_mistake_in_the_users_layer() {
  // wrong: x | layer("block", [](auto h) { return h + (h | dense<10>("fc")); });
  // says: add: shapes do not broadcast: [batch, 784] and [batch, 10]
  // frames: 1
  x | layer("block", [](auto h) { return h + (h | dense<784>("fc")); });
}

void dense_on_integers() {
  // wrong: label | dense<3>("fc");
  // says: dense: needs float or double: int32; use cast<T>
  expand_dims<1>(cast<float>(label)) | dense<3>("fc");
}

void dense_on_the_batch_axis() {
  // wrong: sum<1>(x) | dense<3>("fc");
  // says: dense: the last axis must have a fixed size: [batch]
  sum<0>(x) | dense<3>("fc");
}

void an_unnamed_layer() {
  // wrong: x | dense<3>() | relu();
  // says: dense: a layer with variables must be named
  x | dense<3>("fc") | relu();
}

void a_stride_of_zero() {
  // wrong: image | conv2d<8, 3, stride<0>>("conv");
  // says: conv2d: an option is unknown or out of range: input [batch, 8, 8, 3], kernel [3, 3]
  image | conv2d<8, 3, stride<1>>("conv");
}

void a_layer_with_variables_on_an_array() {
  // wrong: a | dense<3>("fc");
  // says: dense: a layer with variables needs a tensor: [2, 3]; give arrays to the op, with its weights
  add_op(a) | dense<3>("fc");
}

void a_number_as_a_step() {
  // wrong: LinearWrap(x).apply(0.5).relu()();
  // says: chain: not a step: needs a layer, or a function of this tensor: [batch, 784]
  LinearWrap(x).apply(multiply(0.5)).relu()();
}

void a_step_without_its_parentheses() {
  // wrong: x | dense<8>("a") | elu | dense<2>("b") | tanh;
  // says: chain: a layer needs its parentheses, as in relu(); wrap a template in a lambda
  x | dense<8>("a") | elu() | dense<2>("b") | tanh();
}

void a_joined_step_without_its_parentheses() {
  // wrong: image | (conv2d<8, 3>("a") | max_pool<2> | relu());
  // says: chain | a layer needs its parentheses
  image | (conv2d<8, 3>("a") | max_pool<2>() | relu());
}

void a_tensor_as_a_step() {
  // wrong: x | x;
  // says: chain | not a step
  x | add(x);
}

void a_vector_as_an_input() {
  // wrong: std::vector<float>(3) | relu();
  // says: chain: the input must be a tensor, a variable, an array or an expression
  Array<float, 3>{} | relu();
}

void apply2_without_its_first_argument() {
  // wrong: LinearWrap(x).apply2([](int, auto h) { return h; })();
  // says: apply2: needs the argument that goes before the tensor
  LinearWrap(x).apply2([](int, auto h) { return h; }, 1)();
}

void an_unregistered_layer() {
  // wrong: LinearWrap(x).call<"scale">(2).relu()();
  // says: call: no layer is registered under this name: scale
  LinearWrap(x).call<"Scale">(2).relu()();
}

void counting_inside_a_lambda() {
  [[maybe_unused]] const auto identity = [](auto h) { return h; };
  // wrong: static_assert(parameter_count<decltype(relu() | layer("f", identity)), Shape<batch, 3>> == 0);
  // says: parameter_count: cannot see inside a function; count_parameters() counts at run time
  static_assert(parameter_count<decltype(relu() | layer("f", relu())), Shape<batch, 3>> == 0);
}

void a_loss_that_is_no_scalar() {
  // wrong: compile(inputs(x), outputs(), minimize(sum<1>(x), Adam{}));
  // says: minimize: the loss must be a float scalar: float [batch]; take its mean
  compile(inputs(x), outputs(), minimize(mean(x), Adam{}));
}

void a_gradient_for_integers() {
  // wrong: gradient(x, label);
  // says: gradient: needs float or double: int32 [batch]
  gradient(x, x);
}

void calling_with_another_shape() {
  auto f = compile(inputs(x), outputs(sum<1>(x)));
  // wrong: f(a).item();
  // says: call: shapes differ: got [2, 3], expected [batch, 784]
  f(Array<float, 2, 784>{}).item();
}

void calling_with_another_dtype() {
  auto f = compile(inputs(x), outputs(sum<1>(x)));
  // wrong: f(Array<double, 2, 784>{});
  // says: call: dtypes differ: got double, expected float; use cast<T>
  f(Array<float, 2, 784>{});
}

void running_without_the_output() {
  auto f = compile(inputs(x), outputs(sum<1>(x)));
  // wrong: f.run(Array<float, 2, 784>{});
  // says: run: needs one argument for each input, then each output: got 1, expected 2
  f.run(Array<float, 2, 784>{}, Array<float, 2>{});
}

void a_constant_output() {
  auto f = compile(inputs(x), outputs(sum<1>(x)));
  // wrong: f.run(Array<float, 2, 784>{}, View<const float, 2>(a.data()));
  // says: call: an output must be writable: [batch]
  f.run(Array<float, 2, 784>{}, View<float, 2>(a.data()));
}

void feeding_another_shape() {
  // wrong: eval(x, feed(x, a));
  // says: feed: shapes differ: got [2, 3], expected [batch, 784]
  eval(x, feed(x, Array<float, 2, 784>{}));
}

void setting_another_shape() {
  // wrong: set_value(variable<float, 3, 2>("w"), a);
  // says: set_value: shapes differ: got [2, 3], expected [3, 2]
  set_value(variable<float, 2, 3>("w"), a);
}

void a_list_against_a_tuple() {
  // wrong: check_nested_equal(std::vector{1}, std::tuple{1});
  // says: check_nested_equal: structures differ: a list and a tuple
  check_nested_equal(std::vector{1}, std::vector{1});
}

void dicts_with_other_keys() {
  // wrong: check_nested_equal(dict(field<"a">(1)), dict(field<"b">(1)));
  // says: check_nested_equal: keys differ: {a} and {b}
  check_nested_equal(dict(field<"a">(1)), dict(field<"a">(1)));
}

void a_missing_key() {
  // wrong: get<"b">(dict(field<"a">(1)));
  // says: get: no such key: got b, expected one of {a}
  get<"a">(dict(field<"a">(1)));
}

void a_lone_variable_for_a_list() {
  // wrong: to_var_dict(variable<float>("w"));
  // says: to_var_dict: takes a list or a tuple of variables
  to_var_dict(std::tuple{variable<float>("w")});
}

void a_tensor_among_variables() {
  // wrong: to_var_dict(std::vector{x});
  // says: to_var_dict | variables
  to_var_dict(std::vector{variable<float>("w")});
}

void a_map_without_string_keys() {
  // wrong: to_odict(std::map<int, int>{});
  // says: to_odict: needs a map with string keys
  to_odict(std::map<std::string, int>{});
}

void a_bool_for_a_tensor() {
  // wrong: is_scalar(true);
  // says: is_scalar: needs a tensor, an array or a shape
  is_scalar(Array<bool>(true));
}
