#include <unistd.h>

#include <cstdio>

#include "support/support.hpp"

using namespace tenon;
using namespace support;

namespace {

auto gain(const std::string& name, double start) {
  return layer(name, [=](auto x) { return x * variable<float>("gain", {.initializer = constant(start)}); });
}

auto head() {
  return flatten() | dense<32>("fc0") | relu() | dense<2, no_bias>("fc1");
}

static_assert(parameter_count<decltype(head()), Shape<batch, 4, 4, 8>> == 129 * 32 + 32 * 2);
static_assert(
    parameter_count<decltype(conv2d<8, 3>("c") | max_pool<2>() | layer("head", head())), Shape<batch, 8, 8, 1>> ==
    80 + 129 * 32 + 64);

template <class>
constexpr std::size_t length_of = 0;
template <class... Layers>
constexpr std::size_t length_of<Chain<Layers...>> = sizeof...(Layers);
static_assert(length_of<decltype(head() | (relu() | head()))> == 9);

struct Ones : FreshGraph {
  Tensor<float, 1, 2> x = add_op(Array<float, 1, 2>{{1, -2}}, "x");
};

std::string standard_output_of(const auto& action) {
  std::FILE* file = std::tmpfile();
  std::fflush(stdout);
  const int saved = dup(STDOUT_FILENO);
  dup2(fileno(file), STDOUT_FILENO);
  action();
  std::fflush(stdout);
  dup2(saved, STDOUT_FILENO);
  ::close(saved);
  std::string text(200, ' ');
  BOOST_REQUIRE(std::fseek(file, 0, SEEK_SET) == 0);
  text.resize(std::fread(text.data(), 1, text.size(), file));
  std::fclose(file);
  return text;
}

}  // namespace

template <>
inline constexpr auto tenon::registered_layer<"Gain"> = gain;

BOOST_FIXTURE_TEST_SUITE(chains, Ones)

BOOST_AUTO_TEST_CASE(each_step_returns_a_new_wrapper_so_chains_branch) {
  const auto trunk = LinearWrap(x).multiply(2);
  BOOST_TEST(close(trunk.relu()(), {2, 0}));
  BOOST_TEST(close(trunk.negate()(), {-2, 4}));
}

BOOST_AUTO_TEST_CASE(tensor_and_the_call_operator_return_the_result) {
  const auto wrapper = LinearWrap(x).dense<3>("fc");
  static_assert(std::same_as<decltype(wrapper()), Tensor<float, 1, 3>>);
  BOOST_TEST(wrapper().is(wrapper.tensor()));
}

BOOST_AUTO_TEST_CASE(apply_puts_the_tensor_first_and_apply2_second) {
  BOOST_TEST(close(LinearWrap(x).apply([](auto t, int a, int b) { return t * a + b; }, 2, 1)(), {3, -3}));
  BOOST_TEST(
      close(LinearWrap(x).apply2([](const char* name, auto t, int start) { return t | gain(name, start); }, "g", 3)(),
            {3, -6}));
  BOOST_TEST(get_all_variables().at(0).name() == "g/gain:0");
}

BOOST_AUTO_TEST_CASE(print_tensor_prints_one_line_and_evaluates_nothing) {
  const auto unfed = input<float, batch, 3>("unfed");
  Tensor<float, batch, 3> passed;
  BOOST_TEST(standard_output_of([&] { passed = LinearWrap(unfed).print_tensor()(); }) ==
             "unfed/X:0 [batch, 3] float\n");
  BOOST_TEST(passed.is(unfed));
}

BOOST_AUTO_TEST_CASE(a_named_layer_runs_in_its_scope_and_is_never_renumbered) {
  const auto y = x | gain("g", 2);
  BOOST_TEST(throws([&] { x | gain("g", 5); }, {"g/gain already exists"}));
  const Scope again(reuse);
  BOOST_TEST(close(y | gain("g", 5), {4, -8}));
}

BOOST_AUTO_TEST_CASE(a_layer_creates_its_variables_when_it_meets_its_input) {
  const auto model = head();
  BOOST_TEST(get_all_variables().empty());
  const Scope late("late");
  const auto y = model(x);
  const auto twice = y + y;
  BOOST_TEST((get_all_variables().size() == 3 && get_all_variables()[0].name() == "late/fc0/W:0"));
  BOOST_TEST((count_parameters() == parameter_count<decltype(model), Shape<1, 2>>));
}

BOOST_AUTO_TEST_CASE(a_layer_without_variables_opens_a_scope_only_if_named) {
  BOOST_TEST(Op(x | relu()).scope().empty());
  BOOST_TEST(Op(x | relu("act")).scope() == "act");
}

BOOST_AUTO_TEST_CASE(any_op_or_function_is_a_step) {
  BOOST_TEST(close(LinearWrap(x).apply(multiply(0.5)).apply(add(x)).sum<1>()(), {-1.5}));
  BOOST_TEST(close(x | leaky_relu() | [](const auto& t) { return t * 100; }, {100, -2}));
  BOOST_TEST(close(x | ([](auto t) { return t + 1; } | relu() | cast<int>()), {2, 0}));
}

BOOST_AUTO_TEST_CASE(a_wrapper_works_where_a_tensor_is_needed) {
  const auto wrapper = LinearWrap(x).relu();
  const Tensor deduced = LinearWrap(x).relu();
  BOOST_TEST(close((wrapper + deduced) | negate(), {-2, 0}));
  BOOST_TEST(close(compile(inputs(), outputs(wrapper))(), {1, 0}));
}

BOOST_AUTO_TEST_CASE(a_registered_layer_is_called_by_name) {
  BOOST_TEST(close(LinearWrap(x).call<"Gain">("g", 3)(), {3, -6}));
}

BOOST_AUTO_TEST_CASE(explicit_options_win_then_inner_scopes_key_by_key) {
  const auto first_weight = [](const char* name) { return get_value(get_variable<float, 2, 1>(name))(0, 0); };
  const auto outer = arg_scope({.initializer = constant(1), .trainable = false});
  x | dense<1>("outer");
  const auto inner = arg_scope({"dense", "conv2d"}, {.initializer = constant(2)});
  x | dense<1>("inner");
  LinearWrap(x).dense<1>("explicit", {.initializer = constant(3)});
  BOOST_TEST((first_weight("outer/W") == 1 && first_weight("inner/W") == 2 && first_weight("explicit/W") == 3));
  BOOST_TEST(get_all_trainable_variables().empty());
  BOOST_TEST(close(x | layer("other_kind", [](auto t) { return t * variable<float>("v"); }), {1, -2}));
}

BOOST_AUTO_TEST_CASE(an_exception_closes_the_scopes_it_passes) {
  const auto failing = layer("failing", [](auto t) {
    const auto defaults = arg_scope({.trainable = false});
    return t * get_variable<float>("absent");
  });
  BOOST_TEST(throws([&] { x | failing; }, {"absent"}));
  const auto after = variable<float>("after");
  BOOST_TEST((after.name() == "after:0" && after.trainable()));
}

BOOST_AUTO_TEST_CASE(a_layer_takes_a_variable_or_an_expression_and_without_variables_an_array) {
  const auto v = variable<float, 1, 2>("v");
  BOOST_TEST(eval((v | dense<3>("a")) + ((v * x) | dense<3>("b"))).size() == 3);
  const std::size_t ops = graph.size();
  BOOST_TEST(close(LinearWrap(Array<float, 2>{1, -2} * 2).apply(relu() | sum())(), {2}));
  BOOST_TEST(graph.size() == ops);
}

BOOST_AUTO_TEST_CASE(the_shape_log_is_silent_until_asked_and_names_each_layer_once) {
  std::vector<std::string> lines;
  graph.set_log([&](std::string_view line) { lines.emplace_back(line); });
  x | dense<3>("quiet");
  graph.log_shapes();
  const Scope shared("net", auto_reuse);
  for (int i = 0; i < 2; ++i) x | dense<3>("fc") | relu() | sum<1>("total");
  BOOST_TEST(lines == (std::vector<std::string>{"net/fc: [1, 2] -> [1, 3]", "net/total: [1, 3] -> [1]"}));
}

BOOST_AUTO_TEST_SUITE_END()
