#include "support/reference.hpp"

using namespace tenon;
using namespace support;

namespace {

template <class T>
void check_ten_steps(const char* name, const auto& optimizer, const MinimizeOptions& options = {}) {
  Reference<T> reference("optimizers", name);
  const auto loss = mean(square(tanh(placeholder<T, batch, 3>("x") | dense<7>("fc")) - 0.25));
  reference.update = minimize(loss, optimizer, options);
  reference.calls = 10;
  BOOST_TEST_INFO(name);
  BOOST_TEST(reference.matches(loss));
}

Variable<float> scalar(const char* name, double value, Options options = {}) {
  options.initializer = constant(value);
  return variable<float>(name, options);
}

void run_once(const Update& update) {
  compile(inputs(), outputs(), update)();
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(training, FreshGraph)

BOOST_AUTO_TEST_CASE_TEMPLATE(ten_steps_of_each_optimizer_match_pytorch, T, FloatAndDouble) {
  check_ten_steps<T>("sgd", SGD{0.5});
  check_ten_steps<T>("momentum", SGD{.learning_rate = 0.2, .momentum = 0.9, .weight_decay = 0.1});
  check_ten_steps<T>("nesterov", SGD{.learning_rate = 0.2, .momentum = 0.8, .nesterov = true});
  check_ten_steps<T>("adam", Adam{});
  check_ten_steps<T>("tuned_adam", Adam{0.05, 0.8, 0.9, 1e-3, 0.1});
  check_ten_steps<T>("adamw", AdamW{0.05});
  check_ten_steps<T>("rmsprop", RMSprop{});
  check_ten_steps<T>("tuned_rmsprop", RMSprop{0.01, 0.9, 1e-4, 0.1, 0.5});
  check_ten_steps<T>("clipped", SGD{0.5}, {.clip_norm = 0.25});
  check_ten_steps<T>("sgd", SGD{constant_rate(0.5)});
  check_ten_steps<T>("step_decay", SGD{step_decay(0.5, 0.5, 3)});
  check_ten_steps<T>("exponential_decay", SGD{exponential_decay(0.5, 0.8)});
  check_ten_steps<T>("linear_decay", SGD{linear_decay(0.5, 6, 0.1)});
  check_ten_steps<T>("warm_cosine", SGD{cosine_decay(0.5, 7, 0.1).with_warmup(3)});
}

BOOST_AUTO_TEST_CASE(a_cnn_learns_which_pixel_decides) {
  const auto image = input<float, batch, 8, 8, 1>("image");
  const auto label = target<int, batch>("label");
  const Tensor logits = image | conv2d<8, 3>("conv") | relu() | max_pool<2>() | flatten() | dense<2>("fc");
  const auto loss = softmax_cross_entropy(logits, label);
  auto step = compile(inputs(image, label), outputs(loss), minimize(loss, Adam{.learning_rate = 1e-2}));
  auto predict = compile(inputs(image), outputs(argmax<1>(logits)));

  const auto images = random_array<float, batch, 8, 8, 1>(1, 64);
  Array<int, batch> labels(64);
  for (int i = 0; i < 64; ++i) labels(i) = images(i, 3, 3, 0) > 0 ? 1 : 0;
  predict(images);
  for (int i = 0; i < 200; ++i) step(images, labels);
  BOOST_TEST(close(predict(images), labels, 0));

  const auto before = get_value(get_variable<float, 2>("fc/b"));
  labels(63) = 2;
  BOOST_TEST(throws([&] { step(images, labels); }, {"label 2 of example 63"}));
  BOOST_TEST(close(get_variable<float, 2>("fc/b"), before, 0));
}

BOOST_AUTO_TEST_CASE(the_learning_rate_may_be_fed_or_set) {
  const auto w = scalar("w", 0);
  const auto fed = input<float>("rate");
  const auto kept = variable("kept", Array<double>(1), {.trainable = false});
  auto step = compile(inputs(fed), outputs(), {minimize(-w, SGD{fed}), minimize(-w, SGD{kept})});
  step(0.5);
  set_value(kept, 10);
  step(0.25);
  BOOST_TEST(get_value(w).item() == 11.75);
}

BOOST_AUTO_TEST_CASE(optimizers_train_their_own_variables_from_the_same_old_values) {
  const auto a = scalar("a", 2);
  const auto b = scalar("b", 3);
  run_once({minimize(a * b, SGD{1}, {.variables = {{a}}}), minimize(a * b, SGD{10}, {.variables = {{b}}})});
  BOOST_TEST((get_value(a).item() == -1 && get_value(b).item() == -17));
}

BOOST_AUTO_TEST_CASE(optimizer_state_is_named_after_its_variable_and_never_shared) {
  const auto w = scalar("w", 2);
  const Update both{minimize(w * w, Adam{}), minimize(w, Adam{})};
  run_once(both);
  BOOST_TEST(close(get_variable<float>("w/Adam/m"), {0.4}));
  BOOST_TEST(close(get_variable<float>("w/Adam_1/m"), {0.1}));
  BOOST_TEST((get_all_variables().size() == 9 && get_all_trainable_variables().size() == 1));
}

BOOST_AUTO_TEST_CASE(a_frozen_layer_keeps_its_weights_and_costs_no_backward_work) {
  const auto steps_with = [](bool trainable) {
    const FreshGraph fresh;
    const auto x = input<float, 2, 3>("x");
    const auto loss = mean(x | dense<4>("body", {.trainable = trainable}) | tanh() | dense<1>("head"));
    const auto before = get_value(get_variable<float, 3, 4>("body/W"));
    auto step = compile(inputs(x), outputs(), minimize(loss, SGD{1}));
    step(random_array<float, 2, 3>(1));
    BOOST_TEST(static_cast<bool>(close(get_variable<float, 3, 4>("body/W"), before, 0)) == !trainable);
    return step.step_count();
  };
  // The head's input gradient, the body's two gradients, and their two updates.
  BOOST_TEST(steps_with(true) - steps_with(false) >= 5);
}

BOOST_AUTO_TEST_CASE(minimize_adds_the_penalties_of_the_variables_it_trains) {
  const auto trained = scalar("trained", 2, {.regularizer = l2(0.5)});
  const auto stopped = scalar("stopped", 3, {.regularizer = l2(0.5)});
  const auto unused = scalar("unused", 4, {.regularizer = l2(0.5)});
  run_once(minimize(trained * stop_gradient(stopped), SGD{1}));
  BOOST_TEST((get_value(trained).item() == -2 && get_value(stopped).item() == 3 && get_value(unused).item() == 4));
}

BOOST_AUTO_TEST_CASE(a_gradient_whose_square_overflows_does_not_stop_later_steps) {
  const auto w = scalar("w", 1);
  const auto given = input<float>("given");
  auto step =
      compile(inputs(given), outputs(), {apply_gradients(Adam{}, w, given), apply_gradients(RMSprop{}, w, given)});
  for (const float slope : {1e30F, 1.0F, 1.0F}) step(slope);
  // Two steps of each on a gradient of 1: Adam's are its rate, and RMSprop divides by the root of its mean square.
  BOOST_TEST(close(w, {1 - 2e-3 - 1e-2 / std::sqrt(0.01) - 1e-2 / std::sqrt(0.0199)}));
}

BOOST_AUTO_TEST_CASE(given_gradients_drive_a_step) {
  const auto w = variable("w", Array<float, 2>{1, 1});
  const auto given = input<float, 2>("given");
  compile(inputs(given), outputs(), apply_gradients(SGD{1}, w, given, 2.5))(Array<float, 2>{3, 4});
  BOOST_TEST(close(w, {-0.5, -1}));
  BOOST_TEST(throws([&] { std::ignore = apply_gradients(SGD{}, w, input<float, 3>("other")); }, {"[3]", "[2]"}));
}

BOOST_AUTO_TEST_CASE(assignments_and_outputs_read_the_values_from_before_the_call) {
  const auto a = scalar("a", 1);
  const auto b = scalar("b", 2);
  auto swap = compile(inputs(), outputs(a), {assign(a, b), assign(b, a)});
  BOOST_TEST(swap().item() == 1);
  BOOST_TEST((get_value(a).item() == 2 && get_value(b).item() == 1 && eval(a * 2).item() == 4));
}

BOOST_AUTO_TEST_CASE(polyak_averaging_moves_a_target_network_towards_its_source) {
  const auto source = scalar("online/w", 10);
  const auto follower = scalar("target/w", 2);
  run_once(polyak_average(get_layer_variables_by_scope("target"), get_layer_variables_by_scope("online"), 0.25));
  BOOST_TEST(get_value(follower).item() == 4);
  run_once(polyak_average({follower}, {source}, 1));
  BOOST_TEST(get_value(follower).item() == 10);
}

BOOST_AUTO_TEST_CASE(senseless_settings_are_refused_and_leave_no_state) {
  const auto w = scalar("w", 1);
  const auto refused = [&](const auto& optimizer, std::string_view why) {
    return throws([&] { std::ignore = minimize(w, optimizer); }, {why});
  };
  BOOST_TEST(refused(SGD{-1}, "learning_rate must be finite and >= 0, got -1"));
  BOOST_TEST(refused(SGD{.nesterov = true}, "> 0 with nesterov"));
  BOOST_TEST(refused(Adam{.beta2 = 1}, "beta2"));
  BOOST_TEST(refused(Adam{cosine_decay(1, 0)}, "steps must be >= 1, got 0"));
  BOOST_TEST(
      throws([&] { std::ignore = minimize(stop_gradient(w), SGD{}); }, {"no gradient for any trainable variable"}));
  BOOST_TEST(get_all_variables().size() == 1);
}

BOOST_AUTO_TEST_SUITE_END()
