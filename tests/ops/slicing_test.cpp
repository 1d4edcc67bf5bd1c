
#include "support/finite_differences.hpp"
#include "support/reference.hpp"

using namespace tenon;
using namespace support;

namespace {

constexpr auto n = dim<"n">;
constexpr auto m = dim<"m">;

template <class T>
void check(const char* name, const auto& step) {
  Reference<T> reference("slicing", name);
  BOOST_TEST_INFO(name);
  BOOST_TEST(reference.matches(placeholder<T, batch, 4, 3>("x") | step));
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(slicing, FreshGraph)

BOOST_AUTO_TEST_CASE_TEMPLATE(cutting_and_repeating_match_pytorch, T, FloatAndDouble) {
  check<T>("slice", slice<1, 1, -1>());
  check<T>("slice_step", slice<-1, 0, to_end, 2>());
  check<T>("slice_dynamic", slice<0, 1, to_end, 2>());
  check<T>("slice_tail", slice<0, -3, -1>());
  check<T>("slice_at", slice_at<0, -1>());
  check<T>("pad", pad<1, 2, 1>(1.5));
  check<T>("tile", tile<2, 1, 2>());
  check<T>("broadcast_to", slice<1, 0, 1>() | broadcast_to<2, batch, 2, 3>());
  check<T>("stack", [](auto x) { return stack<-2>(x, x * x, x); });
  check<T>("split_equal", [](auto x) {
    const auto [first, second] = split<0, 2>(x);
    return first * second;
  });
  check<T>("split_sizes", [](auto x) {
    const auto [first, middle, last] = split<0, 1, rest, 1>(x);
    return concat<0>(last, middle, first);
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(concat_of_static_and_dynamic_sizes_matches_pytorch, T, FloatAndDouble) {
  Reference<T> reference("slicing", "concat");
  const auto a = placeholder<T, 2, n, 2>("a");
  const auto b = placeholder<T, 2, 1, 2>("b");
  const auto c = placeholder<T, 2, m, 2>("c");
  BOOST_TEST(reference.matches(concat<1>(a, b, c, a)));
}

BOOST_AUTO_TEST_CASE(dynamic_sizes_add_up_in_normal_form) {
  const auto a = placeholder<float, n>("a");
  const auto b = placeholder<float, m>("b");
  static_assert(std::same_as<decltype(concat<0>(a, b)), decltype(b | concat<0>(a))>);
  static_assert(std::same_as<decltype(concat<0>(a, a)), decltype(tile<2>(a))>);
  static_assert(std::same_as<decltype(slice<0, 2, -1>(pad<0, 1, 2>(a))), Tensor<float, n>>);
}

BOOST_AUTO_TEST_CASE(gradients_can_be_differentiated_again) {
  const auto x = variable<double, n, 3>("x", {.initializer = normal(0, 0.5), .sizes = {{n, 4}}});
  const auto joined = concat<0>(x, slice<0, 1, to_end, 2>(x), pad<0, 1, 0>(x, 2));
  const auto last = broadcast_to<2, 1, 3>(slice_at<0, -1>(x));
  const auto y = tile<1, 1, 2>(stack<0>(joined, sin(joined)) * last);
  BOOST_TEST(gradients_match(gradient(weighted_total(sin(y)), x)));
}

BOOST_AUTO_TEST_CASE(arrays_of_any_dtype_need_no_graph) {
  const Array<std::int16_t, 2, 3> x{{1, 2, 3}, {4, 5, 6}};
  BOOST_TEST(close(slice<1, -2>(x), {2, 3, 5, 6}));
  BOOST_TEST(close(x | slice_at<1, 0>() | pad<0, 1, 2>(-7), {-7, 1, 4, -7, -7}));
  BOOST_TEST(close(std::get<1>(split<1, 1, 2>(x + x)), {4, 6, 10, 12}));
  const Array<bool, 2> flags{true, false};
  BOOST_TEST(close(flags | stack<1>(flags) | tile<1, 2>(), {1, 1, 1, 1, 0, 0, 0, 0}));
  BOOST_TEST(close(flags | pad<0, 1, 0>() | broadcast_to<2, 3>(), {0, 1, 0, 0, 1, 0}));
  BOOST_TEST(graph.size() == 0U);
}

BOOST_AUTO_TEST_CASE(empty_operands_and_parts_are_allowed) {
  const Array<float, n> none(0);
  const Array<float, 2> two{1, 2};
  BOOST_TEST(close(concat<0>(none, two, none), {1, 2}));
  BOOST_TEST(close(pad<0, 1, 1>(none, 3), {3, 3}));
  BOOST_TEST((slice<0, 2>(two).empty()));
}

BOOST_AUTO_TEST_CASE(forty_operands_can_be_stacked) {
  const auto x = variable("x", Array<float>(2));
  const auto stacked = [&]<std::size_t... I>(std::index_sequence<I...>) {
    return stack<0>((static_cast<void>(I), x)...);
  }(std::make_index_sequence<40>{});
  BOOST_TEST(compile(inputs(), outputs(sum(stacked)))().item() == 80);
}

BOOST_AUTO_TEST_CASE(large_copies_match_a_plain_loop) {
  constexpr Index rows = 1201;
  const auto x = placeholder<float, n, 131>("x");
  const auto part = slice<1, 3, to_end, 2>(x);
  const auto y = tile<2, 1>(concat<1>(pad<1, 1, 2>(part, 9), x));
  const auto values = random_array<float, n, 131>(1, rows);
  const auto [result, slope] = compile(inputs(x), outputs(y, gradient(part * part, x)), {.threads = 3})(values);

  std::vector<double> expected;
  std::vector<double> expected_slope;
  for (Index row = 0; row < 2 * rows; ++row) {
    expected.push_back(9);
    for (Index i = 3; i < 131; i += 2) expected.push_back(values(row % rows, i));
    expected.insert(expected.end(), {9, 9});
    for (Index i = 0; i < 131; ++i) expected.push_back(values(row % rows, i));
  }
  for (Index row = 0; row < rows; ++row) {
    for (Index i = 0; i < 131; ++i) expected_slope.push_back(i >= 3 && i % 2 == 1 ? 2 * values(row, i) : 0);
  }
  BOOST_TEST(close(result, expected, 0));
  BOOST_TEST(close(slope, expected_slope, 0));
}

BOOST_AUTO_TEST_CASE(a_dynamic_axis_that_is_too_short_throws) {
  const Array<float, n> three(3);
  const auto x = placeholder<float, n>("x");
  auto head = compile(inputs(x), outputs(slice<0, 0, 4>(x)));
  BOOST_TEST(throws([&] { head(three); }, {"slice", "outside the axis", "[3]"}));
  BOOST_TEST(throws([&] { slice<0, 2, -2>(three); }, {"slice", "ends before it begins", "[3]"}));
  BOOST_TEST(throws([&] { slice_at<0, -4>(three); }, {"slice_at", "outside the axis", "[3]"}));
  BOOST_TEST(throws([&] { split<0, 2>(three); }, {"split", "do not divide", "[3]"}));
}

BOOST_AUTO_TEST_SUITE_END()
