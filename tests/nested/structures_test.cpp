#include <boost/hana/at_key.hpp>
#include <boost/hana/define_struct.hpp>
#include <boost/hana/map.hpp>
#include <boost/hana/string.hpp>
#include <boost/hana/tuple.hpp>
#include <list>
#include <map>
#include <optional>
#include <unordered_map>

#include "support/support.hpp"

using namespace tenon;
using namespace support;

namespace {

namespace hana = boost::hana;
using Ints = std::vector<int>;
using Strings = std::vector<std::string>;

struct Point {
  BOOST_HANA_DEFINE_STRUCT(Point, (int, y), (int, x));
};

Strings keys_of(const auto& map) {
  Strings keys;
  for (const auto& item : map) keys.push_back(item.first);
  return keys;
}

auto hana_map() {
  return hana::make_map(hana::make_pair(hana::string_c<'q'>, 2), hana::make_pair(hana::string_c<'p'>, 1));
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(structures, FreshGraph)

BOOST_AUTO_TEST_CASE(leaves_are_visited_in_key_order_in_every_kind_of_container) {
  const auto nested = std::tuple{hana_map(),
                                 Point{4, 3},
                                 dict(field<"b">(std::list{6, 7}), field<"a">(5)),
                                 OrderedDict<int>{{"z", 9}, {"B", 8}},
                                 hana::make_tuple(std::pair{10, std::array{11, 12}}),
                                 std::unordered_map<std::string, Ints>{{"n", {14}}, {"m", {13}}}};
  const Ints expected{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14};
  BOOST_TEST(flatten_structure(nested) == expected);

  Ints visited;
  const auto copy = map_structure([&](int leaf) { return visited.emplace_back(leaf); }, nested);
  BOOST_TEST(visited == expected);
  check_nested_equal(copy, nested);
}

BOOST_AUTO_TEST_CASE(rebuilding_keeps_the_original_order) {
  const auto packed = pack_structure(OrderedDict<int>{{"z", 0}, {"a", 0}}, Strings{"first", "second"});
  BOOST_TEST((keys_of(packed) == Strings{"z", "a"} && packed.at("a") == "first"));
  BOOST_TEST(throws([] { pack_structure(Ints{1, 2}, Ints{1}); }, {"2 leaves", "1 are given"}));

  const auto typed = dict(field<"z">(std::tuple{1, 2.5}), field<"a">('c'));
  BOOST_TEST((flatten_structure(typed) == std::tuple{'c', 1, 2.5}));
  const auto repacked = pack_structure(typed, std::tuple{1.5F, 'x', 7});
  BOOST_TEST((repacked.keys[0] == "z" && get<"z">(repacked) == std::tuple{'x', 7} && get<"a">(repacked) == 1.5F));
}

BOOST_AUTO_TEST_CASE(a_struct_is_rebuilt_as_itself_or_as_a_dict_if_its_types_change) {
  const Point doubled = map_structure([](int leaf) { return leaf * 2; }, Point{4, 3});
  const auto halved = map_structure([](int leaf) { return leaf / 2.0; }, Point{4, 3});
  BOOST_TEST((doubled.y == 8 && doubled.x == 6 && get<"x">(halved) == 1.5));
}

BOOST_AUTO_TEST_CASE(structure_is_compared_before_leaves_and_map_order_is_irrelevant) {
  using Lists = std::map<std::string, Ints>;
  check_nested_equal(OrderedDict<int>{{"x", 3}, {"y", 4}}, OrderedDict<int>{{"y", 4}, {"x", 3}});
  check_nested_equal(Point{4, 3}, dict(field<"x">(3), field<"y">(4)));
  check_nested_equal(std::map<std::string, int>{{"x", 3}, {"y", 4}}, Point{4, 3});
  BOOST_TEST(throws([] { check_nested_equal(Lists{{"a", {1}}, {"b", {}}}, Lists{{"a", {2}}, {"b", {1}}}); },
                    {"lengths differ at [\"b\"]", "0 and 1"}));
  BOOST_TEST(throws([] { check_nested_equal(Lists{{"a", {}}}, Lists{{"b", {}}}); }, {"keys differ"}));
}

BOOST_AUTO_TEST_CASE(the_first_unequal_leaves_are_shown_with_their_path) {
  const auto with = [](const auto& leaf) { return dict(field<"w">(std::tuple{1, leaf})); };
  BOOST_TEST(throws([&] { check_nested_equal(with(2), with(3)); }, {"[\"w\"][1]", "2 and 3"}));
  BOOST_TEST(throws([&] { check_nested_equal(with(support::nan), with(support::nan)); }, {"nan and nan"}));
  const Array<float, 2> pair{1, 2};
  check_nested_equal(with(pair), with(Array<float, batch>(pair) * 1));
  BOOST_TEST(throws([&] { check_nested_equal(pair, pair + 1); }, {"[1, 2] and [2, 3]"}));
  BOOST_TEST(throws([&] { check_nested_equal(pair, expand_dims<0>(pair)); }, {"[1, 2] and [[1, 2]]"}));
}

BOOST_AUTO_TEST_CASE(structures_equal_themselves_unless_the_predicate_says_otherwise) {
  const auto nested =
      std::tuple{std::map<std::string, Ints>{{"a", {1, 2}}}, dtype<float>,       Shape<batch, 2>{}, Extents{1, 2},
                 std::vector<std::optional<int>>(1),         std::string("text")};
  check_nested_equal(nested, nested);
  BOOST_TEST(throws([] { check_nested_equal(0, 0.5); }, {"0 and 0.5"}));
  BOOST_TEST(throws([] { check_nested_equal(Ints{1}, Ints{1}, [](int, int) { return false; }); }, {"[0]", "1 and 1"}));
}

BOOST_AUTO_TEST_CASE(to_var_dict_keeps_the_order_it_is_given) {
  const std::tuple variables{variable<float>("c"), variable<int, 2>("a"), variable<float>("s/b")};
  const auto found = to_var_dict(variables);
  BOOST_TEST((keys_of(found) == Strings{"c", "a", "s/b"} && found.at("a").is(std::get<1>(variables))));
  BOOST_TEST(to_var_dict(std::vector<AnyVariable>{}).empty());
}

BOOST_AUTO_TEST_CASE(to_var_dict_refuses_a_repeated_name) {
  const auto first = variable<float>("foo");
  const FreshGraph other;
  BOOST_TEST(
      throws([&] { to_var_dict(std::vector{first, variable<float>("foo")}); }, {"multiple variables named foo"}));
}

BOOST_AUTO_TEST_CASE(to_odict_sorts_a_plain_map_bytewise_and_leaves_an_ordered_one) {
  BOOST_TEST(keys_of(to_odict(std::unordered_map<std::string, int>{{"a2", 0}, {"B", 0}, {"a10", 0}})) ==
             (Strings{"B", "a10", "a2"}));
  BOOST_TEST(keys_of(to_odict(OrderedDict<int>{{"z", 0}, {"a", 0}})) == (Strings{"z", "a"}));
  BOOST_TEST((to_odict(hana_map()).keys[0] == "p" && get<"q">(to_odict(hana_map())) == 2));
}

BOOST_AUTO_TEST_CASE(one_non_finite_element_zeroes_every_leaf) {
  const auto with = [](float value) {
    return dict(field<"a">(Array<double, 2>{1, 2}),
                field<"b">(std::vector{std::tuple{Array<float, batch>(Array<float, 2>{3, value})}}));
  };
  const auto [kept, clean] = zero_all_if_any_non_finite(with(4));
  check_nested_equal(kept, with(4));
  const auto spoiled = with(support::nan);
  const auto [zeroed, flag] = zero_all_if_any_non_finite(spoiled);
  BOOST_TEST((clean == 0 && flag == 1 && get<"a">(spoiled)(0) == 1));
  check_nested_equal(zeroed, map_structure([](const auto& leaf) { return zeros_like(leaf); }, spoiled));
}

BOOST_AUTO_TEST_CASE(empty_structures_are_finite_and_integers_are_zeroed_with_the_rest) {
  BOOST_TEST(zero_all_if_any_non_finite(std::vector<float>{}).second == 0);
  BOOST_TEST(zero_all_if_any_non_finite(std::tuple{std::tuple{}, dict()}).second == 0);
  BOOST_TEST((zero_all_if_any_non_finite(1.1) == std::pair{1.1, 0}));
  BOOST_TEST((zero_all_if_any_non_finite(infinity) == std::pair{0.0F, 1}));
  BOOST_TEST((zero_all_if_any_non_finite(std::tuple{3, true, -infinity}).first == std::tuple{0, false, 0.0F}));
}

BOOST_AUTO_TEST_CASE(tensors_are_zeroed_inside_a_compiled_function) {
  const auto x = input<float, batch>("x");
  const auto count = input<int>("count");
  const auto [zeroed, flag] = zero_all_if_any_non_finite(std::tuple{1 / x, count});
  static_assert(std::same_as<dtype_of<decltype(flag)>, std::int32_t>);
  auto run = compile(inputs(x, count), outputs(zeroed, flag));
  check_nested_equal(run(Array<float, 2>{1, 2}, 7),
                     std::tuple{std::tuple{Array<float, 2>{1, 0.5}, Array<int>(7)}, Array<int>(0)});
  check_nested_equal(run(Array<float, 2>{1, 0}, 7),
                     std::tuple{std::tuple{Array<float, 2>{}, Array<int>(0)}, Array<int>(1)});
}

BOOST_AUTO_TEST_SUITE_END()
