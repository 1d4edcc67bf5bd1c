#include <tenon/features.hpp>

#include "support/malloc_counter.hpp"
#include "support/reference.hpp"

using namespace tenon;
using namespace support;

namespace {

const SparseArray<int> bags{{2, 0}, {}, {1}};
const Array<float, 3, 2> small_table{{1, 2}, {10, 20}, {100, 200}};

/// Each call looks up the next row of two lists of indices, in one table.
template <class T>
void check_six_steps(const char* name, const auto& optimizer, const MinimizeOptions& options = {}) {
  Reference<T> reference("sparse", name);
  const auto table = variable<T, 11, 19>("table");
  const auto turn = variable<int>("turn", {.initializer = zeros()});
  const auto look_up = [&](const char* list) {
    return embedding(gather(variable<int, 6, 3>(list, {.initializer = zeros()}), turn), table);
  };
  const auto loss = mean(square(tanh(look_up("first") * look_up("second")) - 0.25));
  reference.update = {minimize(loss, optimizer, options), assign(turn, turn + 1)};
  reference.calls = 6;
  BOOST_TEST_INFO(name);
  BOOST_TEST(reference.matches(loss));
}

/// The multiply-adds that a plan counts for the latest call, whatever its kernels are.
Index work_of(const detail::FunctionBase& function) {
  Index total = 0;
  for (const auto& task : function.plan().stage().tasks())
    total += function.plan().program()->steps[task.step].kernel.work(task.call);
  return total;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(sparse, FreshGraph)

BOOST_AUTO_TEST_CASE(lists_and_coordinates_make_the_same_array) {
  BOOST_TEST(close(bags.indices(), {0, 0, 0, 1, 2, 0}, 0));
  BOOST_TEST((bags.dense_shape() == Extents{3, 2}));
  using Indices = Array<std::int64_t, 3, 2>;
  const SparseArray<int> listed(Indices{{0, 3}, {0, 3}, {2, 1}}, {5, 6, 7}, {4, 4});
  BOOST_TEST(close(to_dense(listed, -1), {-1, -1, -1, 11, -1, -1, -1, -1, -1, 7, -1, -1, -1, -1, -1, -1}, 0));
  const auto build = [](const Indices& indices) { return [=] { SparseArray<int>(indices, {5, 6, 7}, {4, 4}); }; };
  BOOST_TEST(throws(build({{0, 0}, {0, 4}, {1, 0}}), {"index 1", "[0, 4]", "outside [4, 4]"}));
  BOOST_TEST(throws(build({{0, 0}, {2, 0}, {1, 0}}), {"index 2", "goes back"}));
}

BOOST_AUTO_TEST_CASE(strings_keep_their_shape_and_every_byte) {
  const StringArray<batch, 2> words{"a", "", std::string_view("x\0y", 3), "dd"};
  BOOST_TEST((words.extents() == Extents{2, 2}));
  BOOST_TEST(words(1, 0) == std::string_view("x\0y", 3));
  BOOST_TEST(throws([] { StringArray<batch, 2>{"a", "b", "c"}; }, {"3 strings", "do not fill"}));
  const auto text = string_placeholder<batch, 2>("text");
  auto echo = compile(inputs(text), outputs(text));
  BOOST_TEST(std::ranges::equal(echo(words), words));
  BOOST_TEST(echo(StringArray<batch, 2>()).empty());
}

BOOST_AUTO_TEST_CASE(a_sparse_placeholder_takes_any_number_of_entries) {
  const auto ids = sparse_placeholder<int>("ids");
  const auto other = sparse_placeholder<int>("other");
  auto add = compile(inputs(ids, other), outputs(to_dense<3>(ids) + (other | to_dense<3>(10))));
  BOOST_TEST(close(add(bags, SparseArray<int>{{1}, {1, 2, 3}, {}}), {3, 10, 10, 1, 2, 3, 11, 10, 10}, 0));
  BOOST_TEST(add(SparseArray<int>(), SparseArray<int>()).empty());
  BOOST_TEST(throws([&] { add(bags, SparseArray<int>{{1}, {2}}); }, {"batch", "ids", "other"}));
  BOOST_TEST(throws([&] { add(bags, SparseArray<int>{{}, {1, 2, 3, 4}, {}}); }, {"row 1", "column 3", "width is 3"}));
  BOOST_TEST(close(eval(to_dense<2>(ids), feed(ids, bags)), {2, 0, 0, 0, 1, 0}, 0));
  BOOST_TEST(close(eval(ids).values(), {2, 0, 1}, 0));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(bags_and_products_match_pytorch, T, FloatAndDouble) {
  {
    Reference<T> reference("sparse", "bag_mean");
    BOOST_TEST(reference.matches(sparse_placeholder<int>("ids") | embedding_bag<11, 19, Bag::mean, T>("bag")));
  }
  {
    Reference<T> reference("sparse", "bag_sum");
    BOOST_TEST(reference.matches(sparse_placeholder<int>("ids") | embedding_bag<11, 19, Bag::sum, T>("bag")));
  }
  Reference<T> reference("sparse", "product");
  const auto matrix = sparse_matrix<11>(sparse_placeholder<int>("ids"), sparse_placeholder<T>("weights"));
  BOOST_TEST(reference.matches(matmul(matrix, placeholder<T, 11, 5>("table"))));
}

BOOST_AUTO_TEST_CASE(a_long_bag_keeps_its_digits) {
  const auto ids = sparse_placeholder<int>("ids");
  const auto total = ids | embedding_bag<1, 1, Bag::sum>("bag", {.initializer = constant(0.1)});
  const SparseArray<int> bag{std::vector<int>(1 << 20)};
  BOOST_TEST(close(eval(total, feed(ids, bag)), {0.1 * (1 << 20)}));
}

BOOST_AUTO_TEST_CASE(the_ops_also_take_arrays_alone_or_beside_tensors) {
  const std::vector<double> means{50.5, 101, 0, 0, 10, 20};
  BOOST_TEST(close(embedding_bag(bags, small_table), means));
  BOOST_TEST(close(embedding_bag(bags, variable("table", small_table)), means));
  const auto ids = sparse_placeholder<int>();
  BOOST_TEST(close(eval(embedding_bag(ids, small_table), feed(ids, bags)), means));
  const SparseArray<float> weights{{0.5, 2}, {}, {-1}};
  BOOST_TEST(close(matmul(sparse_matrix<3>(bags, weights), small_table), {52, 104, 0, 0, -10, -20}));

  BOOST_TEST(
      throws([&] { matmul(sparse_matrix<4>(bags, weights), small_table); }, {"inner dimensions", "[3, 4]", "[3, 2]"}));
  BOOST_TEST(throws([&] { sparse_matrix<2>(bags, weights); }, {"sparse_matrix", "index 2", "size 2"}));
  BOOST_TEST(
      throws([&] { sparse_matrix<3>(bags, SparseArray<float>{{1}, {2}, {3}}); }, {"row 0", "2 indices", "1 values"}));
  BOOST_TEST(throws([&] { embedding_bag(SparseArray<int>{{0}, {-1}}, small_table); }, {"embedding_bag", "index -1"}));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(steps_on_rows_match_pytorch, T, FloatAndDouble) {
  const MinimizeOptions lazy{.lazy_rows = true};
  check_six_steps<T>("sparse_sgd", SGD{5});
  check_six_steps<T>("sparse_adam", Adam{.learning_rate = 0.05, .epsilon = 1e-30}, lazy);
  check_six_steps<T>("clipped_sgd", SGD{5}, {.clip_norm = 0.01});
  check_six_steps<T>("dense_adam", Adam{0.05});
  check_six_steps<T>("dense_decay", SGD{.learning_rate = 0.5, .weight_decay = 0.1});
  check_six_steps<T>("lazy_momentum", SGD{.learning_rate = 2, .momentum = 0.9, .weight_decay = 0.01}, lazy);
  check_six_steps<T>("lazy_adamw", AdamW{.learning_rate = 0.05, .weight_decay = 0.5}, lazy);
  check_six_steps<T>("lazy_rmsprop", RMSprop{.epsilon = 1e-4, .momentum = 0.5}, lazy);
}

BOOST_AUTO_TEST_CASE(a_step_of_a_bag_costs_by_its_rows_even_with_dropout_and_clipping) {
  constexpr int rows = 100'000;
  const auto ids = sparse_placeholder<int>("ids");
  const auto loss = mean(square(ids | (embedding_bag<rows, 4>("bag") | dropout(0.1) | dense<1>("fc"))));
  auto step = compile(inputs(ids), outputs(), minimize(loss, AdamW{}, {.clip_norm = 1}));
  auto whole = compile(inputs(ids), outputs(), minimize(loss, AdamW{}, {.lazy_rows = false}));
  const auto table = get_variable<float, rows, 4>("bag/W");
  const auto before = get_value(table);
  const SparseArray<int> more{{2, 0, 0}, {1, 1}, {1}};
  step(more);
  BOOST_TEST(allocations_in([&] { step.run(bags); }) == 0);
  BOOST_TEST(work_of(step) < rows / 10);
  BOOST_TEST(step.arena_bytes() < rows / 10);
  const auto after = get_value(table);
  BOOST_TEST(after(2, 0) != before(2, 0));
  BOOST_TEST(std::equal(&before(3, 0), before.end(), &after(3, 0)));

  BOOST_TEST(throws([&] { step(SparseArray<int>{{0}, {rows}}); }, {"index 100000"}));
  BOOST_TEST(close(table, after, 0));
  whole(bags);
  BOOST_TEST(work_of(whole) > rows);
  BOOST_TEST(get_value(table)(3, 0) != before(3, 0));
}

BOOST_AUTO_TEST_CASE(forty_features_may_share_one_table) {
  const auto table = variable("table", full<5000, 33>(0.0f));
  std::vector<SparseTensor<int>> features;
  std::vector<SparseArray<int>> data;
  Tensor<float> loss = add_op(Array<float>());
  for (int i = 0; i < 40; ++i) {
    loss = loss + sum(embedding_bag<Bag::sum>(features.emplace_back(sparse_placeholder<int>()), table));
    data.push_back({std::vector<int>(10 * i, i), {0}});
  }
  auto step = compile(inputs(features), outputs(), minimize(loss, SGD{1}), {.threads = 3});
  step(data);
  const auto after = get_value(table);
  for (int row = 0; row < 42; ++row) BOOST_TEST(after(row, 32) == (row == 0 ? -40 : row < 40 ? -10 * row : 0));
  BOOST_TEST(std::ranges::count_if(step.plan().program()->steps,
                                   [](const auto& each) { return each.kernel.traits().name == "sum_rows"; }) == 1);
}

BOOST_AUTO_TEST_CASE(a_table_with_another_use_gets_its_whole_gradient) {
  const auto table = variable("table", small_table);
  const auto ids = sparse_placeholder<int>();
  const auto loss = sum(embedding_bag<Bag::sum>(ids, table)) + sum(table * 0.5);
  compile(inputs(ids), outputs(), minimize(loss, SGD{1}))(SparseArray<int>{{1, 1}, {}});
  BOOST_TEST(close(table, {0.5, 1.5, 7.5, 17.5, 99.5, 199.5}, 0));
}

BOOST_AUTO_TEST_SUITE_END()
