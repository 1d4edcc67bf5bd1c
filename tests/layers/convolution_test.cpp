#include "support/finite_differences.hpp"
#include "support/reference.hpp"

using namespace tenon;
using namespace support;

namespace {

constexpr auto height = dim<"height">;
constexpr auto width = dim<"width">;
constexpr auto length = dim<"length">;

template <class T, auto... D>
void check(const char* name, const auto& step) {
  Reference<T> reference("convolution", name);
  BOOST_TEST_INFO(name);
  BOOST_TEST(reference.matches(placeholder<T, batch, D...>("x") | step));
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(convolution, FreshGraph)

BOOST_AUTO_TEST_CASE_TEMPLATE(convolutions_match_pytorch, T, FloatAndDouble) {
  check<T, 5, 4, 2>("default", conv2d<3, 3>("conv"));
  check<T, height, width, 2>("default", conv2d<3, 3>("conv"));
  check<T, 5, 4, 2>("rectangular",
                    conv2d<3, kernel<3, 2>, stride<2, 1>, padding<2, 0>, dilation<1, 2>, no_bias>("conv"));
  check<T, height, width, 2>("same", conv2d<3, 3, stride<2>, same>("conv"));
  check<T, 5, 4, 2>("lopsided", conv2d<3, 2, stride<3>, padding<2, 0, 0, 1>>("conv"));
  check<T, 4, 3, 4>("grouped", conv2d<6, 2, groups<2>, valid>("conv"));
  check<T, 4, 3, 11>("depthwise", conv2d<11, 3, stride<2>, groups<11>>("conv"));
  check<T, length, 2>("causal", conv1d<3, 3, dilation<2>, causal>("conv"));
  check<T, 9, 2>("strided_1d", conv1d<3, 4, stride<2>>("conv"));
  check<T, height, 2, 2>("transposed", conv2d_transpose<3, 3, stride<2>, padding<1>, output_padding<1>>("conv"));
  check<T, 4, 4>("transposed_1d", conv1d_transpose<6, 2, stride<3>, dilation<2>, groups<2>>("conv"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(pools_and_upsampling_match_pytorch, T, FloatAndDouble) {
  check<T, 5, 4, 2>("max_pool", max_pool<2>());
  check<T, height, width, 2>("max_pool_overlapping", max_pool<3, stride<2>, padding<1>, ceil_mode>());
  check<T, 9, 2>("max_pool_1d", max_pool<2, ceil_mode>());
  check<T, height, 4, 2>("avg_pool", avg_pool<3, stride<2>, padding<1>, ceil_mode>());
  check<T, 5, 4, 2>("avg_pool_excluding", avg_pool<kernel<3, 2>, stride<1>, padding<1>, exclude_padding>());
  check<T, height, width, 2>("global_avg_pool", global_avg_pool());
  check<T, length, 2>("global_max_pool", global_max_pool());
  check<T, height, 2, 2>("nearest", upsample<kernel<2, 3>>());
  check<T, 3, 2, 2>("bilinear", upsample<2, interpolate>());
  check<T, length, 2>("linear", upsample<3, interpolate>());
}

BOOST_AUTO_TEST_CASE(gradients_match_finite_differences) {
  const auto x = random_variable<2, 7, 5, 3>("x");
  const auto y = x | conv2d<4, 3, stride<2, 1>>("a") | max_pool<2, stride<1>>() | conv2d<4, 2, groups<4>>("b") |
                 upsample<2, interpolate>() | avg_pool<3, stride<2>, same>() |
                 conv2d_transpose<2, 3, stride<2>, same>("c");
  BOOST_TEST(gradients_match(y));
}

BOOST_AUTO_TEST_CASE(a_convolutions_gradients_can_be_differentiated_again) {
  const auto x = random_variable<1, 4, 5, 2>("x");
  const auto w = random_variable<3, 2, 2, 3>("w");
  const auto [dx, dw] = gradient(weighted_total(tanh(conv2d<stride<2>>(x, w))), std::tuple{x, w});
  BOOST_TEST(gradients_match(weighted_total(dx) + weighted_total(dw)));
}

BOOST_AUTO_TEST_CASE(winograds_method_agrees_with_the_direct_one_in_a_fused_plan) {
  const auto x = input<float, batch, 13, 10, 16>("x");
  const auto w = variable<float, 3, 3, 16, 32>("w");
  const auto scale = variable<float, 32>("scale");
  const auto skip = variable<float, 13, 10, 32>("skip");
  static_assert(detail::method_for<Tensor<float, batch, 13, 10, 16>, Tensor<float, 3, 3, 16, 32>>(
                    detail::Window::of(2, 3)) == detail::Method::winograd4);
  // Eight channels are too few for it.
  const auto halves = conv2d(slice<3, 0, 8>(x), slice<2, 0, 8>(w)) + conv2d(slice<3, 8>(x), slice<2, 8>(w));
  const auto results = [&](const Tensor<float, batch, 13, 10, 32>& sums) {
    const auto y = tanh(sums * scale + skip);
    return compile(inputs(x), outputs(y, gradient(y, x), gradient(y, w)),
                   {.threads = 3})(random_array<float, 5, 13, 10, 16>(1));
  };
  check_nested_equal(results(conv2d(x, w)), results(halves), [](const auto& found, const auto& expected) {
    return max(abs(found - expected)).item() < 1e-5 * max(abs(expected)).item();
  });
}

BOOST_AUTO_TEST_CASE(the_branches_of_a_residual_block_agree_on_derived_sizes) {
  const auto x = input<float, batch, height, width, 3>("x");
  const auto y = (x | conv2d<4, 3, stride<2>>("body")) + (x | conv2d<4, 1, stride<2>>("skip"));
  const auto z = y | max_pool<3, stride<2>, padding<1>>();
  static_assert(shape_of<decltype(z)>::dims[1].name() == "(height+3)/4");
  auto run = compile(inputs(x), outputs(z));
  BOOST_TEST(run(Array<float, 2, 13, 8, 3>{}).extents() == (Extents{2, 4, 2, 4}));
}

BOOST_AUTO_TEST_CASE(an_image_smaller_than_the_window_is_refused_at_run_time) {
  const auto x = input<float, batch, height, 5, 1>("x");
  const auto y = x | conv2d<2, 5, valid>("conv");
  const Array<float, batch, height, 5, 1> small(1, 2);
  auto run = compile(inputs(x), outputs(y));
  BOOST_TEST(
      throws([&] { run(small); }, {"conv2d: the window is larger than the input", "[1, 2, 5, 1]", "[5, 5, 1, 2]"}));
  BOOST_TEST(throws([&] { eval(y, feed(x, small)); }, {"conv2d: the window is larger than the input"}));
  BOOST_TEST(throws([&] { conv2d<valid>(small, Array<float, 5, 5, 1, 2>{}); },
                    {"conv2d: the window is larger than the input"}));
}

BOOST_AUTO_TEST_CASE(same_padding_with_a_stride_follows_tensorflow_and_the_default_pytorch) {
  const Array<float, 1, 4, 1> x{{{1}, {2}, {3}, {4}}};
  const auto ones = full<3, 1, 1>(1.0F);
  BOOST_TEST(close(conv1d<stride<2>, same>(x, ones), {6, 7}));
  BOOST_TEST(close(conv1d<stride<2>>(x, ones), {3, 9}));
}

BOOST_AUTO_TEST_CASE(a_pools_edges_count_neither_overhang_nor_padding_as_values) {
  BOOST_TEST(close(avg_pool<2, ceil_mode>(Array<float, 1, 3, 1>{{{1}, {2}, {3}}}), {1.5, 3}));
  BOOST_TEST(close(max_pool<3, stride<1>, padding<1>>(Array<float, 1, 2, 1>{{{-3}, {-2}}}), {-2, -2}));
}

BOOST_AUTO_TEST_CASE(a_maximum_never_hides_a_nan) {
  const Array<float, 2, 2, 1> x{{{support::nan}, {1}}, {{1}, {support::nan}}};
  BOOST_TEST(close(max_pool<2>(x), {support::nan, support::nan}));
  BOOST_TEST(close(global_max_pool(x), {support::nan, support::nan}));
}

BOOST_AUTO_TEST_CASE(a_tied_window_sends_its_gradient_to_the_first_maximum) {
  const auto x = variable("x", Array<float, 1, 4, 1>{{{2}, {2}, {1}, {3}}});
  BOOST_TEST(close(gradient(max_pool<2>(x), x), {1, 0, 0, 1}));
}

BOOST_AUTO_TEST_CASE(an_empty_batch_gives_an_empty_result_and_zero_gradients) {
  const auto x = input<float, batch, 4, 4, 2>("x");
  const auto y = x | conv2d<3, 3>("conv") | relu() | max_pool<2>() | flatten() | dense<2>("fc");
  auto run = compile(inputs(x), outputs(y, gradient(y, get_variable<float, 3, 3, 2, 3>("conv/W"))));
  run(random_array<float, batch, 4, 4, 2>(1, 3));
  const auto [empty, slope] = run(Array<float, batch, 4, 4, 2>(0));
  BOOST_TEST(empty.extents() == (Extents{0, 2}));
  BOOST_TEST(close(slope, std::vector<double>(54, 0), 0));
}

BOOST_AUTO_TEST_SUITE_END()
