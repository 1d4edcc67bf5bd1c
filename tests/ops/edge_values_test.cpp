// Losses and gradients at infinities, bounds and zeros. Expected values are limits, or PyTorch 2.16's.
#include "support/support.hpp"

using namespace tenon;
using namespace support;

BOOST_FIXTURE_TEST_SUITE(edge_values, FreshGraph)

BOOST_AUTO_TEST_CASE(infinite_logits_give_the_limit_along_either_axis) {
  const Array<float, 2, 3> x{{infinity, 1, -infinity}, {infinity, infinity, 0}};
  const double half = std::log(0.5);
  const std::vector<double> probabilities{1, 0, 0, 0.5, 0.5, 0};
  const std::vector<double> logarithms{0, -infinity, -infinity, half, half, -infinity};
  BOOST_TEST(close(softmax(x), probabilities));
  BOOST_TEST(close(transpose(softmax<0>(transpose(x))), probabilities));
  BOOST_TEST(close(log_softmax(x), logarithms));
  BOOST_TEST(close(transpose(log_softmax<0>(transpose(x))), logarithms));
  BOOST_TEST(close(logsumexp<1>(x), {infinity, infinity}));
  BOOST_TEST(close(logsumexp<0>(x), {infinity, infinity, 0}));

  const auto logits = add_op(x);
  const auto losses = softmax_cross_entropy<per_example>(logits, Array<int, 2>{0, 1});
  BOOST_TEST(close(losses, {0, -half}));
  BOOST_TEST(close(gradient(losses, logits), {0, 0, 0, 0.5, -0.5, 0}));
  BOOST_TEST(close(gradient(logsumexp<1>(logits), logits), probabilities));
  BOOST_TEST(close(softmax(Array<float, 2>{infinity, support::nan}), {support::nan, support::nan}));
}

BOOST_AUTO_TEST_CASE(the_gradient_of_logsumexp_sums_to_one_for_huge_values) {
  const auto x = add_op(Array<float, 2, 3>{{-1e9, -1e9, -infinity}, {3e38, 3e38, 3e38}});
  BOOST_TEST(close(gradient(logsumexp<1>(x), x), {0.5, 0.5, 0, 1 / 3.0, 1 / 3.0, 1 / 3.0}));
}

BOOST_AUTO_TEST_CASE(gated_activations_and_logistic_losses_have_limits) {
  const auto x = add_op(Array<float, 4>{-infinity, infinity, -infinity, infinity});
  BOOST_TEST(close(gelu(x) + silu(x), {0, infinity, 0, infinity}));
  BOOST_TEST(close(gradient(gelu(x) + silu(x), x), {0, 2, 0, 2}));
  const auto losses = sigmoid_cross_entropy<per_example>(x, Array<float, 4>{0, 1, 1, 0});
  BOOST_TEST(close(losses, {0, 0, infinity, infinity}));
  BOOST_TEST(close(gradient(losses, x), {0, 0, -1, 1}));
}

BOOST_AUTO_TEST_CASE(a_value_that_is_no_probability_is_refused) {
  const Array<float, 2> valid{0.25, 0.75};
  const Array<float, 2> mask{255, 0};
  BOOST_TEST(throws([&] { binary_cross_entropy(valid, mask); },
                    {"binary_cross_entropy: a target must be in [0, 1], got 255"}));
  BOOST_TEST(throws([&] { binary_cross_entropy(-valid, valid); }, {"a probability", "got -0.25"}));
  BOOST_TEST(throws([&] { sigmoid_cross_entropy(valid, mask); }, {"sigmoid_cross_entropy", "got 255"}));
  BOOST_TEST(throws([&] { softmax_cross_entropy(valid, mask); }, {"softmax_cross_entropy", "got 255"}));

  const auto w = variable<float, 2>("w");
  const auto target = placeholder<float, 2>();
  auto step = compile(inputs(target), outputs(), minimize(sigmoid_cross_entropy(w, target), SGD{}));
  BOOST_TEST(throws([&] { step(mask); }, {"got 255"}));
}

BOOST_AUTO_TEST_CASE(gradients_at_edges_are_those_of_pytorch) {
  const auto exponent = add_op(Array<float, 3>{0, 1, 2});
  BOOST_TEST(close(gradient(pow(full<3>(0.0F), exponent), exponent), {0, 0, 0}));

  const auto p = add_op(Array<float, 4>{0, 1, 0, 0.5});
  BOOST_TEST(close(gradient(binary_cross_entropy<per_example>(p, Array<float, 4>{0, 1, 1, 1}), p), {0, 0, -1e12, -2}));

  const auto x = add_op(Array<float, 8>{0, 1, 0.5, 2, -1, 1, 0.5, 2});
  const auto low = add_op(Array<float, 8>{0, 0, 0, 0, 0, 1, 1, 1});
  const auto high = add_op(Array<float, 8>{1, 1, 1, 1, 1, 1, 0, 1});
  BOOST_TEST(close(gradient(clip(x, 0, 1), x), {0, 0, 1, 0, 0, 0, 1, 0}));
  BOOST_TEST(close(gradient(clip(x, low, high), x), {0.5, 0.5, 1, 0, 0, 1, 0, 0}));
  BOOST_TEST(close(gradient(clip(x, low, high), low), {0.5, 0, 0, 0, 1, 0, 0, 0}));
  BOOST_TEST(close(gradient(clip(x, low, high), high), {0, 0.5, 0, 1, 0, 0, 1, 1}));

  const auto vectors = add_op(Array<float, 2, 2>{{0, 0}, {3, 4}});
  BOOST_TEST(close(norm<1>(vectors), {0, 5}));
  BOOST_TEST(close(gradient(vectors | norm<1>(), vectors), {0, 0, 0.6, 0.8}));
}

BOOST_AUTO_TEST_CASE(cross_entropy_ignores_a_label_and_weighs_classes) {
  const auto logits = add_op(Array<float, 3, 3>{{1, 2, 4}, {support::nan, 0, 0}, {0.5, -1, 0}});
  const Array<int, 3> labels{2, -100, 0};
  const Array<float, 3> weights{0.5, 1, 3};
  BOOST_TEST(close(softmax_cross_entropy(logits, labels), {0.3869883}));
  BOOST_TEST(close(softmax_cross_entropy(logits, Array<int, 3>{2, 255, 0}, {.ignore_index = 255}), {0.3869883}));
  BOOST_TEST(close(softmax_cross_entropy<per_example>(logits, labels, weights), {0.5095381, 0, 0.3020653}));
  BOOST_TEST(close(softmax_cross_entropy(logits, labels, weights, {.label_smoothing = 0.1}), {0.3037732}));
  BOOST_TEST(close(gradient(softmax_cross_entropy(logits, labels, weights), logits),
                   {0.03600863, 0.0978816, -0.1338902, 0, 0, 0, -0.06477866, 0.01742166, 0.04735699}));

  const Array<float, 3, 3> finite_logits{{1, 2, 4}, {0, 0, 0}, {0.5, -1, 0}};
  const Array<float, 3, 3> probabilities{{0.2, 0.3, 0.5}, {0, 1, 0}, {1, 0, 0}};
  BOOST_TEST(
      close(softmax_cross_entropy(finite_logits, probabilities, weights, {.label_smoothing = 0.1}), {0.9528672}));
}

BOOST_AUTO_TEST_SUITE_END()
