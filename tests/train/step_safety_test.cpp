// What a training step may change, and in which mode a function runs.
#include "support/support.hpp"

using namespace tenon;
using namespace support;

namespace {

std::vector<double> read_all_variables() {
  std::vector<double> all;
  for (const AnyVariable& variable : get_all_variables()) {
    const detail::Buffer value = variable.node()->storage->read();
    for (Index i = 0; i < value.shape.size(); ++i)
      all.push_back(value.dtype == dtype<float> ? value.as<float>()[i] : value.index_at(i));
  }
  return all;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(step_safety, FreshGraph)

BOOST_AUTO_TEST_CASE(the_default_mode_follows_optimizer_steps_and_weight_gradients) {
  const auto x = placeholder<float>();
  const auto w = variable<float>("w");
  const auto calls = variable<float>("calls", {.trainable = false});
  const auto is_training = by_mode(x * 0 + 1, x * 0);
  const auto run = [&](const auto& output, const Update& update = {}) {
    return std::get<0>(compile(inputs(x), outputs(is_training, output), update)(1)).item();
  };
  BOOST_TEST(run(x * w, assign(calls, calls + 1)) == 0);
  BOOST_TEST(run(gradient(x * w, x)) == 0);
  BOOST_TEST(run(gradient(x * calls, calls)) == 0);
  BOOST_TEST(run(gradient(x * w, w) * 2) == 1);
  BOOST_TEST(run(x * w, minimize(x * w, SGD{})) == 1);
}

BOOST_AUTO_TEST_CASE(a_step_with_a_non_finite_gradient_changes_nothing_and_is_counted) {
  const auto x = placeholder<float, batch, 2>();
  const auto target = placeholder<float, batch, 1>();
  const auto loss = mean_squared_error(x | batch_norm("norm") | dense<1>("fc"), target);
  auto step = compile(inputs(x, target), outputs(), minimize(loss, Adam{}));
  const auto features = random_array<float, batch, 2>(1, 4);
  auto targets = random_array<float, batch, 1>(2, 4);
  step(features, targets);
  const std::vector<double> before = read_all_variables();
  for (const float bad : {support::nan, infinity, 1e30F}) {  // the square of the last one's gradient overflows
    targets(1, 0) = bad;
    step(features, targets);
    BOOST_TEST(close(read_all_variables(), before, 0));
  }
  targets(1, 0) = 0;
  step(features, targets);
  BOOST_TEST(!close(read_all_variables(), before, 0));
  BOOST_TEST(step.get_skipped_step_count() == 3);
}

BOOST_AUTO_TEST_CASE(finite_gradients_cannot_make_a_weight_or_a_statistic_non_finite) {
  const auto w = variable<float, 2>("w", {.initializer = ones()});
  const Array<float, 2> slopes{3e38, 1};
  compile(inputs(), outputs(), minimize(sum(w * slopes), SGD{.learning_rate = 10}))();
  BOOST_TEST(close(get_value(w), {1, -9}));
  compile(inputs(), outputs(), minimize(sum(w * Array<float, 2>{0, 1}), Adam{.learning_rate = 1, .epsilon = 0}))();
  BOOST_TEST(close(get_value(w), {1, -10}));

  const auto x = placeholder<float, 2, 1>();
  compile(inputs(x), outputs(x | batch_norm("norm")), {.mode = Mode::training})(full<2, 1>(support::nan));
  BOOST_TEST(close(get_value(get_variable<float, 1>("norm/moving_mean")), {0}));
}

BOOST_AUTO_TEST_CASE(adam_corrects_its_bias_by_the_count_of_each_variable) {
  const auto body = variable<float>("body", {.initializer = zeros()});
  const auto head = variable<float>("head", {.initializer = zeros()});
  auto step = compile(inputs(), outputs(), minimize(body + head, Adam{.learning_rate = 0.1}));
  // As a load leaves them, if it restores only the body.
  set_value(get_variable<std::int64_t>("body/Adam/step"), 10'000);
  set_value(get_variable<std::int64_t>("body/Adam/count"), 10'000);
  for (int i = 0; i < 3; ++i) step();
  BOOST_TEST(close(get_value(head), {-0.3}));
}

BOOST_AUTO_TEST_CASE(clipping_keeps_the_direction_of_a_huge_gradient) {
  const auto check_clipping = []<class T>(const char* name, T huge) {
    const auto w = variable<T, 2>(name, {.initializer = zeros()});
    const Array<T, 2> slopes{huge / 4 * 3, huge};
    compile(inputs(), outputs(),
            minimize(sum(w * slopes), SGD{.learning_rate = 1}, {.variables = {w}, .clip_norm = 1}))();
    BOOST_TEST(close(get_value(w), {-0.6, -0.8}));
  };
  check_clipping("single", 3e38F);
  check_clipping("double", 1e308);
}

BOOST_AUTO_TEST_CASE(a_shared_batch_norm_moves_its_statistics_in_the_order_of_use) {
  const Scope sharing(auto_reuse);
  const auto first = add_op(full<2, 1>(10.0F)) | batch_norm("norm", {.momentum = 0.5});
  const auto second = add_op(full<2, 1>(100.0F)) | batch_norm("norm", {.momentum = 0.5});
  compile(inputs(), outputs(second - first), {.mode = Mode::training})();
  BOOST_TEST(close(get_value(get_variable<float, 1>("norm/moving_mean")), {(10 / 2.0 + 100) / 2}));
}

BOOST_AUTO_TEST_CASE(a_frozen_use_of_a_shared_layer_gives_it_no_gradient) {
  const auto x = add_op(full<1, 1>(2.0F));
  const auto trained = x | dense<1>("critic");
  x | dense<1>("fixed", {.trainable = false});
  const Scope sharing(reuse);
  BOOST_TEST(throws([&] { x | dense<1>("fixed", {.trainable = true}); }, {"fixed/W", "trainable = false"}));
  const auto frozen = x * 10 | dense<1>("critic", {.trainable = false});
  BOOST_TEST(close(gradient(trained + frozen, get_variable<float, 1, 1>("critic/W")), {2}));
  BOOST_TEST(close(gradient(trained + frozen, get_variable<float, 1>("critic/b")), {1}));
  const Tensor<float, 1> frozen_bias = variable<float, 1>("critic/b", {.trainable = false});
  BOOST_TEST(close(gradient(trained + frozen_bias + dropout(frozen_bias, 0), get_variable<float, 1>("critic/b")), {1}));
}

BOOST_AUTO_TEST_CASE(range_errors_give_the_parameter_and_the_value) {
  const auto w = variable<float>("w");
  BOOST_TEST(throws([&] { dropout(w, 1.5); }, {"dropout: rate must be in [0, 1], got 1.5"}));
  BOOST_TEST(
      throws([&] { (void)minimize(w * 2, Adam{.beta2 = 1.001}); }, {"Adam: beta2 must be in [0, 1), got 1.001"}));
  BOOST_TEST(
      throws([&] { (void)minimize(w * 2, SGD{constant_rate(1).with_warmup(-5)}); }, {"warmup must be >= 0, got -5"}));
}

BOOST_AUTO_TEST_SUITE_END()
