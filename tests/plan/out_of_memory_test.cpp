#include "support/malloc_counter.hpp"
#include "support/support.hpp"

using namespace tenon;
using namespace support;

namespace {

using Rows = Array<float, batch, 2>;

struct Arrays {
  Rows small = full<batch, 2>(1.0F, 1);
  Rows large = full<batch, 2>(2.0F, 3);
};

/// Each step adds the sum of the inputs to `total`.
struct Model : FreshGraph {
  Tensor<float, batch, 2> x = input<float, batch, 2>("x");
  Variable<float, 2, 2> w = variable<float, 2, 2>("w", {.initializer = constant(2)});
  Variable<float> total = variable<float>("total", {.initializer = zeros()});
  Tensor<float, batch, 2> y = matmul(x, w) + 1;
  Update update = assign(total, total + sum(x));

  auto compiled() const { return compile(inputs(x), outputs(y), update); }
};

/// It has run once, on `small`.
struct Running : Model, Arrays {
  Function<Inputs<Tensor<float, batch, 2>>, Outputs<Tensor<float, batch, 2>>> step = compiled();
  Rows result = large;

  Running() { step(small); }
};

void check_still_runs(Running& state) {
  BOOST_TEST(get_value(state.total).item() == 2);
  BOOST_TEST(close(state.step(state.small), {5, 5}, 0));
  BOOST_TEST(close(state.step(state.large), {9, 9, 9, 9, 9, 9}, 0));
}

void make_variable(FreshGraph&) {
  variable<float, batch>(
      "a_name_too_long_to_be_stored_inline",
      {.initializer = full<batch>(3.0F, 2), .regularizer = l2(1), .restore = false, .sizes = {{batch, 2}}});
}

}  // namespace

BOOST_AUTO_TEST_SUITE(out_of_memory)

BOOST_AUTO_TEST_CASE(an_array_keeps_its_values) {
  const auto check = [](Arrays& state) {
    BOOST_TEST(close(state.small, {1, 1}, 0));
    BOOST_TEST(close(state.small = state.large + 1, {3, 3, 3, 3, 3, 3}, 0));
  };
  BOOST_TEST(with_each_allocation_failing<Arrays>([](Arrays& state) { state.small = state.large * 2; }, check) > 0);
  BOOST_TEST(with_each_allocation_failing<Arrays>([](Arrays& state) { state.small = Rows(9); }, check) > 0);
  const auto write_under_an_expression = [](Arrays& state) {
    const auto held = state.small + 1;
    state.small(0, 0) = 7;
  };
  BOOST_TEST(with_each_allocation_failing<Arrays>(write_under_an_expression, check) > 0);
}

BOOST_AUTO_TEST_CASE(a_variable_is_made_whole_or_not_at_all) {
  const auto check = [](FreshGraph& state) {
    BOOST_TEST(get_all_variables().empty());
    state.graph.runtime().reset();  // visits every node
    make_variable(state);
    for (const auto key : {collection::global_variables, collection::model_variables, collection::trainable_variables,
                           collection::excluded_from_restore, collection::regularization_losses})
      BOOST_TEST(get_collection<AnyTensor>(key).size() == 1U);
  };
  BOOST_TEST(with_each_allocation_failing<FreshGraph>(make_variable, check) > 0);
}

BOOST_AUTO_TEST_CASE(a_variable_gets_its_first_value_or_a_new_one_at_the_next_try) {
  const auto check = [](Model& model) { BOOST_TEST(close(get_value(model.w), {2, 2, 2, 2}, 0)); };
  BOOST_TEST(with_each_allocation_failing<Model>([](Model& model) { get_value(model.w); }, check) > 0);
  const auto set = [](Model& model) { set_value(model.w, Array<float, 2, 2>{}); };
  BOOST_TEST(with_each_allocation_failing<Model>(set, check) > 0);
}

BOOST_AUTO_TEST_CASE(a_graph_compiles_at_the_next_try) {
  const auto check = [](Model& model) { BOOST_TEST(close(model.compiled()(Arrays().small), {5, 5}, 0)); };
  BOOST_TEST(with_each_allocation_failing<Model>([](Model& model) { model.compiled(); }, check) > 0);
}

BOOST_AUTO_TEST_CASE(a_call_that_cannot_grow_the_arena_updates_nothing) {
  const auto call = [](Running& state) { state.step.run(state.large, state.result); };
  BOOST_TEST(with_each_allocation_failing<Running>(call, check_still_runs) > 0);
}

BOOST_AUTO_TEST_CASE(a_function_outlasts_a_failed_reservation_or_copy) {
  const auto reserve = [](Running& state) { state.step.reserve(batch, 100); };
  BOOST_TEST(with_each_allocation_failing<Running>(reserve, check_still_runs) > 0);
  const auto replace = [](Running& state) { state.step = state.step.snapshot(); };
  BOOST_TEST(with_each_allocation_failing<Running>(replace, check_still_runs) > 0);
}

BOOST_AUTO_TEST_SUITE_END()
