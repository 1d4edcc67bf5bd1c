#include "support/reference.hpp"

using namespace tenon;
using namespace support;

namespace {

template <class T>
void check_step(const char* name, const auto& step) {
  Reference<T> reference("tensor_ops", name);
  BOOST_TEST_INFO(name);
  BOOST_TEST(reference.matches(placeholder<T, batch, 3, 5>("x") | step));
}

template <class T, auto... D>
void check_product(const char* name) {
  check_step<T>(name, [](const auto& x) { return matmul(x, placeholder<T, D...>("w")); });
}

template <class T, class Truth = T, auto... D>
void check_loss(const char* name, const auto& loss) {
  Reference<T> reference("tensor_ops", name);
  BOOST_TEST_INFO(name);
  BOOST_TEST(reference.matches(loss(placeholder<T, batch, 5>("y"), placeholder<Truth, batch, D...>("truth"))));
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(tensor_ops, FreshGraph)

BOOST_AUTO_TEST_CASE_TEMPLATE(reductions_and_shape_ops_match_pytorch, T, FloatAndDouble) {
  check_step<T>("sum", sum<0, 2>());
  check_step<T>("mean", mean<-2, keep_dims>());
  check_step<T>("mean_of_all", mean());
  check_step<T>("max", max<1>());
  check_step<T>("min", min<1, 2>());
  check_step<T>("argmax", argmax<1>());
  check_step<T>("argmin", argmin<-1>());
  check_step<T>("transpose", transpose<2, 0, 1>());
  check_step<T>("reshape", reshape<rest, 5>());
}

BOOST_AUTO_TEST_CASE_TEMPLATE(products_match_pytorch, T, FloatAndDouble) {
  check_product<T, 5, 4>("matrices");
  check_product<T, batch, 5, 4>("batched");
  check_product<T, 3, 1, 5, 2>("stretched");
  check_product<T, 5>("vector");
  check_step<T>("dense", dense<4>("fc"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(losses_match_pytorch, T, FloatAndDouble) {
  check_loss<T, T, 5>("mean_squared_error", [](auto y, auto truth) { return mean_squared_error(y, truth); });
  check_loss<T, T, 5>("squared_error_per_example",
                      [](auto y, auto truth) { return mean_squared_error<per_example>(y, truth); });
  check_loss<T, T, 5>("mean_absolute_error", [](auto y, auto truth) { return mean_absolute_error(y, truth); });
  check_loss<T, T, 5>("huber_loss", [](auto y, auto truth) { return huber_loss(y, truth, 0.7); });
  check_loss<T, T, 5>("sigmoid_cross_entropy", [](auto y, auto truth) { return sigmoid_cross_entropy(y, truth); });
  check_loss<T, T, 5>("binary_cross_entropy",
                      [](auto y, auto truth) { return binary_cross_entropy(sigmoid(y), truth); });
  check_loss<T, T, 5>("soft_cross_entropy", [](auto y, auto truth) { return softmax_cross_entropy(y, truth, 0.1); });
  check_loss<T, int>("cross_entropy", [](auto y, auto truth) { return softmax_cross_entropy(y, truth); });
  check_loss<T, std::uint8_t>("smoothed_cross_entropy",
                              [](auto y, auto truth) { return softmax_cross_entropy<per_example>(y, truth, 0.2); });
}

BOOST_AUTO_TEST_CASE(softmax_shifts_each_row_by_its_own_maximum) {
  const Array<float, 2, 2> logits{{1000, 1001}, {-1001, -1000}};
  BOOST_TEST(close(softmax(logits), {0.268941, 0.731059, 0.268941, 0.731059}));
  BOOST_TEST(close(log_softmax(logits), {-1.313262, -0.313262, -1.313262, -0.313262}));
}

BOOST_AUTO_TEST_CASE(cross_entropy_never_takes_the_log_of_zero) {
  const auto logits = variable("logits", Array<float, 1, 2>{{0, 200}});
  const auto loss = softmax_cross_entropy(logits, Array<int, 1>{0});
  BOOST_TEST(close(loss, {200}));
  BOOST_TEST(close(gradient(loss, logits), {-1, 1}));
  BOOST_TEST(close(sigmoid_cross_entropy(Array<float, 2>{200, -200}, Array<float, 2>{0, 0}), {100}));
  BOOST_TEST(close(softmax_cross_entropy(Array<float, 2>{0, -infinity}, Array<float, 2>{1, 0}), {0}));
}

BOOST_AUTO_TEST_CASE(a_certain_wrong_probability_has_a_finite_loss_and_still_learns) {
  const auto p = variable("p", Array<float, 2>{0, 1});
  const auto loss = binary_cross_entropy(p, Array<float, 2>{1, 1});
  const auto slope = eval(gradient(loss, p));
  BOOST_TEST(close(loss, {50}));
  BOOST_TEST((std::isfinite(slope(0)) && slope(0) < 0 && std::isfinite(slope(1))));
}

BOOST_AUTO_TEST_CASE(a_label_that_is_no_class_throws) {
  const Array<float, 2, 3> logits;
  BOOST_TEST(
      throws([&] { softmax_cross_entropy(logits, Array<int, 2>{0, 3}); }, {"label 3 of example 1", "3 classes"}));
  BOOST_TEST(throws([&] { softmax_cross_entropy(logits, Array<int, 2>{-1, 0}); }, {"label -1 of example 0"}));
}

BOOST_AUTO_TEST_CASE(no_op_hides_a_nan) {
  const Array<float, 3> x{1, support::nan, -1};
  const auto keeps_it = [](const auto& y) { return std::isnan(y(1)) && !std::isnan(y(0)); };
  BOOST_TEST(
      (keeps_it(relu(x)) && keeps_it(leaky_relu(x)) && keeps_it(elu(x)) && keeps_it(gelu(x)) && keeps_it(softplus(x))));
  BOOST_TEST(
      (keeps_it(maximum(x, 0)) && keeps_it(maximum(0, x)) && keeps_it(minimum(0, x)) && keeps_it(clip(x, 0, 1))));
  BOOST_TEST(
      (std::isnan(max(x).item()) && std::isnan(min(x).item()) && std::isnan(softmax(x)(0)) && argmax(x).item() == 1));

  const auto in = input<float, batch, 3>("x");
  auto fused = compile(inputs(in), outputs(in | dense<20>("fc") | relu()));
  BOOST_TEST(std::isnan(fused(expand_dims<0>(x))(0, 19)));
  BOOST_TEST(std::isnan(fused(Array<float, 7, 3>{} + x)(6, 0)));
}

BOOST_AUTO_TEST_CASE(long_sums_keep_their_precision) {
  // Added one by one in float, the total would stop growing at 2^24.
  const auto ones = full<batch, 2>(1.0F, 20'000'000);
  BOOST_TEST(close(mean(ones), {1}, 1e-6));
  BOOST_TEST(close(mean<0>(ones), {1, 1}, 1e-6));
}

BOOST_AUTO_TEST_CASE(an_empty_axis_sums_to_zero_and_has_no_maximum) {
  const Array<float, batch, 2> none(0);
  BOOST_TEST(close(sum<0>(none), {0, 0}, 0));
  BOOST_TEST(max<1>(none).size() == 0);
  BOOST_TEST(throws([&] { max<0>(none); }, {"max: the axis is empty", "[0, 2]"}));
  BOOST_TEST(throws([&] { argmax(none); }, {"argmax: the axis is empty"}));
}

BOOST_AUTO_TEST_CASE(large_transposes_move_every_element) {
  const auto x = random_array<float, 3, 19, 75>(1);
  const auto placed = placeholder<float, 3, 19, 75>("x");
  const auto y = compile(inputs(placed), outputs(transpose(placed) + 1))(x);
  Array<float, 3, 75, 19> expected;
  for (Index i = 0; i < x.size(); ++i) expected(i / (19 * 75), i % 75, i / 75 % 19) = x.data()[i] + 1;
  BOOST_TEST(close(y, expected, 0));
  BOOST_TEST(close(transpose(transpose(x)), x, 0));
}

BOOST_AUTO_TEST_SUITE_END()
