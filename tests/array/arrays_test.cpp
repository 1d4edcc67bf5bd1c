#include <span>
#include <sstream>

#include <tenon/mdspan.hpp>

#include "support/malloc_counter.hpp"
#include "support/support.hpp"

using namespace tenon;
using namespace support;

namespace {

using Large = Array<float, batch>;

std::string printed(const auto& x) {
  std::ostringstream text;
  text << x;
  return text.str();
}

template <int Depth>
auto residual_blocks(const auto& h, const auto& weights) {
  if constexpr (Depth == 0) {
    return h;
  } else {
    return residual_blocks<Depth - 1>(h + relu(dense(h, weights)), weights);
  }
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(arrays, FreshGraph)

BOOST_AUTO_TEST_CASE(expressions_are_lazy_typed_and_need_no_graph) {
  const Array<float, 2, 3> a{{1, -2, 3}, {-4, 5, -6}};
  const auto lazy = relu(a * 2 + Array<float, 3>{1, 1, 1});
  static_assert(std::same_as<shape_of<decltype(lazy)>, Shape<2, 3>> && decltype(lazy)::ops == 3);
  const Array result = lazy;
  BOOST_TEST(close(result, {3, 0, 7, 0, 11, 0}, 0));
  BOOST_TEST(lazy(1, 1) == 11);
  BOOST_TEST(graph.size() == 0);
}

BOOST_AUTO_TEST_CASE(an_expression_outlives_its_operands) {
  const auto small = [] { return Array<float, 2>{1, 2} + 1; }();
  const auto large = [] { return full<batch>(2.0F, 5000) + 1; }();
  const auto reuses_the_memory = full<batch>(9.0F, 5000);
  BOOST_TEST(close(small, {2, 3}));
  BOOST_TEST(close(large, std::vector<double>(5000, 3)));
}

BOOST_AUTO_TEST_CASE(an_expression_sees_its_operands_as_they_were) {
  Array<float, 2> small{1, 2};
  Large large = full<batch>(1.0F, 5000);
  const float* memory = large.data();
  const auto before = std::tuple{small * 2, large * 2};
  small(0) = 7;
  large(0) = 7;
  const auto between = large * 2;
  large = large + 1;
  large += 1;
  BOOST_TEST((std::get<0>(before)(0) == 2 && std::get<1>(before)(0) == 2 && between(0) == 14 && large(0) == 9));
  BOOST_TEST(large.data() == memory);
}

BOOST_AUTO_TEST_CASE(an_expression_does_not_see_a_write_through_an_earlier_view) {
  const auto check_views = [](auto array) {
    auto viewed_by_eigen = array;
    auto viewed_by_mdspan = array;
    const View own_view(array);
    auto eigen_view = as_eigen(viewed_by_eigen);
    const auto mdspan_view = as_mdspan(viewed_by_mdspan);
    const auto expression = array + viewed_by_eigen + viewed_by_mdspan;
    own_view(0) = eigen_view(0) = mdspan_view[0] = 100;
    BOOST_TEST(expression(0) == 3);
    BOOST_TEST(array(0) + viewed_by_eigen(0) + viewed_by_mdspan(0) == 300);
  };
  check_views(full<1024>(1.0F));
  check_views(full<1025>(1.0F));
}

BOOST_AUTO_TEST_CASE(subscripts_take_an_index_for_each_axis) {
  Array<int, 2, 3> a{{1, 2, 3}, {4, 5, 6}};
  a[0, 1] = 20;
  View(a)[1, 0] = 40;
  BOOST_TEST(close(a, {1, 20, 3, 40, 5, 6}, 0));
  BOOST_TEST(((a * 2)[1, 2] == 12 && std::as_const(a)[0, 2] == 3));
  BOOST_TEST(throws([&] { a[2, 0] = 1; }, {"2 is outside axis 0"}));
}

BOOST_AUTO_TEST_CASE(mdspans_convert_both_ways_without_a_copy) {
  Array<float, batch, 3> rows = Array<float, 2, 3>{{1, 2, 3}, {4, 5, 6}};
  const auto span = as_mdspan(rows);
  static_assert(std::same_as<decltype(span)::extents_type, std::extents<std::size_t, std::dynamic_extent, 3>>);
  BOOST_TEST((span.data_handle() == rows.data() && span.extent(0) == 2 && span[1, 0] == 4));

  const View<float, batch, 3> round_trip = view<batch, 3>(span);
  BOOST_TEST(round_trip.data() == rows.data());
  static_assert(std::same_as<shape_of<decltype(view(span))>, Shape<dim<"extent_0">, 3>>);
  BOOST_TEST(throws([&] { view<5, 3>(span); }, {"[2, 3]", "[5, 3]"}));

  const std::mdspan<const float, std::extents<int, 3, 2>, std::layout_left> column_major(rows.data());
  BOOST_TEST(close(view(column_major), {1, 4, 2, 5, 3, 6}, 0));
}

BOOST_AUTO_TEST_CASE(std_format_takes_arrays_shapes_and_dtypes) {
  const Array<float, 2, 2> a{{1, -2.5}, {30, 4}};
  BOOST_TEST(std::format("{}", a) == "[[   1, -2.5],\n [  30,    4]]");
  BOOST_TEST(std::format("{:.1f}", Array<float, 2>{1, 2} * 2) == "[2.0, 4.0]");
  BOOST_TEST(std::format("{} {} {:>6}", a.extents(), Shape<batch, 3>{}, dtype<int>) == "[2, 2] [batch, 3]  int32");
}

BOOST_AUTO_TEST_CASE(writing_an_expression_copies_no_large_array) {
  Large a(5000);
  Large b(5000);
  BOOST_TEST(allocations_in([&] { b = tanh(a * 2 + a); }) == 0);
  BOOST_TEST(allocations_in([&] { b += a * 2; }) == 0);
}

BOOST_AUTO_TEST_CASE(a_small_static_model_runs_without_the_heap) {
  const auto image = random_array<float, 1, 8, 8, 2>(1);
  const auto filters = random_array<float, 3, 3, 2, 4>(2);
  const auto weights = random_array<float, 64, 10>(3);
  const auto bias = random_array<float, 10>(4);
  float total = 0;
  BOOST_TEST(
      allocations_in([&] {
        total = sum(softmax(dense(conv2d(image, filters) | relu() | max_pool<2>() | flatten(), weights, bias))).item();
      }) == 0);
  BOOST_TEST(std::abs(total - 1) < 1e-6);
}

BOOST_AUTO_TEST_CASE(the_target_may_appear_on_the_right) {
  Array<float, 2, 2> a{{1, 2}, {3, 4}};
  Array b = a;
  a = transpose(a);
  b = matmul(b, b);
  BOOST_TEST(close(a, {1, 3, 2, 4}, 0));
  BOOST_TEST(close(b, {7, 10, 15, 22}, 0));

  auto rows = random_array<float, 40, 40>(1);
  const Array original = rows;
  rows -= View<const float, 40>(rows.data());
  BOOST_TEST(close(rows, original - View<const float, 40>(original.data()), 0));
  rows = original;
  rows = view(as_eigen(rows).transpose()) + 0;
  BOOST_TEST(close(rows, transpose(original), 0));
}

BOOST_AUTO_TEST_CASE(fifty_residual_blocks_keep_a_small_type) {
  const Array<double, 2, 2> weights{{0.01, 0}, {0, -1}};
  const auto h = residual_blocks<50>(Array<double, 1, 2>{{1, 1}}, weights);
  static_assert(sizeof h < 512);
  BOOST_TEST(close(h, {std::pow(1.01, 50), 1}));
}

BOOST_AUTO_TEST_CASE(copies_are_independent_and_assignment_may_resize) {
  Large a = Array<float, 2>{1, 2};
  Large b = a;
  b(0) = 5;
  BOOST_TEST(a(0) == 1);
  a = Large(3) + 1;
  std::swap(a, b);
  BOOST_TEST(close(a, {5, 2}));
  BOOST_TEST(close(b, {1, 1, 1}));
}

BOOST_AUTO_TEST_CASE(bad_indices_and_ragged_braces_throw) {
  const Array<int, 2, 3> a;
  BOOST_TEST(throws([&] { a(0, 3); }, {"3 is outside axis 1 of [2, 3]"}));
  BOOST_TEST(throws([&] { a(-1, 0); }, {"-1 is outside axis 0"}));
  BOOST_TEST(throws([] { Large(2).item(); }, {"exactly one element", "[2]"}));
  BOOST_TEST(throws([] { Array<int, 1, 2, 2>{{{1, 2}, {3}}}; }, {"do not fill", "axis 2"}));
}

BOOST_AUTO_TEST_CASE(a_view_reads_and_writes_the_callers_memory) {
  std::vector<float> memory{1, 2, 3, 4, 5, 6};
  const View<float, batch, 2> rows{std::span(memory)};
  const auto doubled = rows * 2;
  rows(2, 1) = 10;
  BOOST_TEST((memory[5] == 10 && doubled(2, 1) == 20 && rows.extent(0) == 3));
  rows.assign(rows + View<float, 2>(memory.data()));
  BOOST_TEST(close(rows, {2, 4, 4, 6, 6, 12}, 0));
  BOOST_TEST(throws([&] { View<float, batch, 4>{memory}; }, {"6 elements do not fill", "[batch, 4]"}));

  Array<float, 3> owner;
  std::span<float>{owner}[1] = 4;
  BOOST_TEST(View(owner)(1) == 4);
}

BOOST_AUTO_TEST_CASE(eigen_matrices_keep_their_elements_in_either_storage_order) {
  Eigen::MatrixXf column_major(2, 3);
  column_major << 1, 2, 3, 4, 5, 6;
  Eigen::Matrix<float, 2, 3, Eigen::RowMajor> row_major = column_major;
  BOOST_TEST((&view(column_major)(0, 1) == &column_major(0, 1) && view(row_major).data() == row_major.data()));
  BOOST_TEST(close(view<2, 3>(column_major) + view(row_major), {2, 4, 6, 8, 10, 12}, 0));
  BOOST_TEST(close(sum<1>(view(column_major.rightCols(2))), {5, 11}, 0));
  BOOST_TEST(close(view(column_major.row(1)), {4, 5, 6}, 0));
  BOOST_TEST(throws([&] { view<batch, 2>(column_major); }, {"[2, 3]", "[batch, 2]"}));

  Array<float, batch, 3> array = view<batch, 3>(column_major);
  BOOST_TEST((as_eigen(array) == column_major && as_eigen(array).data() == array.data()));
}

BOOST_AUTO_TEST_CASE(arrays_print_as_aligned_lists) {
  BOOST_TEST(printed(Array<float, 2, 2>{{1, -2.5}, {30, 4}}) == "[[   1, -2.5],\n [  30,    4]]");
  BOOST_TEST(printed(Array<std::int8_t, 2>{65, -1}) == "[65, -1]");
  BOOST_TEST(printed(Array<int, 2>{1, 2} > 1) == "[false, true]");
  BOOST_TEST(printed(Array<double>(1.5)) == "1.5");
  BOOST_TEST(printed(Large(2000) + 1) == "[1, 1, 1, ..., 1, 1, 1]");
  BOOST_TEST(printed(Large(0)) == "[]");
}

BOOST_AUTO_TEST_CASE(integers_wrap_and_refuse_what_has_no_value) {
  constexpr int most = std::numeric_limits<int>::max();
  const Array<int, 3> a{7, -7, most};
  BOOST_TEST(close(a / 2 + 0 * a, {3, -3, 1'073'741'823}, 0));
  BOOST_TEST(close((a + 1) / -1, {-8, 6, -most - 1}, 0));
  BOOST_TEST(throws([&] { eval(a / Array<int, 3>{1, 0, 1}); }, {"division by zero"}));
  BOOST_TEST(throws([] { Array<std::uint8_t, 1>{1} + 300; }, {"300 does not fit in uint8"}));
  BOOST_TEST(sum(full<1000>(std::uint8_t{200})).item() == 200'000);
  BOOST_TEST(close(cast<std::int8_t>(Array<float, 4>{-1.9F, 1e9F, -infinity, support::nan}), {-1, 127, -128, 0}, 0));
}

BOOST_AUTO_TEST_CASE(logic_gives_bools) {
  const Array<float, 3> x{-1, 2, infinity};
  BOOST_TEST(close(x > 0 && is_finite(x), {0, 1, 0}, 0));
  BOOST_TEST(close(!(x < 0 || x == 2), {0, 0, 1}, 0));
  BOOST_TEST((any(x < 0).item() && !all(x < 0).item() && sum(x > 0).item() == 2));
  BOOST_TEST(close(where(x > 0, 1.5, 0), {0, 1.5, 1.5}, 0));
}

BOOST_AUTO_TEST_SUITE_END()
