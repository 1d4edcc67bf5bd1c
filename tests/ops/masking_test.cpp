// Masked and padded elements affect nothing, whatever they hold.
#include "support/support.hpp"

using namespace tenon;
using namespace support;

BOOST_FIXTURE_TEST_SUITE(masking, FreshGraph)

BOOST_AUTO_TEST_CASE(masked_keys_values_and_queries_affect_no_result_or_gradient) {
  const auto q = placeholder<float, 1, 3, 2>();
  const auto k = placeholder<float, 1, 3, 2>();
  const auto v = placeholder<float, 1, 3, 2>();
  // No query sees key 1, and query 2 sees no key.
  const Array<bool, 1, 3, 3> mask{{{true, false, true}, {true, false, true}, {false, false, false}}};
  const auto y = attention(q, k, v, mask);
  const auto loss = sum(square(y));
  auto run = compile(inputs(q, k, v), outputs(stack<0>(y, gradient(loss, q), gradient(loss, k), gradient(loss, v))));
  auto queries = random_array<float, 1, 3, 2>(1);
  auto keys = random_array<float, 1, 3, 2>(2);
  auto values = random_array<float, 1, 3, 2>(3);
  const Array expected = run(queries, keys, values);
  for (const float garbage : {support::nan, infinity, 3e38F}) {
    queries(0, 2, 0) = keys(0, 1, 1) = values(0, 1, 0) = garbage;
    BOOST_TEST(close(run(queries, keys, values), expected));
  }
}

BOOST_AUTO_TEST_CASE(a_nan_value_reaches_only_the_causal_queries_that_see_it) {
  const auto zeros = full<1, 3, 2>(0.0F);
  const Array<float, 1, 3, 2> values{{{2, 1}, {4, 3}, {support::nan, 5}}};
  BOOST_TEST(close(attention<causal>(zeros, zeros, values), {2, 1, 3, 2, support::nan, 3}));
}

BOOST_AUTO_TEST_CASE(causal_attention_over_other_keys_needs_an_alignment) {
  constexpr auto key_count = dim<"keys">;
  const auto queries = full<1, 2, 1>(0.0F);
  const Array<float, 1, key_count, 1> values = Array<float, 1, 3, 1>{{{1}, {3}, {8}}};
  BOOST_TEST(
      throws([&] { attention<causal>(queries, values, values); }, {"causal_lower_right", "2 queries and 3 keys"}));
  BOOST_TEST(close(attention<causal_lower_right>(queries, values, values), {2, 4}));
  BOOST_TEST(close(attention<causal_upper_left>(queries, values, values), {1, 2}));
  const auto one_key = full<1, key_count, 1>(5.0F, 1);
  BOOST_TEST(close(attention<causal_lower_right>(queries, one_key, one_key), {0, 5}));
}

BOOST_AUTO_TEST_CASE(padding_affects_no_recurrent_gradient_and_last_step_skips_it) {
  const auto x = placeholder<float, batch, 4, 2>();
  const auto lengths = placeholder<int, batch>();
  const Tensor sequence = x | gru<3>("rnn", lengths);
  const Tensor stacked = sequence | dropout(0.5) | dense<2>("fc") | tanh() | gru<3>("second");
  const auto weight_gradient = gradient(sum(sequence), get_variable<float, 2, 9>("rnn/W_x"));
  auto run = compile(inputs(x, lengths), outputs(weight_gradient, stacked | last_step(), last_step(stacked, lengths)),
                     {.mode = Mode::inference});
  auto data = random_array<float, batch, 4, 2>(1, 2);
  const Array<int, 2> valid_counts{2, 4};
  const Array expected_gradient = std::get<0>(run(data, valid_counts));
  data(0, 2, 1) = support::nan;
  const auto [actual_gradient, inferred, stated] = run(data, valid_counts);
  BOOST_TEST(close(actual_gradient, expected_gradient, 0));
  BOOST_TEST(close(inferred, stated, 0));
  BOOST_TEST(throws([&] { sequence | slice<1, 1, 4>() | last_step(); }, {"last_step", "lengths"}));
}

BOOST_AUTO_TEST_CASE(masking_the_input_of_a_product_keeps_its_weight_gradient_finite) {
  const auto d = add_op(Array<float, 2, 1>{{0}, {4}});
  const auto w = variable<float, 1, 1>("w");
  const auto safe = where(d > 0, dense(1 / where(d > 0, d, 1), w), 0);
  BOOST_TEST(close(gradient(safe, w), {0.25}));
}

BOOST_AUTO_TEST_SUITE_END()
