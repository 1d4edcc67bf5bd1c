#include "support/finite_differences.hpp"

using namespace tenon;
using namespace support;

namespace {

/// Checks the first three derivatives of `step`, at values away from its kinks and inside its domain.
void check_three_orders(const char* name, const auto& step, bool positive = false) {
  const FreshGraph fresh;
  const auto x = variable("x", positive ? Array<double, 3>{0.2, 0.7, 1.3} : Array<double, 3>{-1.3, 0.2, 0.7});
  Tensor<double, 3> y = x | step;
  for (int order = 1; order <= 3; ++order) {
    BOOST_TEST_INFO(name << ", order " << order);
    BOOST_TEST(gradients_match(y));
    y = gradient(weighted_total(y), x);
  }
}

/// Checks the gradient of `y`, and the gradient of its gradient for each `x`.
void check_two_orders(const auto& y, const auto&... x) {
  BOOST_TEST(gradients_match(y));
  const Tensor<double> loss = weighted_total(sin(y));
  BOOST_TEST(gradients_match((weighted_total(gradient(loss, x)) + ...)));
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(gradients, FreshGraph)

BOOST_AUTO_TEST_CASE(elementwise_functions_match_finite_differences_to_third_order) {
  check_three_orders("negate", negate());
  check_three_orders("abs", abs());
  check_three_orders("square", square());
  check_three_orders("exp", exp());
  check_three_orders("expm1", expm1());
  check_three_orders("sin", sin());
  check_three_orders("cos", cos());
  check_three_orders("atan", atan());
  check_three_orders("erf", erf());
  check_three_orders("relu", relu());
  check_three_orders("tanh", tanh());
  check_three_orders("sigmoid", sigmoid());
  check_three_orders("gelu", gelu());
  check_three_orders("silu", silu());
  check_three_orders("softplus", softplus());
  check_three_orders("leaky_relu", leaky_relu());
  check_three_orders("elu", elu());
  check_three_orders("softmax", softmax());
  check_three_orders("log_softmax", log_softmax());
  check_three_orders("reciprocal", reciprocal(), true);
  check_three_orders("sqrt", sqrt(), true);
  check_three_orders("rsqrt", rsqrt(), true);
  check_three_orders("log", log(), true);
  check_three_orders("log1p", log1p(), true);
  check_three_orders("tan", tan(), true);
  check_three_orders("pow", pow(2.5), true);
}

BOOST_AUTO_TEST_CASE(broadcasting_ops_match_finite_differences) {
  const auto a = random_variable<3, 1, 5>("a");
  const auto b = random_variable<2, 1>("b");
  const auto c = random_variable<>("c");
  const auto positive = exp(b);
  check_two_orders((a + b) * (c - a) / positive + pow(positive, a) + leaky_relu(a, b) + elu(a, b), a, b, c);
  check_two_orders(maximum(a, b) * minimum(a, c) + clip(a, b - 1, c + 1) + where(a > b, a * a, c), a, b, c);
}

BOOST_AUTO_TEST_CASE(products_match_finite_differences) {
  const auto x = random_variable<2, 3, 5>("x");
  const auto w = random_variable<5, 3>("w");
  const auto v = random_variable<3>("v");
  const auto stack = random_variable<2, 1, 5, 2>("stack");
  check_two_orders(dense(x, w, v), x, w, v);
  check_two_orders(matmul(x, stack), x, stack);
  check_two_orders(matmul(matmul(v, x), matmul(w, v)), x, w, v);
}

BOOST_AUTO_TEST_CASE(reductions_and_shape_ops_match_finite_differences) {
  const auto x = random_variable<3, 2, 5>("x");
  check_two_orders(sum<0, 2>(x) * mean<0, -1>(x) + mean(x), x);
  check_two_orders(max<1, keep_dims>(x) * min<0>(x), x);
  check_two_orders(flatten(transpose<2, 0, 1>(x)) * reshape<5, 6>(expand_dims<1>(x)), x);
}

BOOST_AUTO_TEST_CASE(losses_match_finite_differences) {
  const auto y = random_variable<3, 5>("y");
  const auto truth = random_variable<3, 5>("truth");
  const Array<int, 3> labels{4, 0, 4};
  BOOST_TEST(gradients_match(softmax_cross_entropy<per_example>(y, labels) + softmax_cross_entropy(y, labels, 0.2)));
  check_two_orders(
      softmax_cross_entropy(y, softmax(truth)) + mean_squared_error(y, truth) + mean_absolute_error(y, truth), y);
  const auto probabilities = sigmoid(truth);
  check_two_orders(
      huber_loss(y, truth) + sigmoid_cross_entropy(y, probabilities) + binary_cross_entropy(sigmoid(y), probabilities),
      y);
}

BOOST_AUTO_TEST_CASE(gradients_meet_where_branches_rejoin_in_either_order) {
  const auto w = variable<float>("w", {.initializer = constant(3)});
  const auto h = w * 2;
  BOOST_TEST(eval(gradient(h * h + h, w)).item() == 26);
  BOOST_TEST(eval(gradient(h + h * h, w)).item() == 26);
}

BOOST_AUTO_TEST_CASE(a_branch_that_is_not_selected_brings_no_nan) {
  const auto x = variable("x", Array<float, 2>{0, 4});
  BOOST_TEST(close(gradient(where(x > 0, log(x), 0), x), {0, 0.25}));
  BOOST_TEST(close(gradient(where(x > 0, x * tanh(sqrt(x - 3) - 1) / x, 0), x), {0, 0.5}));
}

BOOST_AUTO_TEST_CASE(an_input_has_a_gradient_and_an_unused_tensor_a_zero_one) {
  const auto x = input<float, batch, 2>("x");
  const auto unused = variable<float, 3>("unused");
  const Array<float, 2, 2> value{{1, 2}, {3, 4}};
  const auto y = sum(x * stop_gradient(x)) + mean(x);
  BOOST_TEST(close(eval(gradient(y, x), feed(x, value)), {1.25, 2.25, 3.25, 4.25}));
  BOOST_TEST(close(gradient(y, unused), {0, 0, 0}, 0));
  BOOST_TEST(close(gradient(sum(x), x), {1, 1, 1, 1}, 0));
}

BOOST_AUTO_TEST_CASE(a_gradient_passes_through_casts_between_floats_only) {
  const auto x = variable("x", Array<float, 2>{1.5, 2});
  BOOST_TEST(close(gradient(square(cast<double>(x * x)) + cast<double>(x), x), {14.5, 33}));
  BOOST_TEST(close(gradient(cast<float>(cast<int>(x)) + floor(x), x), {0, 0}, 0));
}

BOOST_AUTO_TEST_CASE(a_gradient_follows_the_branch_of_the_mode) {
  const auto x = variable("x", Array<float>(3));
  const auto slope = gradient(by_mode(x * x, x * 2), x);
  BOOST_TEST(compile(inputs(), outputs(slope), {.mode = Mode::training})().item() == 6);
  BOOST_TEST(compile(inputs(), outputs(slope), {.mode = Mode::inference})().item() == 2);
}

BOOST_AUTO_TEST_CASE(a_dropout_that_does_nothing_still_has_a_gradient_of_its_own) {
  const auto x = variable("x", Array<float, 1>{3});
  for (const auto& h : {dropout(x, 0.5), by_mode(x * 2, x)}) {
    BOOST_TEST(close(gradient(h + x, h), {1}));
    BOOST_TEST(close(gradient(x * x, h), {0}));
  }
}

BOOST_AUTO_TEST_CASE(an_op_without_a_second_derivative_says_so_by_name) {
  const auto x = random_variable<1, 4, 1>("x");
  const auto slope = gradient(square(max_pool<2>(x)), x);
  BOOST_TEST(throws([&] { gradient(slope, x); }, {"max_pool_gradient cannot be differentiated"}));
}

BOOST_AUTO_TEST_SUITE_END()
