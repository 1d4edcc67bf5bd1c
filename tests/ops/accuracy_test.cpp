// Inputs on which float arithmetic loses its digits: long sums, equal values and outliers.
#include "support/support.hpp"

using namespace tenon;
using namespace support;

namespace {

constexpr auto n = dim<"n">;

/// Whether every element is within 1e-4 of `expected`, relatively.
auto are_all_near(const auto& array, double expected) {
  std::vector<double> ratios = values_of(array);
  for (double& ratio : ratios) ratio /= expected;
  return close(ratios, std::vector<double>(ratios.size(), 1), 5e-5);
}

/// A 3 x 3 convolution with a padding of 1, and its two gradients, by plain loops in double.
template <Index Size, Index Channels>
struct ReferenceConvolution {
  using Image = Array<float, 2, Size, Size, Channels>;

  std::vector<double> output = std::vector<double>(2 * Size * Size * Channels);
  std::vector<double> input_gradient = output;
  std::vector<double> weight_gradient = std::vector<double>(9 * Channels * Channels);

  ReferenceConvolution(const Image& x, const Array<float, 3, 3, Channels, Channels>& weights, const Image& upstream) {
    for (Index pixel = 0; pixel < 2 * Size * Size; ++pixel) {
      for (Index tap = 0; tap < 9; ++tap) {
        const Index row = pixel / Size % Size + tap / 3 - 1;
        const Index column = pixel % Size + tap % 3 - 1;
        if (row < 0 || row >= Size || column < 0 || column >= Size) continue;
        const Index source = (pixel / (Size * Size) * Size + row) * Size + column;
        for (Index pair = 0; pair < Channels * Channels; ++pair) {
          const Index from = source * Channels + pair / Channels;
          const Index to = pixel * Channels + pair % Channels;
          const double weight = weights.data()[tap * Channels * Channels + pair];
          output[to] += weight * x.data()[from];
          input_gradient[from] += weight * upstream.data()[to];
          weight_gradient[tap * Channels * Channels + pair] += double{x.data()[from]} * upstream.data()[to];
        }
      }
    }
  }
};

template <Index Size>
void check_outliers() {
  constexpr Index channels = 32;
  using Reference = ReferenceConvolution<Size, channels>;
  const Array weights = random_array<float, 3, 3, channels, channels>(1) / 17;
  const auto x = placeholder<float, 2, Size, Size, channels>();
  const auto upstream = placeholder<float, 2, Size, Size, channels>();
  const auto w = variable("w" + std::to_string(Size), weights);
  const auto y = conv2d(x, w);
  const auto loss = sum(y * upstream);
  auto run = compile(inputs(x, upstream), outputs(conv2d(x, w) * 1, gradient(loss, x), gradient(loss, w)));

  for (const float outlier : {1e3F, 1e6F, 1e30F, infinity, support::nan}) {
    for (const Index index : {Index{0}, Index{3}, Size - 1}) {
      BOOST_TEST_INFO_SCOPE("outlier " << outlier << " at " << index);
      auto image = random_array<float, 2, Size, Size, channels>(2);
      auto gradients = random_array<float, 2, Size, Size, channels>(3);
      // A no-data marker, whose outputs the loss masks.
      image(0, index, 2, 5) = outlier;
      for (Index row = std::max<Index>(0, index - 1); row < std::min(Size, index + 2); ++row)
        std::fill_n(&gradients(0, row, 1, 0), 3 * channels, 0.0F);
      const Reference expected(image, weights, gradients);
      const auto actual = run(image, gradients);
      BOOST_TEST(close(values_of(std::get<0>(actual)), expected.output, 2e-4));
      BOOST_TEST(close(values_of(std::get<2>(actual)), expected.weight_gradient, 2e-3));  // sums of hundreds of terms

      gradients(1, index, 2, 7) = outlier;
      BOOST_TEST(close(values_of(std::get<1>(run(image, gradients))),
                       Reference(image, weights, gradients).input_gradient, 2e-4));
    }
  }
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(accuracy, FreshGraph)

BOOST_AUTO_TEST_CASE(long_products_keep_their_digits) {
  for (const Index depth : {Index{5'000}, Index{130'000}, Index{1} << 20}) {
    BOOST_TEST_INFO_SCOPE("depth " << depth);
    const double expected = double{0.1F} * depth;
    const auto columns = full<n, 16>(1.0F, depth);
    BOOST_TEST(are_all_near(matmul(full<1, n>(0.1F, depth), columns), expected));
    BOOST_TEST(are_all_near(dense(full<3, n>(0.1F, depth), columns, full<16>(1000.0F)), expected + 1000));
  }
}

BOOST_AUTO_TEST_CASE(a_long_product_with_packed_weights_runs_its_epilogue_once) {
  constexpr Index depth = Index{1} << 18;
  const auto x = placeholder<float, batch, depth>();
  auto run = compile(inputs(x), outputs(matmul(x, variable<float, depth, 3>("w", {.initializer = ones()})) * 2));
  for (const Index rows : {1, 2}) BOOST_TEST(are_all_near(run(full<batch, depth>(0.1F, rows)), 0.2 * depth));
}

BOOST_AUTO_TEST_CASE(convolution_weight_gradients_over_many_pixels_keep_their_digits) {
  const auto x = placeholder<float, batch, 66, 66, 16>();
  const auto plain = variable<float, 3, 3, 16, 16>("plain");
  const auto depthwise = variable<float, 3, 3, 1, 16>("depthwise");
  const auto loss = sum(conv2d<valid>(x, plain)) + sum(conv2d<valid, groups<16>>(x, depthwise));
  auto run = compile(inputs(x), outputs(gradient(loss, plain), gradient(loss, depthwise)), {.threads = 1});
  const auto [by_winograd, by_depthwise] = run(full<batch, 66, 66, 16>(0.1F, 128));
  BOOST_TEST(are_all_near(by_winograd, 0.1 * 128 * 64 * 64));
  BOOST_TEST(are_all_near(by_depthwise, 0.1 * 128 * 64 * 64));
}

BOOST_AUTO_TEST_CASE(long_rows_of_softmax_norms_and_pools_keep_their_digits) {
  constexpr Index length = Index{1} << 20;
  auto logits = full<n, 2>(-2.3F, length);
  logits(0, 0) = logits(0, 1) = 0;
  const double total = 1 + std::exp(double{-2.3F}) * (length - 1);
  BOOST_TEST(are_all_near(exp(logsumexp<0>(logits)), total));
  BOOST_TEST(are_all_near(exp(logsumexp(logits)), 2 * total));
  BOOST_TEST(are_all_near(rms_norm(full<1, n>(0.3F, length), full<n>(1.0F, length), 0), 1));
  BOOST_TEST(are_all_near(avg_pool<65'536>(full<1, 65'536, 1>(0.1F)), 0.1));
}

BOOST_AUTO_TEST_CASE(a_much_repeated_index_keeps_its_digits) {
  constexpr Index count = Index{1} << 20;
  auto indices = full<n>(1, count);
  indices(7) = 2;
  const Array totals = scatter_add(full<3, 2>(1.0F), indices, full<n, 2>(0.1F, count));
  BOOST_TEST(close(totals, {1, 1, 1 + 0.1 * (count - 1), 1 + 0.1 * (count - 1), 1.1, 1.1}));

  const auto ids = placeholder<int, n>();
  const auto table = variable<float, 3, 1>("table", {.initializer = zeros()});
  compile(inputs(ids), outputs(), minimize(sum(embedding(ids, table)) * 0.1, SGD{.learning_rate = 1}))(indices);
  BOOST_TEST(close(get_value(table), {0, -0.1 * (count - 1), -0.1}));
}

BOOST_AUTO_TEST_CASE(a_norm_of_equal_values_is_zero) {
  const auto gamma = full<774>(1.0F);
  const auto beta = full<774>(0.0F);
  const std::vector<double> zeros(5 * 774);
  for (const float value : {14.1F, -3e7F, 1e-3F}) {
    const auto x = full<5, 774>(value);
    BOOST_TEST(close(layer_norm(x, gamma, beta, 1e-12), zeros, 0));
    BOOST_TEST(close(batch_norm(x, gamma, beta, 1e-12), zeros, 0));
    BOOST_TEST(close(group_norm<3>(x, gamma, beta, 1e-12), zeros, 0));
  }
}

BOOST_AUTO_TEST_CASE(an_outlier_changes_only_the_convolution_results_that_read_it) {
  check_outliers<14>();  // Winograd's squares of 4
  check_outliers<5>();   // and of 2
}

BOOST_AUTO_TEST_CASE(double_trigonometry_is_accurate_near_its_zeros) {
  for (const double turns : {1.0, 4.5, 1001.0}) {
    const Array<double> angle = turns * std::numbers::pi;
    BOOST_TEST(close(sin(angle) / std::sin(angle.item()), {1}, 1e-14));
    BOOST_TEST(close(tan(angle) / std::tan(angle.item()), {1}, 1e-14));
  }
}

BOOST_AUTO_TEST_CASE(narrow_integers_are_summed_as_int64_with_no_copy) {
  const Array<int, 2, 2, 2> x{{{2'000'000'000, 1}, {2'000'000'000, 2}}, {{2'000'000'000, 3}, {-4, 4}}};
  static_assert(std::same_as<dtype_of<decltype(sum(x))>, std::int64_t>);
  BOOST_TEST(sum(x).item() == 6'000'000'006);
  BOOST_TEST(close(sum<1>(x), {4e9, 3, 2e9 - 4, 7}, 0));
  BOOST_TEST(close(sum<0, 2>(x), {4e9 + 4, 2e9 + 2}, 0));
  BOOST_TEST(sum(Array<int, n>()).item() == 0);

  const auto flags = placeholder<bool, n>();
  auto count = compile(inputs(flags), outputs(sum(flags)));
  BOOST_TEST(count(full<n>(true, 100'000)).item() == 100'000);
  BOOST_TEST(count.arena_bytes() < 1000);
}

BOOST_AUTO_TEST_SUITE_END()
