
#include "support/finite_differences.hpp"
#include "support/reference.hpp"

using namespace tenon;
using namespace support;

namespace {

constexpr auto n = dim<"n">;

template <class T>
void check(const char* name, const auto& function) {
  Reference<T> reference("indexing", name);
  BOOST_TEST_INFO(name);
  BOOST_TEST(reference.matches(function(placeholder<T, batch, 4, 3>("x"))));
}

Array<int, n> random_indices(Index count, int bound) {
  Array<int, n> indices(count);
  Random random(7);
  for (int& index : indices) index = static_cast<int>(random.uniform() * bound);
  return indices;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(indexing, FreshGraph)

BOOST_AUTO_TEST_CASE_TEMPLATE(softmax_and_logsumexp_over_any_axis_match_pytorch, T, FloatAndDouble) {
  check<T>("softmax", softmax<1>());
  check<T>("log_softmax", log_softmax<-3>());
  check<T>("logsumexp_last", logsumexp<-1>());
  check<T>("logsumexp_apart", logsumexp<0, 2, keep_dims>());
  check<T>("logsumexp_all", logsumexp());
}

BOOST_AUTO_TEST_CASE_TEMPLATE(gather_and_scatter_add_match_pytorch, T, FloatAndDouble) {
  check<T>("gather", [](auto x) { return x | gather<1>(placeholder<std::uint8_t, n, 3>("i")); });
  check<T>("scatter_add", [](auto x) {
    return x | scatter_add<-2>(placeholder<std::int64_t, n, 3>("i"), placeholder<T, batch, n, 3, 3>("u"));
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(pick_matches_pytorch, T, FloatAndDouble) {
  Reference<T> reference("indexing", "pick");
  BOOST_TEST(reference.matches(placeholder<T, batch, 3, 4>("x") | pick(placeholder<int, batch, 3>("i"))));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(one_hot_matches_pytorch, T, FloatAndDouble) {
  Reference<T> reference("indexing", "one_hot");
  BOOST_TEST(reference.matches(placeholder<int, batch, 3>("i") | one_hot<5, T>()));
}

BOOST_AUTO_TEST_CASE(repeated_indices_add_their_gradients) {
  const auto x = variable("x", Array<float, 2>{5, 7});
  BOOST_TEST(close(gradient(gather(x, Array<int, 3>{1, 1, 0}), x), {1, 2}));
}

BOOST_AUTO_TEST_CASE(gradients_can_be_differentiated_again) {
  const auto x = random_variable<3, 4>("x");
  const Array<int, 3> indices{2, 0, 2};
  const auto mixed = scatter_add(softmax<0>(x), indices, sin(gather(x, indices)));
  const auto y = pick(log_softmax<0>(mixed), indices) * logsumexp<1>(mixed);
  BOOST_TEST(gradients_match(gradient(weighted_total(y), x)));
}

BOOST_AUTO_TEST_CASE(each_column_has_its_own_shift) {
  const Array<float, 2, 2> x{{1000, -1001}, {1001, -1000}};
  BOOST_TEST(close(softmax<0>(x), {0.268941, 0.268941, 0.731059, 0.731059}));
  BOOST_TEST(close(logsumexp<0>(x), {1001.313262, -999.686738}, 1e-7));
}

BOOST_AUTO_TEST_CASE(a_fully_masked_column_gives_zeros_and_a_zero_gradient) {
  const float masked = -support::infinity;
  const auto x = variable("x", Array<float, 2, 2>{{0, masked}, {0, masked}});
  BOOST_TEST(close(softmax<0>(x), {0.5, 0, 0.5, 0}));
  BOOST_TEST(close(logsumexp<0>(x), {std::log(2), masked}));
  BOOST_TEST(close(gradient(logsumexp<0>(x), x), {0.5, 0, 0.5, 0}));
}

BOOST_AUTO_TEST_CASE(integer_and_empty_arrays_need_no_graph) {
  const Array<int, 3> x{10, 20, 30};
  BOOST_TEST(close(gather(x, Array<int>(2)), {30}));
  BOOST_TEST(close(scatter_add(x, Array<int, 2>{1, 1}, Array<int, 2>{3, 4}), {10, 27, 30}));
  BOOST_TEST(close(one_hot<3, bool>(Array<int, 2>{2, 0}), {0, 0, 1, 1, 0, 0}));
  BOOST_TEST(gather(x, Array<int, n>(0)).empty());
  BOOST_TEST(close(logsumexp(Array<float, n>(0)), {-support::infinity}));
}

BOOST_AUTO_TEST_CASE(an_index_out_of_range_throws_and_is_named) {
  const Array<float, 2, 3> x;
  const Array<int, 2> high{0, 3};
  const Array<int, 2> negative{-1, 0};
  BOOST_TEST(throws([&] { gather<1>(x, high); }, {"gather", "index 3", "position 1", "size 3"}));
  BOOST_TEST(throws([&] { scatter_add(x, negative, x); }, {"scatter_add", "index -1"}));
  BOOST_TEST(throws([&] { pick(x, high); }, {"pick", "index 3"}));
  BOOST_TEST(throws([&] { one_hot<3>(negative); }, {"one_hot", "index -1"}));
}

BOOST_AUTO_TEST_CASE(large_gathers_match_a_plain_loop) {
  constexpr Index count = 2003;
  const auto x = placeholder<float, 2, 101, 37>("x");
  const auto i = placeholder<int, n>("i");
  const auto rows = gather<1>(x, i);
  const auto values = random_array<float, 2, 101, 37>(1);
  const auto indices = random_indices(count, 101);
  const auto [read, added] =
      compile(inputs(x, i), outputs(rows, scatter_add<1>(x, i, rows)), {.threads = 3})(values, indices);

  std::vector<double> expected_read;
  auto expected_added = values;
  for (Index block = 0; block < 2; ++block) {
    for (const int index : indices) {
      for (Index c = 0; c < 37; ++c) {
        expected_read.push_back(values(block, index, c));
        expected_added(block, index, c) += values(block, index, c);
      }
    }
  }
  BOOST_TEST(close(read, expected_read, 0));
  BOOST_TEST(close(added, expected_added, 0));
}

BOOST_AUTO_TEST_CASE(large_picks_and_column_softmaxes_match_a_plain_loop) {
  constexpr Index rows = 4099;
  const auto x = placeholder<float, n, 37>("x");
  const auto i = placeholder<int, n>("i");
  const auto values = random_array<float, n, 37>(1, rows);
  const auto indices = random_indices(rows, 37);
  auto function =
      compile(inputs(x, i), outputs(pick(x, i), one_hot<37>(i), softmax<0>(x), log_softmax<0>(x), logsumexp<0>(x)),
              {.threads = 3});
  const auto [picked, marked, shares, log_shares, totals] = function(values, indices);

  std::vector<double> expected_totals(37, 0);
  for (Index at = 0; at < values.size(); ++at) expected_totals[at % 37] += std::exp(values.data()[at]);
  for (double& total : expected_totals) total = std::log(total);
  std::vector<double> expected_picked;
  std::vector<double> expected_marked;
  std::vector<double> expected_logs;
  for (Index row = 0; row < rows; ++row) {
    expected_picked.push_back(values(row, indices(row)));
    for (Index c = 0; c < 37; ++c) {
      expected_marked.push_back(c == indices(row) ? 1 : 0);
      expected_logs.push_back(values(row, c) - expected_totals[c]);
    }
  }
  BOOST_TEST(close(picked, expected_picked, 0));
  BOOST_TEST(close(marked, expected_marked, 0));
  BOOST_TEST(close(totals, expected_totals));
  BOOST_TEST(close(log_shares, expected_logs));
  BOOST_TEST(close(log(shares), expected_logs));
}

BOOST_AUTO_TEST_SUITE_END()
