#include "support/support.hpp"

using namespace tenon;
using namespace support;

namespace {

constexpr auto steps = dim<"steps">;
constexpr Dim h = dim<"h">;
constexpr Dim w = dim<"w">;

static_assert(std::same_as<Shape<3>, Shape<3U>> && std::same_as<Shape<3>, Shape<std::size_t{3}>>);
static_assert(std::same_as<Shape<batch>, Shape<dim<"batch">>> && !std::same_as<Shape<batch>, Shape<steps>>);
static_assert(std::same_as<Shape<batch * steps>, Shape<steps * batch>>);
static_assert((h + 2 - 3) / 2 + 1 == (h - 1) / 2 + 1);
static_assert(((h + 1) / 2 + 1) / 2 == (h + 3) / 4);
static_assert((2 * h + 1) / 2 == h && (h + w) - (w + h) == 0 && (h + w) * (h - w) == h * h - w * w);
static_assert(h / 2 * 2 != h);

template <class X, auto... D>
constexpr bool has_shape = std::same_as<shape_of<X>, Shape<D...>>;

using Sequence = Tensor<float, batch, steps, 6>;
static_assert(has_shape<decltype(reshape<rest, 6>(Sequence{})), batch * steps, 6>);
static_assert(has_shape<decltype(reshape<batch, steps, rest, 2>(reshape<rest, 6>(Sequence{}))), batch, steps, 3, 2>);
static_assert(has_shape<decltype(Sequence{} + Tensor<float, steps, 1>{}), batch, steps, 6>);
static_assert(has_shape<decltype(sum<0, -1, keep_dims>(Sequence{})), 1, steps, 1>);
static_assert(has_shape<decltype(transpose(Sequence{})), batch, 6, steps>);
static_assert(std::same_as<dtype_of<decltype(Array<std::uint8_t, 2>{} + 1)>, std::uint8_t>);
static_assert(std::same_as<dtype_of<decltype(Array<float, 2>{} * 0.5)>, float>);

}  // namespace

BOOST_FIXTURE_TEST_SUITE(shapes, FreshGraph)

BOOST_AUTO_TEST_CASE(a_normal_form_has_the_value_of_the_arithmetic_it_came_from) {
  static constexpr Dims derived{((h - 3) / 2 + 1) / 3 * ((w + 1) / 2) * 4, (h / 2 + w / 3 + 5) / 4,
                                100 - (h * w + 7) / 5, (6 * h + 4) / 4};
  static constexpr Dims named{h, w};
  for (Index y = 3; y < 20; ++y) {
    for (Index x = 0; x < 20; ++x) {
      const Extents given{y, x};
      detail::Sizes sizes("test");
      sizes.match(named, given, "x");
      const Extents expected{((y - 3) / 2 + 1) / 3 * ((x + 1) / 2) * 4, (y / 2 + x / 3 + 5) / 4, 100 - (y * x + 7) / 5,
                             (6 * y + 4) / 4};
      BOOST_TEST(sizes.resolve(derived, "y") == expected);
    }
  }
}

BOOST_AUTO_TEST_CASE(equal_names_must_have_equal_sizes) {
  const Array<float, batch, 2> three(3);
  const Array<float, batch, 2> four(4);
  BOOST_TEST(throws([&] { three + four; }, {"add: sizes of one name differ", "batch", "[3, 2]", "[4, 2]"}));
  BOOST_TEST(throws([&] { three + Array<float, batch, 2>(1); }, {"batch", "[3, 2]", "[1, 2]"}));
  BOOST_TEST(throws([] { Array<float, steps, steps>(2, 3); }, {"steps", "[2, 3]"}));
}

BOOST_AUTO_TEST_CASE(ensure_shape_asserts_at_run_time) {
  const Array<float, batch, 2> rows(3);
  BOOST_TEST((ensure_shape<3, 2>(rows).size() == 6));
  BOOST_TEST((ensure_shape<steps, 2>(rows).extent(0) == 3));
  BOOST_TEST(throws([&] { ensure_shape<4, 2>(rows); }, {"ensure_shape: shapes differ", "[3, 2]", "[4, 2]"}));

  const auto a = input<float, batch>("a");
  const auto b = input<float, steps>("b");
  auto run = compile(inputs(a, b), outputs(a + ensure_shape<batch>(b), ensure_shape<dim<"fresh">>(a) * 2));
  BOOST_TEST(close(std::get<1>(run(Array<float, 2>{1, 2}, Array<float, 2>{3, 4})), {2, 4}));
  BOOST_TEST(throws([&] { run(Array<float, 2>{}, Array<float, 3>{}); }, {"batch", "[2]", "[3]"}));
}

BOOST_AUTO_TEST_CASE(a_size_that_ensure_shape_names_reaches_what_only_copies_the_shape) {
  const auto x = input<float, batch>("x");
  const auto renamed = ensure_shape<steps>(x) * 3;
  auto run = compile(inputs(x), outputs(ones_like(renamed), gradient(renamed, x)));
  const auto [ones, slope] = run(Array<float, 2>{});
  BOOST_TEST(close(ones, {1, 1}));
  BOOST_TEST(close(slope, {3, 3}));
  BOOST_TEST((eval(random_normal_like(renamed), feed(x, Array<float, 4>{})).size() == 4));
}

BOOST_AUTO_TEST_CASE(arrays_with_derived_dims_go_on_deriving) {
  const Array<float, 1, dim<"length">, 1> signal(11);
  BOOST_TEST((max_pool<2>(max_pool<2>(signal)).extent(1) == 2));
  BOOST_TEST(flatten(max_pool<2>(signal)).extent(1) == 5);
}

BOOST_AUTO_TEST_CASE(impossible_sizes_are_refused) {
  BOOST_TEST(throws([] { Array<float, batch>(-1); }, {"negative", "[-1]"}));
  BOOST_TEST(throws([] { Array<float, batch, steps>(Index{1} << 40, Index{1} << 40); }, {"too large"}));
}

BOOST_AUTO_TEST_CASE(is_scalar_holds_when_every_dim_is_one) {
  BOOST_TEST((is_scalar(Array<float>{}) && is_scalar(Array<int, 1>{}) && is_scalar(variable<float, 1, 1>("v"))));
  BOOST_TEST((!is_scalar(Array<float, 2>{}) && !is_scalar(Array<float, 0>{}) && !is_scalar(Array<float, batch>(1))));
  BOOST_TEST((is_scalar(get_variable("v")) && !is_scalar(unknown_rank)));
}

BOOST_AUTO_TEST_CASE(same_shape_is_identity_and_not_compatibility) {
  BOOST_TEST((same_shape(Shape<batch, 1>{}, input<int, batch, 1>("x")) && same_shape(unknown_rank, unknown_rank)));
  BOOST_TEST((!same_shape(Shape<1>{}, Shape<batch>{}) && !same_shape(Shape<1>{}, Shape<2>{})));
  BOOST_TEST((!same_shape(Shape<1>{}, unknown_rank) && !same_shape(Shape<1, 2>{}, Shape<2, 1>{})));
}

BOOST_AUTO_TEST_SUITE_END()
