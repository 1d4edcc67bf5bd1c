#include <set>

#include "support/finite_differences.hpp"
#include "support/malloc_counter.hpp"
#include "support/reference.hpp"

using namespace tenon;
using namespace support;

namespace {

/// Odd, and enough for three threads. A mean of so many values of variance 1 has a standard error of 0.0022,
/// and the tests allow five of those.
constexpr Index many = 200'003;
constexpr double chance = 0.011;

double moment(const std::vector<double>& values, int power) {
  double total = 0;
  for (const double value : values) total += std::pow(value, power);
  return total / static_cast<double>(values.size());
}

double lagged_product(const std::vector<double>& values, std::size_t lag) {
  double total = 0;
  for (std::size_t i = lag; i < values.size(); ++i) total += values[i] * values[i - lag];
  return total / static_cast<double>(values.size() - lag);
}

/// What two copies of one function draw in two calls each.
std::vector<std::vector<double>> draws_of_workers(std::uint64_t seed) {
  const FreshGraph fresh;
  set_random_seed(seed);
  auto first = compile(inputs(), outputs(random_uniform<float, 4>()));
  auto second = first;
  return {values_of(first()), values_of(first()), values_of(second()), values_of(second())};
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(sampling, FreshGraph)

BOOST_AUTO_TEST_CASE_TEMPLATE(uniform_samples_fill_their_interval_and_are_uncorrelated, T, FloatAndDouble) {
  const T bound = std::sqrt(T{3});  // for a variance of 1
  const auto values = values_of(random_uniform<T, many>(-bound, bound));
  BOOST_TEST(*std::min_element(values.begin(), values.end()) >= -bound);
  BOOST_TEST(*std::max_element(values.begin(), values.end()) < bound);
  BOOST_TEST(std::abs(moment(values, 1)) < chance);
  BOOST_TEST(std::abs(moment(values, 2) - 1) < chance);
  for (const std::size_t lag : {1, 16, 1024}) BOOST_TEST(std::abs(lagged_product(values, lag)) < chance);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(normal_samples_have_the_normal_moments, T, FloatAndDouble) {
  const auto values = values_of((random_normal<T, many>(5, 2) - 5) / 2);
  BOOST_TEST(std::abs(moment(values, 1)) < chance);
  BOOST_TEST(std::abs(moment(values, 2) - 1) < chance * std::sqrt(2));   // the variance of a square is 2
  BOOST_TEST(std::abs(moment(values, 4) - 3) < chance * std::sqrt(96));  // and of a fourth power 96
  for (const std::size_t lag : {1, 16, 1024}) BOOST_TEST(std::abs(lagged_product(values, lag)) < chance);
}

BOOST_AUTO_TEST_CASE(workers_and_epochs_draw_different_streams_that_a_seed_repeats) {
  const auto draws = draws_of_workers(3);
  BOOST_TEST(std::set(draws.begin(), draws.end()).size() == 4U);
  BOOST_TEST((draws == draws_of_workers(3)));
  BOOST_TEST((draws != draws_of_workers(4)));
}

BOOST_AUTO_TEST_CASE(samples_and_masks_do_not_depend_on_the_thread_count) {
  const auto x = placeholder<float, batch>("x");
  const auto y = dropout(random_normal_like(x), 0.3) + random_uniform<float, batch>();
  const auto drawn_on = [&](int threads) {
    set_random_seed(1);
    return compile(inputs(x), outputs(y), {.mode = Mode::training, .threads = threads})(Array<float, batch>(many));
  };
  BOOST_TEST(close(drawn_on(1), drawn_on(3), 0));
}

BOOST_AUTO_TEST_CASE(a_sample_shaped_like_a_tensor_passes_it_no_gradient) {
  const auto x = random_variable<5>("x");
  const auto noise = random_uniform_like(x);
  BOOST_TEST(close(gradient(x * noise, x), noise, 0));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(dropout_scales_what_it_keeps_and_uses_one_mask_both_ways, T, FloatAndDouble) {
  const auto x = placeholder<T, batch>("x");
  const auto y = x | dropout(0.2);
  auto function = compile(inputs(x), outputs(y, gradient(y, x)), {.mode = Mode::training, .threads = 3});
  const auto values = random_array<T, batch>(1, many);
  const auto [result, mask] = function(values);
  BOOST_TEST(close(result, values * mask, 0));
  const auto dropped = std::count(mask.begin(), mask.end(), T{0});
  BOOST_TEST(dropped + std::count(mask.begin(), mask.end(), T{1.25}) == many);
  BOOST_TEST(std::abs(static_cast<double>(dropped) / many - 0.2) < 0.4 * chance);  // a flag's deviation is 0.4
  BOOST_TEST(!close(std::get<1>(function(values)), mask));
}

BOOST_AUTO_TEST_CASE(dropout_vanishes_in_inference) {
  const auto x = placeholder<float, 3>("x");
  auto function = compile(inputs(x), outputs(x | relu() | dropout(0.5) | negate()));
  BOOST_TEST(function.step_count() == 1);
  BOOST_TEST(close(function(Array<float, 3>{1, -2, 3}), {-1, 0, -3}));
}

BOOST_AUTO_TEST_CASE(dropout_allocates_nothing) {
  const auto x = placeholder<float, 67>("x");
  auto function = compile(inputs(x), outputs(dropout(x, 0.5)), {.mode = Mode::training});
  const Array<float, 67> input;
  Array<float, 67> output;
  function.reserve();
  BOOST_TEST(allocations_in([&] { function.run(input, output); }) == 0);
}

BOOST_AUTO_TEST_CASE(arrays_draw_from_a_generator) {
  Random random(5);
  Random twin(5);
  const auto first = random_normal<float, 7>(random);
  BOOST_TEST(close(first, random_normal_like(Array<float, batch>(7), twin), 0));
  BOOST_TEST(!close(random_uniform<float, 7>(random), random_uniform_like(first, random)));
  BOOST_TEST(close(first | dropout(0.5), first, 0));
  BOOST_TEST(close(dropout(first, 0, random), first, 0));
  BOOST_TEST(close(dropout(first, 1, random), Array<float, 7>(), 0));
}

BOOST_AUTO_TEST_CASE(impossible_parameters_throw) {
  const auto x = placeholder<float, 3>("x");
  BOOST_TEST(throws([&] { dropout(x, 1.5); }, {"dropout", "[0, 1], got 1.5"}));
  BOOST_TEST(throws([&] { random_uniform_like(x, 2, 1); }, {"random_uniform", "got low 2 and high 1"}));
  BOOST_TEST(throws([&] { random_normal_like(x, 0, -1); }, {"random_normal", "stddev", "got -1"}));
}

BOOST_AUTO_TEST_SUITE_END()
