#include <numeric>

#include "support/support.hpp"

using namespace tenon;
using namespace support;

namespace {

using Strings = std::vector<std::string>;

template <class Handles>
Strings names_of(const Handles& handles) {
  Strings names;
  for (const AnyTensor& handle : handles) names.push_back(handle.name());
  return names;
}

double penalty(std::size_t position) {
  return eval(get_collection(collection::regularization_losses).at(position).as<float>()).item();
}

struct Statistics {
  double least, most, mean, stddev;
};

/// Of 60,000 values, with fan-in 600 and fan-out 3000.
Statistics draw(const Initializer& initializer) {
  const FreshGraph fresh;
  const auto values = values_of(variable<float, 2, 15, 20, 100>("v", {.initializer = initializer}));
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  const double square = std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / count;
  return {*std::min_element(values.begin(), values.end()), *std::max_element(values.begin(), values.end()), mean,
          std::sqrt(square - mean * mean)};
}

/// Each figure must be within 2% of the spread, which is five standard errors of the mean.
void check_distribution(const Initializer& initializer, double mean, double stddev, double reach) {
  const Statistics found = draw(initializer);
  BOOST_TEST(std::abs(found.mean - mean) < 0.02 * stddev);
  BOOST_TEST(std::abs(found.stddev - stddev) < 0.02 * stddev);
  for (const double extreme : {found.most - mean, mean - found.least}) {
    BOOST_TEST((extreme > 0.98 * reach && extreme <= reach * (1 + 1e-6)));
  }
}

void check_uniform(const Initializer& initializer, double bound, double centre = 0) {
  check_distribution(initializer, centre, bound / std::sqrt(3.0), bound);
}

void check_truncated(const Initializer& initializer, double stddev, double centre = 0) {
  check_distribution(initializer, centre, 0.87963 * stddev, 2 * stddev);  // what is left within two deviations
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(variables, FreshGraph)

BOOST_AUTO_TEST_CASE(a_variable_has_its_dtype_its_shape_and_default_options) {
  const auto scalar = variable<double>("s");
  static_assert(std::same_as<decltype(get_value(scalar)), Array<double>>);
  BOOST_TEST((scalar.trainable() && scalar.restore() && scalar.validate_shape() && graph.contains(scalar)));
  BOOST_TEST(get_variable<double>("s").is(scalar));
  BOOST_TEST(throws([] { get_variable<float>("s"); }, {"s:0 is double, not float"}));
  BOOST_TEST(throws([] { get_variable<double, 2>("s"); }, {"[]", "[2]"}));
  BOOST_TEST(throws([] { get_variable<double>("t"); }, {"no variable t"}));
}

BOOST_AUTO_TEST_CASE(a_name_joins_the_open_scopes_and_is_found_with_or_without_its_suffix) {
  const Scope a("a");
  const Scope b("b");
  const auto w = variable<float>("W");
  BOOST_TEST(w.name() == "a/b/W:0");
  BOOST_TEST((get_variable("a/b/W").is(w) && get_variable("a/b/W:0").is(w)));
  BOOST_TEST(throws([] { variable<float>("W:1"); }, {"colon"}));
}

BOOST_AUTO_TEST_CASE(an_initializer_is_a_name_in_any_case_a_constant_or_a_callable) {
  BOOST_TEST(close(variable<float, 2>("a", {.initializer = "ZEROS"}), {0, 0}, 0));
  BOOST_TEST(close(variable<int, 2>("b", {.initializer = constant(-3)}), {-3, -3}, 0));
  BOOST_TEST(close(variable<float, 3>("c", {.initializer = [](Index i) { return i * 2; }}), {0, 2, 4}, 0));
  BOOST_TEST(close(variable<float, 2>("d", {.initializer = [] { return Array<float, 2>{5, 6}; }}), {5, 6}, 0));
  const auto drawn =
      get_value(variable<float, 2>("e", {.initializer = [](Index, Random& random) { return random.uniform(); }}));
  BOOST_TEST(drawn(0) != drawn(1));
  BOOST_TEST(throws([] { Initializer("glorot"); }, {"glorot", "zeros", "truncated_normal", "xavier"}));
  BOOST_TEST(throws([] { variable<int>("f", {.initializer = constant(0.5)}); }, {"f", "does not fit int32"}));
}

BOOST_AUTO_TEST_CASE(an_array_gives_dtype_and_shape_and_as_an_option_must_match_both) {
  const Array<int, 2> values{4, 5};
  const Variable<int, 2> taken = variable("a", values);
  BOOST_TEST(close(taken, {4, 5}, 0));
  BOOST_TEST(close(variable<int, 2>("b", {.initializer = values}), {4, 5}, 0));
  BOOST_TEST(throws([&] { variable<float, 2>("c", {.initializer = values}); }, {"float", "int32"}));
  BOOST_TEST(throws([&] { variable<int, 3>("c", {.initializer = values}); }, {"[3]", "[2]"}));
  BOOST_TEST(graph.size() == 2);
}

BOOST_AUTO_TEST_CASE(a_named_dim_is_sized_at_creation_and_checked_wherever_it_is_used) {
  constexpr auto classes = dim<"classes">;
  BOOST_TEST(throws([&] { variable<float, classes>("bias"); }, {"classes", "needs a size"}));
  const auto x = input<float, batch, 2>("x");
  const auto y = x | dense<classes>("fc", {.sizes = {{classes, 3}}});
  BOOST_TEST((variable<float, classes>("later").extents() == Extents{3}));
  BOOST_TEST(throws([&] { variable<float, classes>("other", {.sizes = {{classes, 4}}}); },
                    {"classes", "3 in fc/W", "4 in other"}));

  const auto truth = target<float, batch, classes>("truth");
  auto run = compile(inputs(x, truth), outputs(y - truth));
  BOOST_TEST(run(Array<float, 5, 2>{}, Array<float, 5, 3>{}).extents() == (Extents{5, 3}));
  BOOST_TEST(
      throws([&] { run(Array<float, 5, 2>{}, Array<float, 5, 4>{}); }, {"classes", "3 in fc/W", "4 in truth/Y"}));
}

BOOST_AUTO_TEST_CASE(with_no_initializer_the_scopes_applies_or_else_xavier_or_zeros) {
  check_uniform({}, std::sqrt(6.0 / 3600));
  BOOST_TEST(close(variable<int, 2>("count"), {0, 0}, 0));
  BOOST_TEST(close(variable<bool, 2>("mask"), {0, 0}, 0));
  const Scope outer("outer", {.initializer = constant(1)});
  const Scope inner("inner", {.initializer = constant(2)});
  BOOST_TEST(close(variable<float>("w"), {2}, 0));
}

BOOST_AUTO_TEST_CASE(a_layers_bias_starts_at_zero_and_is_not_regularized_whatever_the_scope_says) {
  const auto defaults = arg_scope({.initializer = constant(3), .regularizer = l1(1)});
  input<float, 1, 2>("x") | dense<1>("fc");
  BOOST_TEST(close(get_variable<float, 1>("fc/b"), {0}, 0));
  BOOST_TEST((get_collection(collection::regularization_losses).size() == 1 && penalty(0) == 6));
}

BOOST_AUTO_TEST_CASE(a_regularizer_adds_one_loss_that_tracks_the_value) {
  const Array<float, 2, 2> values{{1, -2}, {3, 0}};
  const auto frozen = variable("a", values, {.regularizer = "L2", .trainable = false});
  variable("b", values, {.regularizer = [](auto w) { return max(matmul(transpose(w), w)); }});
  variable("c", values, {.regularizer = [](const Tensor<float, 2, 2>& w) { return sum(w); }});
  BOOST_TEST(close({penalty(0), penalty(1), penalty(2)}, {0.007, 10, 2}));
  set_value(frozen, full<2, 2>(10.0F));
  BOOST_TEST(close({penalty(0)}, {0.2}));
  BOOST_TEST(throws([] { Regularizer("l3"); }, {"l3", "l1, l2"}));

  const Regularizer misfit = [](const Tensor<float, 3>& w) { return sum(w); };
  BOOST_TEST(throws([&] { variable("d", values, {.regularizer = misfit}); }, {"[2, 2]", "[3]"}));
  variable("d", values);
  BOOST_TEST(names_of(get_all_variables()) == (Strings{"a:0", "b:0", "c:0", "d:0"}));
}

BOOST_AUTO_TEST_CASE(l2_is_half_the_sum_of_squares_and_l1_the_sum_of_magnitudes) {
  const Array<float, 2> values{3, -4};
  variable("a", values, {.regularizer = l2(2)});
  variable("b", values, {.regularizer = l1(2)});
  variable("c", values, {.regularizer = l1()});
  BOOST_TEST(close({penalty(0), penalty(1), penalty(2)}, {25, 14, 0.007}));
}

BOOST_AUTO_TEST_CASE(a_variable_joins_each_of_its_collections_once) {
  variable<float>("a", {.collections = "mine"});
  variable<float>("b", {.trainable = false, .collections = {"mine", "mine", "variables", "yours"}});
  const Strings both{"a:0", "b:0"};
  for (const auto key : {collection::global_variables, collection::model_variables, std::string_view("mine")}) {
    BOOST_TEST(names_of(get_collection(key)) == both);
  }
  BOOST_TEST(names_of(get_all_trainable_variables()) == Strings{"a:0"});
  BOOST_TEST((get_collection("yours").size() == 1 && get_collection("m").empty()));
}

BOOST_AUTO_TEST_CASE(restore_false_joins_the_excluded_collection_once_also_on_reuse) {
  const auto w = variable<float>("w");
  const Scope again(reuse);
  variable<float>("w", {.restore = false});
  variable<float>("w", {.restore = false});
  BOOST_TEST((names_of(get_collection(collection::excluded_from_restore)) == Strings{"w:0"} && !w.restore()));
}

BOOST_AUTO_TEST_CASE(validate_shape_and_devices_are_recorded_and_an_unknown_device_is_refused) {
  const auto w = variable<float>("w", {.caching_device = "cpu", .validate_shape = false, .device = "/cpu:0"});
  BOOST_TEST((w.caching_device() == "cpu" && w.device() == "/cpu:0" && !w.validate_shape()));
  BOOST_TEST(throws([] { variable<float>("v", {.device = "/gpu:0"}); }, {"v", "/gpu:0"}));
  BOOST_TEST(throws([] { variable<float>("v", {.caching_device = "gpu"}); }, {"v", "gpu"}));
}

BOOST_AUTO_TEST_CASE(an_existing_name_is_an_error_without_reuse) {
  const auto w = variable("w", Array<float>(1));
  BOOST_TEST(throws([] { variable<float>("w"); }, {"w already exists"}));
  BOOST_TEST((get_value(w).item() == 1 && graph.size() == 1));
}

BOOST_AUTO_TEST_CASE(reuse_finds_auto_reuse_may_create_and_inner_scopes_inherit) {
  const auto w = variable<float>("a/w");
  {
    const Scope either("a", auto_reuse);
    BOOST_TEST((variable<float>("w").is(w) && variable<float>("new").name() == "a/new:0"));
  }
  const Scope outer(reuse);
  const Scope inner("a", auto_reuse);
  BOOST_TEST(variable<float>("w").is(w));
  BOOST_TEST(throws([] { variable<float>("absent"); }, {"a/absent does not exist"}));
}

BOOST_AUTO_TEST_CASE(reuse_checks_shape_and_dtype_and_ignores_other_options) {
  variable("w", Array<float, 1>{1});
  const Scope again(reuse);
  BOOST_TEST(throws([] { variable<float, 2>("w"); }, {"w:0", "[1]", "[2]"}));
  BOOST_TEST(throws([] { variable<double, 1>("w"); }, {"w:0", "float", "double"}));
  const auto w =
      variable<float, 1>("w", {.initializer = zeros(), .regularizer = l2(), .trainable = false, .collections = "mine"});
  BOOST_TEST((get_value(w)(0) == 1 && w.trainable() && get_collection("mine").empty() && graph.size() == 1));
}

BOOST_AUTO_TEST_CASE(random_values_depend_only_on_the_seed_and_the_full_name) {
  const auto values = [](std::uint64_t seed, const char* first, const char* second) {
    const FreshGraph fresh;
    set_random_seed(seed);
    get_value(variable<float, 4>(first));
    variable<float, 4>(second);
    return values_of(get_variable<float, 4>("a"));
  };
  BOOST_TEST(values(1, "a", "b") == values(1, "b", "a"));
  BOOST_TEST(values(1, "a", "b") != values(2, "a", "b"));
  BOOST_TEST(values_of(variable<float, 4>("a")) != values_of(variable<float, 4>("b")));
  BOOST_TEST(throws([] { input<float, 1, 1>("x") | dense<1>(""); }, {"must be named"}));
}

BOOST_AUTO_TEST_CASE(a_captured_arg_scope_replaces_the_surrounding_defaults) {
  const CapturedDefaults captured = arg_scope({.initializer = constant(5)}).capture();
  const auto surrounding = arg_scope({.initializer = constant(1), .trainable = false});
  {
    const auto again = arg_scope(captured);
    const auto inside = variable<float>("inside");
    BOOST_TEST((get_value(inside).item() == 5 && inside.trainable()));
  }
  BOOST_TEST(!variable<float>("outside").trainable());
}

BOOST_AUTO_TEST_CASE(collections_are_returned_as_copies_in_creation_order) {
  BOOST_TEST((get_all_variables().empty() && get_all_trainable_variables().empty()));
  const auto z = variable<float>("z");
  const auto before = get_all_variables();
  variable<float>("a");
  BOOST_TEST((before.size() == 1 && names_of(get_all_variables()) == Strings{"z:0", "a:0"}));
  const auto doubled = z * 2;
  add_to_collection("results", doubled);
  add_to_collection("results", doubled);
  BOOST_TEST(names_of(get_collection("results")) == Strings{doubled.name()});
}

BOOST_AUTO_TEST_CASE(a_layers_variables_are_found_by_its_exact_path_without_repeats) {
  const auto x = input<float, 1, 2>("x");
  const Scope net("net", auto_reuse);
  x | dense<2>("fc") | dense<2>("fc");
  BOOST_TEST(names_of(get_layer_variables_by_name("net/fc")) == (Strings{"net/fc/W:0", "net/fc/b:0"}));
  BOOST_TEST((get_layer_variables("net/fc").size() == 2 && get_layer_variables("fc").empty() &&
              get_layer_variables("net").empty()));
}

BOOST_AUTO_TEST_CASE(a_scope_matches_whole_path_components) {
  for (const char* name : {"conv1/W", "net/conv1/bn/beta", "conv10/W", "net/conv1", "myconv1/W"}) variable<float>(name);
  const Strings found{"conv1/W:0", "net/conv1/bn/beta:0"};
  BOOST_TEST(names_of(get_layer_variables_by_scope("conv1")) == found);
  BOOST_TEST(names_of(get_layer_variables_by_scope("conv1/")) == found);
  BOOST_TEST(names_of(get_layer_variables_by_scope("net/conv1")) == Strings{found[1]});
  BOOST_TEST(get_layer_variables_by_scope("").size() == 5);
}

BOOST_AUTO_TEST_CASE(get_value_is_a_snapshot_from_the_variables_own_runtime) {
  const auto w = variable("w", Array<float, 2>{1, 2});
  FreshGraph other;
  const auto before = get_value(w);
  set_value(w, Array<float, 2>{3, 4}, graph.runtime());
  BOOST_TEST((before(0) == 1 && get_value(w, graph.runtime())(0) == 3));
  BOOST_TEST(throws([&] { get_value(w, other.graph.runtime()); }, {"two graphs"}));
}

BOOST_AUTO_TEST_CASE(set_value_returns_the_value_adds_no_op_and_keeps_the_old_one_if_refused) {
  const auto w = variable<float, 2>("w");
  BOOST_TEST(close(set_value(w, Array<float, 2>{1, 2} * 2), {2, 4}, 0));
  BOOST_TEST(throws([&] { set_value(w, Array<float, batch>(3)); }, {"w", "[2]", "[3]"}));
  BOOST_TEST(throws([&] { set_value(get_variable("w"), Array<double, 2>{}); }, {"w", "float", "double"}));
  BOOST_TEST((graph.size() == 1 && get_value(w)(1) == 4));
}

BOOST_AUTO_TEST_CASE(inputs_and_targets_are_found_by_name) {
  input<float, 1>("first");
  const auto x = input<float, 1>("data");
  const auto y = target<float, 1>("data");
  BOOST_TEST((x.name() == "data/X:0" && get_inputs_placeholder_by_name("data").value_or(y).is(x)));
  BOOST_TEST((y.name() == "data/Y:0" && get_targets_placeholder_by_name("data").value_or(x).is(y)));
  BOOST_TEST((!get_inputs_placeholder_by_name("absent") && !get_targets_placeholder_by_name("first")));
}

BOOST_AUTO_TEST_CASE(a_hand_made_placeholder_is_found_with_or_without_its_suffix) {
  add_to_collection(collection::inputs, placeholder<float, 1>("input1"));
  add_to_collection(collection::targets, placeholder<float, 1>("target1"));
  BOOST_TEST((get_inputs_placeholder_by_name("input1:0") && get_inputs_placeholder_by_name("input1")));
  BOOST_TEST((get_targets_placeholder_by_name("target1:0") && get_targets_placeholder_by_name("target1")));
}

BOOST_AUTO_TEST_CASE(searching_an_empty_collection_is_an_error_that_names_it) {
  BOOST_TEST(throws([] { get_inputs_placeholder_by_name("x"); }, {"inputs collection is empty", "add_to_collection"}));
  BOOST_TEST(throws([] { get_targets_placeholder_by_name("x"); }, {"targets collection is empty"}));
}

BOOST_AUTO_TEST_CASE(zeros_are_all_zero) {
  const Statistics found = draw(zeros());
  BOOST_TEST((found.least == 0 && found.most == 0));
}

BOOST_AUTO_TEST_CASE(uniform_covers_its_half_open_range) {
  check_uniform("uniform", 0.5, 0.5);
  check_uniform(uniform(-3, 1), 2, -1);
  const auto dice = get_value(variable<int, 6000>("dice", {.initializer = uniform(-2, 4)}));
  for (int face = -2; face < 4; ++face) BOOST_TEST(std::abs(std::count(dice.begin(), dice.end(), face) - 1000) < 150);
  BOOST_TEST((min(dice).item() == -2 && max(dice).item() == 3));
  BOOST_TEST(throws([] { variable<int>("open", {.initializer = uniform()}); }, {"needs a maxval"}));
}

BOOST_AUTO_TEST_CASE(uniform_scaling_always_applies_its_factor) {
  check_uniform("uniform_scaling", std::sqrt(3.0 / 600));
  check_uniform(uniform_scaling(1.5), 1.5 * std::sqrt(3.0 / 600));
}

BOOST_AUTO_TEST_CASE(normal_is_gaussian) {
  const Statistics found = draw(normal(3, 2));
  BOOST_TEST((std::abs(found.mean - 3) < 0.04 && std::abs(found.stddev - 2) < 0.04 && found.most > 3 + 3.5 * 2));
  BOOST_TEST(std::abs(draw("normal").stddev - 0.02) < 4e-4);
}

BOOST_AUTO_TEST_CASE(truncated_normal_redraws_and_does_not_rescale) {
  check_truncated("truncated_normal", 0.02);
  check_truncated(truncated_normal(1, 3), 3, 1);
}

BOOST_AUTO_TEST_CASE(variance_scaling_follows_its_fan) {
  check_truncated("variance_scaling", std::sqrt(1.3 * 2 / 600));
  check_truncated(variance_scaling(1, FAN_OUT), std::sqrt(1.3 / 3000));
  check_uniform(variance_scaling(4, FAN_AVG, true), std::sqrt(3.0 * 4 / 1800));
  BOOST_TEST(throws([] { variable<int>("a", {.initializer = variance_scaling()}); }, {"needs float or double"}));
  BOOST_TEST(throws([] { variable<float>("a", {.initializer = variance_scaling(2, FanMode{7})}); }, {"FAN_IN"}));
}

BOOST_AUTO_TEST_CASE(xavier_averages_the_fans) {
  check_uniform("Xavier", std::sqrt(6.0 / 3600));
  check_truncated(xavier(false), std::sqrt(2.6 / 3600));
}

BOOST_AUTO_TEST_CASE(a_vectors_fans_are_its_length_and_a_scalars_are_one) {
  BOOST_TEST(close(max(variable<float, 30'000>("vector")) * 100, {1}, 0.01));
  float largest = 0;
  for (int i = 0; i < 300; ++i) largest = std::max(largest, get_value(variable<float>("s" + std::to_string(i))).item());
  BOOST_TEST((largest > 1.65 && largest < std::sqrt(3.0)));
}

BOOST_AUTO_TEST_CASE(an_initializers_own_seed_makes_it_repeatable) {
  const auto first = values_of(variable<float, 4>("a", {.initializer = normal(0, 1, 7)}));
  set_random_seed(99);
  BOOST_TEST(first == values_of(variable<float, 4>("b", {.initializer = normal(0, 1, 7)})));
  BOOST_TEST(first != values_of(variable<float, 4>("c", {.initializer = normal(0, 1, 8)})));
}

BOOST_AUTO_TEST_CASE(spellings_from_tflearn_and_tensorpack_work) {
  const auto source = variable("source", Array<float, 2>{1, 2}, {.device = "/device:CPU:0"});
  BOOST_TEST(close(get_value(variable<float, 2>("copy", {.initializer = source * 3})), {3, 6}));

  source | dense<3>("fc");
  const AnyVariable weights = get_layer_variables_by_name("fc")[0];
  set_value(weights, AnyArray(full<2, 3>(4.0F)));
  BOOST_TEST(close(get_value(weights).as<float, 2, 3>(), {4, 4, 4, 4, 4, 4}));
  BOOST_TEST((std::ostringstream() << get_value(get_layer_variables_by_name("fc")[1])).str() == "[0, 0, 0]");

  const auto [first, second] = LinearWrap(source).split<0, 2>();
  BOOST_TEST(close(first + second + LinearWrap(source).zeros_like()(), {3, 3}));

  for (const char* name : {"left", "right"}) {
    const Scope scope(name);
    BOOST_TEST(input<float>("x").name() == name + std::string("/x/X:0"));
  }
  BOOST_TEST(get_inputs_placeholder_by_name("right/x")->name() == "right/x/X:0");
  BOOST_TEST(get_inputs_placeholder_by_name("x")->name() == "left/x/X:0");
}

BOOST_AUTO_TEST_SUITE_END()
