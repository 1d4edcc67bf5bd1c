
#include "support/malloc_counter.hpp"
#include "support/reference.hpp"

using namespace tenon;
using namespace support;

namespace {

constexpr CompileOptions training{.mode = Mode::training, .threads = 3};

template <class T>
void check(const char* name, const auto& layer, Mode mode = Mode::inference) {
  Reference<T> reference("norms", name);
  reference.mode = mode;
  reference.calls = 2;
  BOOST_TEST_INFO(name);
  BOOST_TEST(reference.matches(placeholder<T, batch, 3, 6>("x") | layer));
}

template <int Channels = 1>
auto value_of(std::string_view name) {
  return get_value(get_variable<float, Channels>(name));
}

constexpr Index samples = 5;
constexpr Index positions = 401;
constexpr Index channels = 57;

/// Compares a norm and its gradients with plain loops in double. Elements with the same `set_of(offset)` share
/// their statistics. The inputs are near 100, where a float holds the mean to 4e-6 of the deviation.
void check_large(const auto& norm, Index (*set_of)(Index), bool centres = true) {
  const auto values = eval(random_array<float, batch, positions, channels>(1, samples) + 100);
  const auto upstream = random_array<float, batch, positions, channels>(2, samples);
  const auto scales = random_array<float, channels>(3);
  const auto x = placeholder<float, batch, positions, channels>("x");
  const auto gamma = variable("gamma", scales);
  const Tensor y = norm(x, gamma, Array<float, channels>());
  const auto [for_x, for_gamma] = gradient(y * upstream, std::tuple(x, gamma));
  const auto [result, x_slope, gamma_slope] =
      compile(inputs(x), outputs(y + 1, for_x + 1, for_gamma / (samples * positions)), training)(values);

  const auto averaged = [&](const auto& term) {
    std::vector<double> sums(values.size(), 0);
    std::vector<double> counts(values.size(), 0);
    for (Index i = 0; i < values.size(); ++i) {
      sums[set_of(i)] += term(i);
      ++counts[set_of(i)];
    }
    std::vector<double> means;
    for (Index i = 0; i < values.size(); ++i) means.push_back(sums[set_of(i)] / counts[set_of(i)]);
    return means;
  };
  const auto mean = averaged([&](Index i) { return centres ? values.data()[i] : 0; });
  const auto variance = averaged([&](Index i) { return std::pow(values.data()[i] - mean[i], 2); });
  const auto standard = [&](Index i) { return (values.data()[i] - mean[i]) / std::sqrt(variance[i] + 1e-5); };
  const auto scaled = [&](Index i) { return double{upstream.data()[i]} * scales(i % channels); };
  const auto level = averaged([&](Index i) { return centres ? scaled(i) : 0; });
  const auto tilt = averaged([&](Index i) { return scaled(i) * standard(i); });

  std::vector<double> expected;
  std::vector<double> expected_x;
  std::vector<double> expected_gamma(channels, 0);
  for (Index i = 0; i < values.size(); ++i) {
    expected.push_back(standard(i) * scales(i % channels) + 1);
    expected_x.push_back((scaled(i) - level[i] - standard(i) * tilt[i]) / std::sqrt(variance[i] + 1e-5) + 1);
    expected_gamma[i % channels] += upstream.data()[i] * standard(i) / (samples * positions);
  }
  // A few roundings of the mean, times a gamma of up to 3. A variance from raw squares would be off by 1e-3.
  BOOST_TEST(close(result, expected, 1e-4));
  BOOST_TEST(close(x_slope, expected_x, 1e-4));
  BOOST_TEST(close(gamma_slope, expected_gamma, 1e-6));
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(norms, FreshGraph)

BOOST_AUTO_TEST_CASE_TEMPLATE(norms_and_prelu_match_pytorch, T, FloatAndDouble) {
  const auto tracking = batch_norm("norm", {.epsilon = 0.01, .momentum = 0.25});
  check<T>("batch_norm_training", tracking, Mode::training);
  check<T>("batch_norm_inference", tracking);
  check<T>("layer_norm", layer_norm("norm"));
  check<T>("rms_norm", rms_norm("norm", {.epsilon = 0.01}));
  check<T>("group_norm", group_norm<2>("norm"));
  check<T>("prelu", prelu("act"));
  check<T>("prelu_shared", prelu<shared_alpha>("act"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(an_embedding_with_a_named_vocabulary_matches_pytorch, T, FloatAndDouble) {
  Reference<T> reference("norms", "embedding");
  constexpr auto vocabulary = dim<"vocabulary">;
  const auto words = embedding<vocabulary, 3, T>("words", {.sizes = {{vocabulary, 5}}});
  BOOST_TEST(reference.matches(placeholder<int, batch, 3>("i") | words));
}

BOOST_AUTO_TEST_CASE(a_large_batch_norm_matches_a_plain_loop) {
  check_large([](auto... operands) { return batch_norm(operands...); }, [](Index i) { return i % channels; });
}

BOOST_AUTO_TEST_CASE(a_large_group_norm_matches_a_plain_loop) {
  check_large([](auto... operands) { return group_norm<3>(operands...); },
              [](Index i) { return i / (positions * channels) * 3 + i % channels / 19; });
}

BOOST_AUTO_TEST_CASE(a_large_layer_norm_matches_a_plain_loop) {
  check_large([](auto... operands) { return layer_norm(operands...); }, [](Index i) { return i / channels; });
}

BOOST_AUTO_TEST_CASE(a_large_rms_norm_matches_a_plain_loop) {
  const auto row_of = [](Index i) { return i / channels; };
  check_large([](auto x, auto gamma, auto) { return rms_norm(x, gamma); }, row_of, false);
}

BOOST_AUTO_TEST_CASE(batch_norm_has_the_right_input_gradient) {
  const auto x = placeholder<float, 3, 1>("x");
  const auto y = (x | batch_norm("bn", {.epsilon = 0})) * Array<float, 3, 1>{{1}, {0}, {0}};
  auto function = compile(inputs(x), outputs(gradient(y, x)), training);
  BOOST_TEST(close(function(Array<float, 3, 1>{{0}, {1}, {2}}), {0.20412, -0.40825, 0.20412}));
}

BOOST_AUTO_TEST_CASE(the_running_variance_is_unbiased_and_outlasts_batches_of_one_and_of_none) {
  const auto x = placeholder<float, batch, 1>("x");
  auto function = compile(inputs(x), outputs(x | batch_norm("bn")), training);
  function(Array<float, 2, 1>{{1}, {3}});
  BOOST_TEST(close(value_of("bn/moving_mean"), {0.2}));
  BOOST_TEST(close(value_of("bn/moving_variance"), {1.1}));
  BOOST_TEST(close(function(Array<float, 1, 1>{{5}}), {0}));
  BOOST_TEST(close(value_of("bn/moving_mean"), {0.68}));
  BOOST_TEST(close(value_of("bn/moving_variance"), {1.1}));
  BOOST_TEST((function(Array<float, batch, 1>(0)).extents() == Extents{0, 1}));
  BOOST_TEST(close(value_of("bn/moving_mean"), {0.68}));
  BOOST_TEST(close(value_of("bn/moving_variance"), {1.1}));
}

BOOST_AUTO_TEST_CASE(a_frozen_batch_norm_uses_and_keeps_its_running_statistics) {
  const auto x = placeholder<float, batch, 1>("x");
  auto function = compile(inputs(x), outputs(x | batch_norm("bn", {.trainable = false})), training);
  BOOST_TEST(close(function(Array<float, 2, 1>{{10}, {12}}), {10, 12}));
  BOOST_TEST(close(value_of("bn/moving_mean"), {0}, 0));
  BOOST_TEST(close(value_of("bn/moving_variance"), {1}, 0));
  BOOST_TEST(get_all_trainable_variables().empty());
}

BOOST_AUTO_TEST_CASE(inference_batch_norm_fuses_onto_a_convolution_and_follows_training) {
  const auto x = placeholder<float, batch, 4, 3>("x");
  const auto features = x | conv1d<2, 3, no_bias>("conv");
  const auto y = features | batch_norm("bn") | relu();
  auto predict = compile(inputs(x), outputs(y));
  BOOST_TEST(predict.step_count() == 1);

  const auto values = random_array<float, batch, 4, 3>(1, 5);
  const auto before = predict(values);
  compile(inputs(x), outputs(), minimize(mean(y), SGD{.learning_rate = 0.1}))(values);
  const auto expected = batch_norm(eval(features, feed(x, values)), value_of<2>("bn/gamma"), value_of<2>("bn/beta"),
                                   value_of<2>("bn/moving_mean"), value_of<2>("bn/moving_variance"));
  BOOST_TEST(!close(value_of<2>("bn/moving_mean"), {0, 0}));
  BOOST_TEST(!close(predict(values), before));
  BOOST_TEST(close(predict(values), relu(expected)));
}

BOOST_AUTO_TEST_CASE(every_product_applies_a_fused_batch_norm_to_the_right_channels) {
  const auto x = placeholder<float, batch, 9, 9, 32>("x");
  const auto data = random_array<float, batch, 9, 9, 32>(1, 3);
  const auto check = [&](const auto& product) {
    constexpr Index channels = shape_of<std::remove_cvref_t<decltype(product)>>::dims[-1].size;
    const auto vector = [](int seed) { return random_array<float, channels>(seed); };
    const auto y = relu(batch_norm(product, vector(2), vector(3), vector(4), Array(square(vector(5)) + 1)));
    auto fused = compile(inputs(x), outputs(y));
    BOOST_TEST(fused.step_count() == 1);
    BOOST_TEST(close(fused(data), eval(y, feed(x, data))));
  };
  check(x | conv2d<48, 3>("winograd"));
  check(x | conv2d<64, 5, groups<2>>("grouped"));
  check(x | conv2d<32, 3, groups<32>>("depthwise"));
  check(x | conv2d<21, 5>("ragged"));
  check(x | conv2d_transpose<32, 2, stride<2>>("transposed"));
  check(x | dense<80>("dense"));
}

BOOST_AUTO_TEST_CASE(scopes_set_epsilon_but_not_how_scales_start) {
  const auto defaults = arg_scope({.initializer = normal(), .epsilon = 3});
  const auto x = placeholder<float, 1, 2>("x");
  const auto y = x | layer_norm("norm") | prelu("act");
  BOOST_TEST(close(eval(y, feed(x, Array<float, 1, 2>{{1, 3}})), {-0.125, 0.5}));
}

BOOST_AUTO_TEST_CASE(running_statistics_are_model_variables_but_not_parameters) {
  const auto model = embedding<7, 4>("words") | batch_norm("bn") | layer_norm("ln") | group_norm<2>("gn") |
                     rms_norm("rms") | prelu("act") | prelu<shared_alpha>("shared");
  static_assert(parameter_count<decltype(model), Shape<batch>, int> == 28 + 3 * 8 + 4 + 4 + 1);
  placeholder<int, batch>("x") | model;
  BOOST_TEST(count_parameters() == 61);
  BOOST_TEST(get_layer_variables_by_scope("bn").size() == 4U);
}

BOOST_AUTO_TEST_CASE(norms_allocate_nothing_at_or_below_the_reserved_size) {
  const auto x = placeholder<float, batch, 3, 6>("x");
  const auto y = x | batch_norm("bn") | group_norm<2>("gn") | layer_norm("ln");
  auto function = compile(inputs(x), outputs(), minimize(mean(y), SGD{}), training);
  function.reserve(batch, 4001);
  for (const Index size : {4001, 1, 0, 33}) {
    const auto values = random_array<float, batch, 3, 6>(1, size);
    BOOST_TEST(allocations_in([&] { function.run(values); }) == 0);
  }
}

BOOST_AUTO_TEST_CASE(the_ops_take_their_weights_as_arrays) {
  const Array<float, 2, 2> x{{1, 3}, {5, 3}};
  const Array<float, 2> gamma{2, 3};
  const Array<float, 2> beta{10, 20};
  BOOST_TEST(close(layer_norm(x, gamma, beta, 0), {8, 23, 12, 17}));
  BOOST_TEST(close(group_norm<1>(x + 1, gamma, beta, 0), {8, 23, 12, 17}));
  BOOST_TEST(close(batch_norm(x, gamma, beta), {8, 20, 12, 20}));
  BOOST_TEST(close(rms_norm(Array<float, 2>{-4, 4}, gamma), {-2, 3}));
  BOOST_TEST(close(prelu(x - 4, gamma), {-6, -3, 1, -3}));
  BOOST_TEST(close(embedding(Array<int, 1>{1}, x), {5, 3}));
}

BOOST_AUTO_TEST_CASE(mistakes_found_at_run_time_name_the_layer) {
  const auto x = placeholder<float, 2, 2>("x");
  BOOST_TEST(throws([&] { x | layer_norm("a", {.epsilon = -1}); }, {"layer_norm", "epsilon"}));
  BOOST_TEST(throws([&] { x | batch_norm("b", {.momentum = 2}); }, {"batch_norm", "momentum"}));
  BOOST_TEST(throws([&] { gradient(gradient(x | layer_norm("c"), x), x); }, {"layer_norm_gradient", "cannot be"}));
  BOOST_TEST(throws([] { embedding(Array<int, 1>{2}, Array<float, 2, 2>()); }, {"embedding", "index 2"}));
}

BOOST_AUTO_TEST_SUITE_END()
