#include <pthread.h>

#include <thread>

#include "support/support.hpp"

using namespace tenon;
using namespace support;

namespace {

struct TwoInputs : FreshGraph {
  Tensor<float, batch> a = placeholder<float, batch>("a");
  Tensor<float, batch> b = placeholder<float, batch>("b");
  Array<float, 2> values{1, 2};
  Runtime& runtime = graph.runtime();
};

void on_a_stack_of(std::size_t bytes, void (*task)()) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, bytes);
  pthread_t thread;
  const auto start = [](void* argument) -> void* {
    (*static_cast<void (**)()>(argument))();
    return nullptr;
  };
  BOOST_REQUIRE(pthread_create(&thread, &attributes, start, static_cast<void*>(&task)) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(graphs)

BOOST_AUTO_TEST_CASE(with_no_active_graph_ops_go_to_a_fallback_that_is_kept) {
  const auto x = placeholder<float>();
  const Graph given;
  const auto elsewhere = placeholder<float>("", given);
  BOOST_TEST((get_default_graph().contains(x) && given.contains(elsewhere * 2) && !given.contains(x)));
}

BOOST_AUTO_TEST_CASE(default_graphs_nest_survive_exceptions_and_belong_to_one_thread) {
  FreshGraph outer;
  BOOST_TEST(throws(
      [] {
        const FreshGraph inner;
        BOOST_TEST(&get_default_graph() == &inner.graph);
        get_variable("absent");
      },
      {"absent"}));
  BOOST_TEST(&get_default_graph() == &outer.graph);
  bool shared = true;
  std::thread([&] { shared = &get_default_graph() == &outer.graph; }).join();
  BOOST_TEST(!shared);
}

BOOST_AUTO_TEST_CASE(graphs_start_empty_and_share_nothing) {
  const FreshGraph first;
  const auto one = variable("w", Array<float>(1));
  const Scope scope("only_in_the_first");
  const FreshGraph second;
  BOOST_TEST(second.graph.size() == 0);
  const auto two = variable("w", Array<float>(2));
  BOOST_TEST((one.id() == two.id() && one.name() == two.name() && get_value(one).item() == 1));
}

BOOST_FIXTURE_TEST_CASE(an_op_gets_the_next_id_its_type_and_its_name, TwoInputs) {
  const Op op(add_op(a + b, "total"));
  BOOST_TEST((op.id() == 2 && op.type() == "Add" && op.name() == "total" && op.output().name() == "total:0"));
  BOOST_TEST((op.inputs().size() == 2 && op.inputs()[1].is(b)));
  BOOST_TEST((add_op(a, "alias").name() == "alias:0" && a.name() == "a:0"));
}

BOOST_FIXTURE_TEST_CASE(an_op_describes_its_attributes_and_shapes, FreshGraph) {
  const Op op(input<float, batch, 8, 8, 1>("x") | conv2d<4, 3, stride<2, 1>>("conv"));
  BOOST_TEST((op.type() == "Conv2d" && op.scope() == "conv" && op.output().dims() == Shape<batch, 4, 8, 4>::dims));
  BOOST_TEST((op.attributes().at(1).name == "stride" && op.attributes().at(1).values == std::vector<Index>{2, 1}));
}

BOOST_FIXTURE_TEST_CASE(generated_names_count_all_earlier_ops_of_the_type, TwoInputs) {
  BOOST_TEST((a + b).name() == "Add:0");
  BOOST_TEST(add_op(a + b, "sum").name() == "sum:0");
  BOOST_TEST((a + b).name() == "Add_2:0");
}

BOOST_FIXTURE_TEST_CASE(a_taken_name_gives_a_warning_and_generated_names_skip_taken_ones, TwoInputs) {
  std::string warning;
  graph.set_log([&](std::string_view line) { warning = line; });
  BOOST_TEST(add_op(a + b, "a").name() == "Add:0");
  BOOST_TEST(warning == "warning: the name a is taken, so this op is called Add");
  add_op(a * b, "Add_1");
  BOOST_TEST((a + b).name() == "Add_2:0");
}

BOOST_FIXTURE_TEST_CASE(a_change_of_mode_reaches_results_that_were_already_computed, TwoInputs) {
  const auto total = sum(dropout(a, 0.5));
  runtime.feed(a, full<1>(1.0F));
  BOOST_TEST(eval(total).item() == 1);
  runtime.set_mode(Mode::training);
  BOOST_TEST(std::abs(eval(total).item() - 1) == 1);  // dropped or doubled
  runtime.set_mode(Mode::inference);
  BOOST_TEST(eval(total).item() == 1);
}

BOOST_FIXTURE_TEST_CASE(get_op_refuses_an_unknown_id, TwoInputs) {
  BOOST_TEST(graph.get_op(1).output().is(b));
  BOOST_TEST(throws([&] { graph.get_op(2); }, {"no op with id 2"}));
  BOOST_TEST(throws([&] { graph.get_op(-1); }, {"no op with id -1"}));
}

BOOST_FIXTURE_TEST_CASE(derived_tensors_are_built_once_in_their_tensors_graph, FreshGraph) {
  const auto x = placeholder<int, batch, 3>("x");
  const FreshGraph other;
  const auto derive = [&] { return std::tuple{get_shape(x), get_size(x), get_rank(x), zeros_like(x), ones_like(x)}; };
  std::string names;
  for_each_leaf(derive(), [&](const AnyTensor& tensor) { names += tensor.name() + " "; });
  BOOST_TEST(names == "x_Shape:0 x_Size:0 x_Rank:0 x_ZerosLike:0 x_OnesLike:0 ");

  const std::size_t ops = graph.size();
  const auto [shape, size, rank, zeros, ones] = eval(derive(), feed(x, Array<int, 2, 3>{}));
  BOOST_TEST((graph.size() == ops && other.graph.size() == 0));
  BOOST_TEST((shape(0) == 2 && shape(1) == 3 && size.item() == 6 && rank.item() == 2));
  BOOST_TEST((zeros.size() == 6 && sum(zeros).item() == 0 && sum(ones).item() == 6));
}

BOOST_FIXTURE_TEST_CASE(evaluation_runs_only_what_is_needed_and_keeps_it, TwoInputs) {
  const auto inner = a * 2;
  const auto unneeded = inner + b;
  BOOST_TEST(close(eval(inner + 1, feed(a, values)), {3, 5}));
  BOOST_TEST((runtime.holds(inner.id()) && !runtime.holds(unneeded.id())));
  const auto version = inner.node()->storage->version;
  BOOST_TEST(close(inner, {2, 4}));
  BOOST_TEST(inner.node()->storage->version == version);
  BOOST_TEST(throws([&] { eval(unneeded); }, {"placeholder b has not been fed"}));

  compile(inputs(a, b), outputs(unneeded))(values * 5, values);
  BOOST_TEST((!runtime.holds(unneeded.id()) && eval(inner)(0) == 2));
}

BOOST_FIXTURE_TEST_CASE(tensors_of_two_graphs_do_not_mix_and_both_stay_usable, TwoInputs) {
  const FreshGraph other;
  const auto stranger = placeholder<float, batch>("stranger");
  BOOST_TEST(throws([&] { a + stranger; }, {"add", "two graphs", "stranger"}));
  BOOST_TEST(throws([&] { eval(a, feed(stranger, values)); }, {"two graphs"}));
  BOOST_TEST(throws([&] { gradient(a, stranger); }, {"two graphs"}));
  BOOST_TEST(throws([&] { compile(inputs(stranger), outputs(a)); }, {"two graphs"}));
  BOOST_TEST((graph.size() == 2 && other.graph.size() == 1));
  BOOST_TEST(throws([&] { expand_dims<1>(a) | dense<1>("fc"); }, {"dense", "two graphs"}));
  BOOST_TEST(get_all_variables().empty());
}

BOOST_FIXTURE_TEST_CASE(feeding_and_assigning_invalidate_what_depends_on_them, TwoInputs) {
  const auto w = variable("w", Array<float>(2));
  const auto y = sum(a * w);
  BOOST_TEST(eval(y, feed(a, values)).item() == 6);
  runtime.feed(a, Array<float, 3>{1, 1, 5});
  BOOST_TEST(eval(y).item() == 14);
  set_value(w, 3);
  BOOST_TEST(eval(y).item() == 21);
  compile(inputs(), outputs(), assign(w, w + 1))();
  BOOST_TEST(eval(y).item() == 28);
}

BOOST_FIXTURE_TEST_CASE(a_refused_evaluation_keeps_the_values_that_were_fed, TwoInputs) {
  const auto total = a + b;
  eval(total, feed(a, values), feed(b, values));
  BOOST_TEST(throws([&] { eval(total, feed(a, Array<float, 3>{})); }, {"batch", "[3]", "[2]"}));
  BOOST_TEST(close(total, {2, 4}));
}

BOOST_FIXTURE_TEST_CASE(a_variable_is_initialized_on_its_first_read_and_found_by_id, TwoInputs) {
  const auto w = variable<float, 3>("w");
  BOOST_TEST(!runtime.holds(w.id()));
  const auto first = runtime.get_variable_value<float, 3>(w.id());
  BOOST_TEST((runtime.holds(w.id()) && first(0) != 0 && w.node()->storage->version == 1));
  BOOST_TEST(close(runtime.get_variable_value<float, 3>(w.id()), first, 0));
  BOOST_TEST(throws([&] { runtime.get_variable_value<float, 3>(99); }, {"no op with id 99"}));
  BOOST_TEST(throws([&] { runtime.get_variable_value<float, 3>(a.id()); }, {"a:0 is not a variable"}));
}

BOOST_FIXTURE_TEST_CASE(a_value_set_by_id_is_checked_and_takes_the_initializers_place, TwoInputs) {
  const auto w = variable<float, 2>("w");
  runtime.set_variable_value(w.id(), values);
  BOOST_TEST(throws([&] { runtime.set_variable_value(w.id(), Array<float, 3>{}); }, {"[2]", "[3]"}));
  BOOST_TEST(throws([&] { runtime.set_variable_value(w.id(), Array<int, 2>{}); }, {"float", "int32"}));
  BOOST_TEST(throws([&] { runtime.set_variable_value(99, values); }, {"no op with id 99"}));
  BOOST_TEST(close(w, {1, 2}, 0));
}

BOOST_FIXTURE_TEST_CASE(reset_drops_results_and_feeds_but_not_variables, TwoInputs) {
  const auto w = variable<float>("w");
  const auto y = a * w;
  set_value(w, 3);
  eval(y, feed(a, values));
  runtime.reset();
  BOOST_TEST(!runtime.holds(y.id()));
  BOOST_TEST(throws([&] { eval(y); }, {"has not been fed"}));
  BOOST_TEST(close(eval(y, feed(a, values)), {3, 6}));
}

BOOST_AUTO_TEST_CASE(a_tensor_keeps_its_graph_alive_and_an_empty_one_says_so) {
  const auto survivor = [] {
    const FreshGraph fresh;
    return variable("w", Array<float>(2)) * 3;
  }();
  BOOST_TEST(eval(survivor + 1).item() == 7);
  BOOST_TEST(throws([] { Tensor<float>{} + 1; }, {"before anything was assigned"}));
}

BOOST_AUTO_TEST_CASE(twenty_thousand_ops_and_a_large_product_fit_in_a_small_stack) {
  static float result = 0;
  on_a_stack_of(std::size_t{256} * 1024, [] {
    const FreshGraph fresh;
    const auto x = variable("x", Array<float>(1));
    Tensor<float> total = x;
    while (fresh.graph.size() < 20'001) total = total + x;
    const auto slope = gradient(total, x);
    const auto ones = full<300, 300>(1.0F);
    result =
        compile(inputs(), outputs(slope))().item() + eval(total).item() + eval(relu(matmul(ones * x, ones)) + 1)(0, 0);
  });
  BOOST_TEST(result == 2 * 20'001 + 301);
}

BOOST_FIXTURE_TEST_CASE(a_loop_around_eval_releases_its_temporary_ops, FreshGraph) {
  const auto w = variable<float, 256, 1>("w", {.initializer = ones()});
  const auto kept_id = (w * 3).id();
  eval(w);
  const auto named_id = add_op(w * 2, "twice").id();
  const auto held = w * 5 + 1;
  Tensor<float, 256, 1> latest;
  for (int i = 0; i < 200; ++i) {
    latest = matmul(full<256, 256>(static_cast<float>(i)), w);  // a constant of 256 KiB
    BOOST_TEST_REQUIRE(eval(latest)(0, 0) == 256 * i);
  }
  BOOST_TEST(std::ranges::count_if(graph.data().nodes, [](const auto* node) { return node != nullptr; }) < 30);
  BOOST_TEST((graph.get_op(kept_id).type() == "Multiply" && graph.get_op(named_id).name() == "twice"));
  BOOST_TEST(eval(held)(0, 0) == 6);
  BOOST_TEST(throws([&] { graph.get_op(held.id() + 1); }, {"released"}));

  const std::size_t op_count = graph.size();
  for (int i = 0; i < 200; ++i) eval(matmul(full<256, 256>(1.0F), w));
  BOOST_TEST(graph.size() < op_count + 20);
}

BOOST_FIXTURE_TEST_CASE(a_name_that_is_not_utf8_is_refused, FreshGraph) {
  const auto x = input<float, 1>("caf\xC3\xA9");
  BOOST_TEST(throws([] { input<float>("caf\xE9"); }, {"caf\\xe9", "UTF-8"}));
  BOOST_TEST(throws([] { variable<float>("caf\xE9"); }, {"UTF-8"}));
  BOOST_TEST(throws([&] { x | relu("caf\xE9"); }, {"UTF-8"}));
  BOOST_TEST(throws([&] { add_op(x, "caf\xE9"); }, {"UTF-8"}));
}

BOOST_FIXTURE_TEST_CASE(a_derived_dim_keeps_its_formula_at_run_time, FreshGraph) {
  const auto x = input<float, batch, 4>("x");
  const Dim count = x.dims().size() + 1;
  BOOST_TEST(count.name() == "4*batch+1");
  BOOST_TEST((count / 2).name() == "2*batch");
  static_assert(std::same_as<shape_of<decltype(reshape<2 * batch, 2>(x))>, Shape<batch + batch, 2>>);
  const auto longer = input<float, batch * 4 + 1>("longer");
  auto add = compile(inputs(x, longer), outputs(sum(x) + sum(longer)));
  BOOST_TEST(add(full<2, 4>(1.0F), full<9>(1.0F)).item() == 17);
  BOOST_TEST(throws([&] { add(full<2, 4>(1.0F), full<8>(1.0F)); }, {"4*batch+1"}));
}

BOOST_AUTO_TEST_SUITE_END()
