#include "support/support.hpp"

using namespace tenon;
using namespace support;

namespace {

constexpr auto steps = dim<"steps">;
constexpr Index huge = Index{1} << 40;

template <Text Formula>
concept DerivedDim =
    requires { typename std::bool_constant<Dim(Dim::named(Formula.view()).polynomial()).is_static()>; };

}  // namespace

BOOST_FIXTURE_TEST_SUITE(size_limits, FreshGraph)

BOOST_AUTO_TEST_CASE(a_derived_dim_has_at_most_12_terms_and_84_characters) {
  BOOST_TEST(DerivedDim<"a+b+c+d+e+f+g+h+i+j+k+l+a">);
  BOOST_TEST(!DerivedDim<"a+b+c+d+e+f+g+h+i+j+k+l+m">);
  // Multiplied out, each has the first name twice.
  BOOST_TEST(DerivedDim<"a_name_that_has_32_signs_exactly*(eight_to+nine_long)">);
  BOOST_TEST(!DerivedDim<"a_name_that_has_32_signs_exactly*(nine_more+nine_long)">);
}

BOOST_AUTO_TEST_CASE(an_array_or_a_variable_has_at_most_256_tebibytes) {
  constexpr Index most_floats = Index{1} << 46;
  BOOST_CHECK_THROW((Array<float, batch>(most_floats)), std::bad_alloc);
  BOOST_TEST(throws([] { Array<float, batch>(most_floats + 1); }, {"too large"}));
  BOOST_TEST(throws([] { Array<float, batch, steps, 0>(huge, huge); }, {"too large"}));
  BOOST_TEST(throws([] { variable<float, batch, batch>("w", {.sizes = {{batch, huge}}}); }, {"too large"}));
  BOOST_TEST(get_all_variables().empty());
}

BOOST_AUTO_TEST_CASE(a_function_refuses_sizes_that_overflow_and_still_runs) {
  const auto column = input<float, batch, 1>("column");
  const auto row = input<float, 1, steps>("row");
  const auto flat = input<float, batch * steps>("flat");
  auto total = compile(inputs(column, row, flat), outputs(sum(matmul(column, row)) + sum(flat)));
  const auto call = [&] { return total(full<2, 1>(1.0F), full<1, 3>(1.0F), full<6>(1.0F)).item(); };
  total.reserve(batch, huge);
  BOOST_TEST(throws([&] { total.reserve(steps, huge); }, {"too large", "batch*steps"}));
  BOOST_TEST(call() == 12);

  auto product = compile(inputs(column, row), outputs(matmul(column, row)));
  product(full<1, 1>(1.0F), full<1, 1>(1.0F));
  const float value = 0;
  const View<const float, batch, 1> tall(&value, huge);
  BOOST_TEST(throws([&] { product(tall, View<const float, 1, steps>(&value, huge)); }, {"too large"}));
  BOOST_TEST(throws([&] { product.reserve(batch, std::numeric_limits<Index>::max()); }, {"too large"}));
  BOOST_TEST(close(product(full<1, 1>(2.0F), full<1, 1>(3.0F)), {6}, 0));
}

BOOST_AUTO_TEST_CASE(a_function_has_at_most_256_threads) {
  const auto x = input<float, 2>("x");
  BOOST_TEST(close(compile(inputs(x), outputs(x), {.threads = 256})(Array<float, 2>{1, 2}), {1, 2}, 0));
  BOOST_TEST(throws([&] { compile(inputs(x), outputs(x), {.threads = 257}); }, {"threads", "256"}));
}

BOOST_AUTO_TEST_CASE(a_call_has_at_most_256_named_dims) {
  const Extents shape{1};
  std::vector<std::string> names(256);
  detail::Sizes sizes("call");
  for (std::size_t i = 0; i < names.size(); ++i) sizes.bind({names[i] = "n" + std::to_string(i), 1, "x", &shape});
  BOOST_TEST(throws([&] { sizes.bind({"more", 1, "x", &shape}); }, {"at most 256 named dims"}));
}

BOOST_AUTO_TEST_CASE(argmax_refuses_an_axis_that_an_int_cannot_count) {
  const float value = 0;
  const View<const float, batch> untouched(&value, Index{1} << 31);
  BOOST_TEST(throws([&] { eval(argmax<0>(untouched)); }, {"too long for an int"}));
}

BOOST_AUTO_TEST_SUITE_END()
