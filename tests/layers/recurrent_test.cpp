#include <numeric>

#include "support/plain_recurrence.hpp"
#include "support/reference.hpp"

using namespace tenon;
using namespace support;

namespace {

constexpr auto steps = dim<"steps">;

template <class T>
void check_one_way(const std::string& name, const auto& make_layer) {
  {
    Reference<T> reference("recurrent", name);
    BOOST_TEST(reference.matches(placeholder<T, 3, 4, 2>("x") | make_layer()));
  }
  Reference<T> reference("recurrent", name + "_last_step");
  reference.mode = Mode::training;
  const auto lengths = placeholder<int, batch>("lengths");
  BOOST_TEST(reference.matches(placeholder<T, batch, steps, 2>("x") | make_layer(lengths) | last_step(lengths)));
}

template <class T, int StateWidth>
void check_both_ways(const std::string& name, const auto& make_layer) {
  for (const Mode mode : {Mode::inference, Mode::training}) {
    Reference<T> reference("recurrent", name + "_bidirectional");
    reference.mode = mode;
    const auto layer = make_layer(placeholder<T, batch, StateWidth>("state"), placeholder<long, batch>("lengths"));
    const auto [y, state] = placeholder<T, batch, steps, 2>("x") | layer;
    BOOST_TEST(reference.matches(concat<1>(flatten(y), state)));
  }
}

/// Compares the outputs with a plain loop's, and each gradient with its central difference in one random direction.
/// A hundred examples give each of two threads more than one band.
template <int Gates>
void check_large(const auto& op) {
  constexpr int examples = 101, time = 3, units = 37, columns = Gates * units;
  const auto scaled = [](auto array) { return eval(array * 0.2); };
  const std::tuple operands{variable("x", random_array<double, batch, time, 5>(1, examples)),
                            variable("W_x", scaled(random_array<double, 5, columns>(2))),
                            variable("W_h", scaled(random_array<double, units, columns>(3))),
                            variable("b_x", random_array<double, columns>(4)),
                            variable("b_h", random_array<double, columns>(5))};
  Array<int, batch> lengths(examples);
  for (int i = 0; i < examples; ++i) lengths(i) = i % (time + 1);
  const auto upstream = random_array<double, batch, time, units>(6, examples);
  const auto y = std::apply([&](const auto&... all) { return op(all..., lengths); }, operands);
  const auto results = compile(inputs(), outputs(y, gradient(y * upstream, operands)), {.threads = 2})();

  const auto listed = [](const auto&... all) { return std::vector{values_of(all)...}; };
  const auto values = std::apply(listed, operands);
  const auto gradients = std::apply(listed, std::get<1>(results));
  const PlainRecurrence plain{Gates, units, time, true, {lengths.begin(), lengths.end()}};
  BOOST_TEST(close(std::get<0>(results), plain.outputs(values), 1e-12));
  Random random(7);
  for (std::size_t operand = 0; operand < values.size(); ++operand) {
    std::vector<double> direction(values[operand].size());
    for (double& value : direction) value = random.normal();
    const double slope = std::inner_product(direction.begin(), direction.end(), gradients[operand].begin(), 0.0);
    BOOST_TEST(close(std::vector{slope}, {plain.slope(values, operand, direction, values_of(upstream))}, 1e-6));
  }
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(recurrent, FreshGraph)

BOOST_AUTO_TEST_CASE_TEMPLATE(lstm_matches_pytorch, T, FloatAndDouble) {
  check_one_way<T>("lstm", [](const auto&... given) { return lstm<3>("rnn", given...); });
  check_both_ways<T, 12>("lstm",
                         [](const auto&... given) { return lstm<3, bidirectional, with_state>("rnn", given...); });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(gru_matches_pytorch, T, FloatAndDouble) {
  check_one_way<T>("gru", [](const auto&... given) { return gru<3>("rnn", given...); });
  check_both_ways<T, 6>("gru", [](const auto&... given) { return gru<3, bidirectional, with_state>("rnn", given...); });
}

BOOST_AUTO_TEST_CASE(a_large_odd_lstm_on_two_threads_matches_a_plain_loop) {
  check_large<4>([](const auto&... operands) { return lstm<backwards>(operands...); });
}

BOOST_AUTO_TEST_CASE(a_large_odd_gru_on_two_threads_matches_a_plain_loop) {
  check_large<3>([](const auto&... operands) { return gru<backwards>(operands...); });
}

BOOST_AUTO_TEST_CASE(large_gradients_shared_among_threads_match_finite_differences) {
  const auto x = variable<double, 55, 7, 70>("x", {.initializer = normal(0, 1)});
  Array<int, 55> lengths;
  for (int i = 0; i < 55; ++i) lengths(i) = i * 3 % 8;
  const auto y = x | lstm<41, backwards>("lstm", lengths) | gru<70>("gru") | dense<50>("fc") | tanh();
  const Tensor loss = sum(square(y));
  auto value = compile(inputs(), outputs(loss));
  const auto check = [&]<auto... D>(const char* name) {
    auto weights = get_variable<double, D...>(name);
    const auto start = get_value(weights);
    const auto direction = random_array<double, D...>(2);
    const double slope = sum(compile(inputs(), outputs(gradient(loss, weights)), {.threads = 3})() * direction).item();
    const auto moved = [&](double distance) {
      set_value(weights, start + distance * direction);
      return value().item();
    };
    const double expected = (moved(1e-6) - moved(-1e-6)) / 2e-6;
    set_value(weights, start);
    BOOST_TEST(std::abs(slope - expected) < 1e-6 * std::abs(expected), name << ": " << slope << ", not " << expected);
  };
  check.operator()<55, 7, 70>("x");
  check.operator()<70, 164>("lstm/W_x");
  check.operator()<41, 164>("lstm/W_h");
  check.operator()<164>("lstm/b_h");
  check.operator()<41, 210>("gru/W_x");
  check.operator()<70, 210>("gru/W_h");
  check.operator()<70, 50>("fc/W");
}

BOOST_AUTO_TEST_CASE(a_gru_resets_after_the_product_and_orders_its_gates_as_pytorch) {
  const Array<float, 1, 3> w_h{{0, 0, 1}};
  const Array<float, 3> b_h(0.0F, std::log(3.0F), 1.0F);
  const Array<float, 1, 1> initial = eval(Array<float, 1, 1>() + 1);
  const auto [y, state] =
      gru<with_state>(Array<float, 1, 1, 1>(), Array<float, 1, 3>(), w_h, Array<float, 3>(), b_h, initial);
  BOOST_TEST(close(y, {0.940399}));
  BOOST_TEST(close(state, {0.940399}));
}

BOOST_AUTO_TEST_CASE(no_steps_leave_the_state_as_it_was) {
  const auto initial = random_array<float, 2, 2>(1);
  const auto w = random_array<float, 1, 4>(2);
  const Array<float, 4> b;
  const auto [y, state] = lstm<with_state>(Array<float, 2, steps, 1>(0), w, w, b, b, initial);
  BOOST_TEST(y.empty());
  BOOST_TEST(close(state, initial, 0));
  BOOST_TEST(throws([&, none = y] { last_step(none); }, {"last_step", "at least one step", "[2, 0, 1]"}));
}

BOOST_AUTO_TEST_CASE(time_may_be_a_derived_dim) {
  const auto x = random_array<float, batch, steps, 1>(1, 2, 7);
  const auto w = random_array<float, 1, 3>(2);
  const Array<float, 3> b;
  const auto every_other = slice<1, 0, to_end, 2>();
  const auto expected = gru(ensure_shape<2, 4, 1>(x | every_other), w, w, b, b);
  BOOST_TEST(close(gru(x | every_other, w, w, b, b), expected, 0));
  BOOST_TEST(close(gru(variable("x", x) | every_other, w, w, b, b), expected, 0));
}

BOOST_AUTO_TEST_CASE(a_bad_length_is_named) {
  const Array<float, 2, 3, 1> x;
  const Array<float, 1, 3> w;
  const Array<float, 3> b;
  BOOST_TEST(throws([&] { gru(x, w, w, b, b, Array<int, 2>(3, 4)); }, {"gru", "length 4", "example 1"}));
  BOOST_TEST(throws([&] { gru(x, w, w, b, b, Array<int, 2>(-1, 2)); }, {"gru", "length -1", "example 0"}));
  BOOST_TEST(throws([&] { last_step(x, Array<int, 2>(3, 0)); }, {"last_step", "length 0", "example 1"}));
}

BOOST_AUTO_TEST_CASE(inference_keeps_no_gates_and_follows_training) {
  const auto x = placeholder<float, batch, steps, 2>();
  const auto y = x | lstm<16>("rnn") | last_step();
  const auto loss = mean(square(y - 0.5F));
  auto train = compile(inputs(x), outputs(loss), minimize(loss, Adam{.learning_rate = 0.05}));
  auto infer = compile(inputs(x), outputs(loss));
  const auto data = random_array<float, batch, steps, 2>(1, 4, 200);
  const float before = infer(data).item();
  for (int step = 0; step < 10; ++step) train(data);
  const float after = infer(data).item();
  BOOST_TEST(after < before / 2);
  BOOST_TEST(after == train(data).item());
  // The outputs are one value a unit, beside a little scratch; the tape would add six.
  BOOST_TEST(infer.arena_bytes() < 2 * 4 * 200 * 16 * Index{sizeof(float)});
}

BOOST_AUTO_TEST_CASE(parameters_are_counted_as_in_pytorch) {
  static_assert(parameter_count<decltype(lstm<128>("rnn") | last_step()), Shape<batch, steps, 32>> == 82944);
  static_assert(parameter_count<decltype(gru<3, bidirectional>("rnn")), Shape<batch, steps, 2>> == 126);
  BOOST_TEST(decltype(gru<3>("rnn").body)::kind == "gru");
}

BOOST_AUTO_TEST_CASE(a_second_gradient_is_refused_by_name) {
  const auto x = placeholder<float, batch, steps, 2>();
  const auto first = gradient(x | lstm<16>("rnn"), x);
  BOOST_TEST(throws([&] { gradient(first, x); }, {"recurrent_operand_gradient", "cannot be differentiated"}));
}

BOOST_AUTO_TEST_SUITE_END()
