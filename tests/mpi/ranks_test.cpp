// Each rank also trains the model alone, on the whole batches, and compares. Sums in another order differ by
// rounding, far within `close`'s 1e-5.
#include <numeric>

#include "federated/clients.hpp"
#include "models.hpp"

BOOST_AUTO_TEST_SUITE(ranks)

using namespace tenon;
using models::batches;
using models::Classifier;
using support::close;
using support::throws;

struct World {
  mpi::Communicator world;
  bool is_last = world.rank() == world.size() - 1;

  bool is_on_every_rank(const std::vector<double>& values) {
    std::vector<double> first = values;
    world.broadcast(std::as_writable_bytes(std::span(first)), 0);
    return !detail::on_any_rank(world, first != values);
  }

  /// Ranks start from different weights, so only the broadcast can make them match.
  void check_against_one_process(const auto& optimizer, const MinimizeOptions& options, Index bucket_bytes) {
    Classifier alone;
    const History expected = alone.fit(minimize(alone.loss, optimizer, options), {.epochs = 3});
    Classifier model(Classifier::plain, world.rank());
    const auto parallel = mpi::data_parallel(optimizer, world, {.bucket_bytes = bucket_bytes});
    const History history = model.fit(minimize(model.loss, parallel, options), {.epochs = 3});
    BOOST_TEST(close(model.values(), alone.values()));
    BOOST_TEST(is_on_every_rank(model.values()));
    BOOST_TEST(history.skipped_steps == 0);
    BOOST_TEST(history.epochs[2].training.examples == 25);
    BOOST_TEST(close(history.epochs[2].training.values, expected.epochs[2].training.values));
    BOOST_TEST(close(history.epochs[2].validation.values, expected.epochs[2].validation.values));
  }
};

/// One example of the second batch is NaN.
auto spoiled_batches() {
  Array<float, batch, 5> points = support::random_array<float, batch, 5>(1, 17);
  points(15, 0) = support::nan;
  return dataset(points, Array<int, batch>(17)).batch(8);
}

BOOST_FIXTURE_TEST_CASE(ranks_match_one_process, World) {
  BOOST_REQUIRE(world.size() > 1);
  check_against_one_process(SGD{.learning_rate = 0.1}, {}, 1);
  check_against_one_process(SGD{.learning_rate = 0.1, .momentum = 0.9}, {.clip_norm = 0.2}, 100);
  check_against_one_process(Adam{.learning_rate = 0.01, .weight_decay = 0.1}, {}, 1 << 20);
  check_against_one_process(AdamW{.learning_rate = 0.01}, {.clip_norm = 0.2, .lazy_rows = true}, 100);
}

BOOST_FIXTURE_TEST_CASE(a_part_of_the_world_trains_by_itself, World) {
  MPI_Comm part = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, world.rank() == 0 ? 0 : 1, 0, &part);
  mpi::Communicator ranks(part);
  MPI_Comm_free(&part);
  BOOST_TEST(ranks.size() == (world.rank() == 0 ? 1 : world.size() - 1));

  const SGD sgd{.learning_rate = world.rank() == 0 ? 0.1 : 0.2};
  Classifier alone;
  alone.fit(minimize(alone.loss, sgd), {});
  Classifier model;
  model.fit(minimize(model.loss, mpi::data_parallel(sgd, ranks)), {});
  BOOST_TEST(close(model.values(), alone.values()));
}

BOOST_FIXTURE_TEST_CASE(gradients_set_off_during_the_backward_pass_and_are_awaited_after_it, World) {
  const Classifier model;
  const auto step =
      compile(inputs(model.x, model.label), outputs(), minimize(model.loss, mpi::data_parallel(SGD{}, world)));
  std::string order;
  for (const detail::Step& each : step.plan().program()->steps) {
    const std::string_view op = each.kernel.traits().name;
    if (each.runs() && op == "send_gradient") order += 's';
    if (each.runs() && op == "mean_over_ranks") order += 'm';
    if (each.runs() && op.starts_with("matmul") && each.scope == "hidden") order += 'H';
  }
  // The first layer's weight gradient comes after the other four have left.
  BOOST_TEST(order.ends_with("ssssHsmmmmm"), order);
}

BOOST_FIXTURE_TEST_CASE(running_statistics_are_those_of_the_whole_batches, World) {
  // The norm is on the input, so its statistics do not depend on the weights, which do differ from one process's.
  Classifier alone(Classifier::with_batch_norm);
  alone.fit(minimize(alone.loss, SGD{}), {.epochs = 2});
  Classifier model(Classifier::with_batch_norm);
  const History history = model.fit(minimize(model.loss, mpi::data_parallel(SGD{}, world)), {.epochs = 2});
  BOOST_TEST(history.skipped_steps == 0);
  BOOST_TEST(model.values("norm/moving").size() == 10);
  BOOST_TEST(close(model.values("norm/moving"), alone.values("norm/moving")));
  BOOST_TEST(is_on_every_rank(model.values()));
}

BOOST_FIXTURE_TEST_CASE(ranks_drop_different_elements, World) {
  const Classifier model(Classifier::with_dropout);
  auto step = compile(inputs(model.x, model.label), outputs(model.loss),
                      minimize(model.loss, mpi::data_parallel(SGD{}, world)));
  const auto [x, label] = *batches().begin();
  BOOST_TEST(!is_on_every_rank(support::values_of(step(x, label))));
  BOOST_TEST(is_on_every_rank(model.values()));
}

BOOST_FIXTURE_TEST_CASE(a_run_with_dropout_resumes_bit_for_bit, World) {
  std::string folder = std::filesystem::temp_directory_path() / "tenon-XXXXXX";
  if (world.rank() == 0) BOOST_REQUIRE(::mkdtemp(folder.data()));
  folder = detail::text_of_rank(world, 0, folder);
  const auto run = [&](const FitOptions& options) {
    const Classifier model(Classifier::with_dropout);
    model.fit(minimize(model.loss, mpi::data_parallel(Adam{}, world)), options);
    return model.values();
  };
  run({.epochs = 1, .folder = folder});
  BOOST_TEST(run({.epochs = 2, .folder = folder, .if_exists = IfExists::resume}) == run({.epochs = 2}));
  if (world.rank() == 0) std::filesystem::remove_all(folder);
}

BOOST_FIXTURE_TEST_CASE(ranks_that_profile_a_step_stay_in_step, World) {
  const Classifier model;
  auto step = compile(inputs(model.x, model.label), outputs(model.loss),
                      minimize(model.loss, mpi::data_parallel(SGD{}, world)));
  const auto [x, label] = *batches(world.rank()).begin();
  profile(step, x, label);
  step(x, label);
  BOOST_TEST(is_on_every_rank(model.values()));
}

BOOST_FIXTURE_TEST_CASE(a_step_that_is_not_finite_on_one_rank_is_skipped_on_all, World) {
  Classifier alone;
  alone.fit(minimize(alone.loss, SGD{0.1}), {}, spoiled_batches());

  Classifier fitted;
  const Update update = minimize(fitted.loss, mpi::data_parallel(SGD{0.1}, world));
  BOOST_TEST(fitted.fit(update, {}, spoiled_batches()).skipped_steps == 1);
  BOOST_TEST(close(fitted.values(), alone.values()));
  const char* culprit = is_last ? "the input x" : "on another rank";
  BOOST_TEST(throws([&] { fitted.fit(update, {.max_non_finite_steps = 1}, spoiled_batches()); }, {culprit}));

  Classifier by_hand;
  auto step = compile(inputs(by_hand.x, by_hand.label), outputs(),
                      require_finite(by_hand.loss, minimize(by_hand.loss, mpi::data_parallel(SGD{0.1}, world))));
  int refused = 0;
  for (const auto& [x, label] : spoiled_batches().shard(world.rank(), world.size())) {
    try {
      step(x, label);
    } catch (const NonFiniteStep&) {
      ++refused;
    }
  }
  BOOST_TEST(refused == 1);
  BOOST_TEST(close(by_hand.values(), alone.values()));
}

BOOST_FIXTURE_TEST_CASE(given_gradients_are_weighted_as_asked_in_a_function_that_outlives_its_graph, World) {
  Function<Inputs<Tensor<double>>, Outputs<Tensor<double>>> step;
  {
    const support::FreshGraph fresh;
    const auto w = variable("w", Array<double>(0));
    const auto given = input<double>("given");
    const auto parallel = mpi::data_parallel(SGD{1}, world, {.weight = given});
    step = compile(inputs(given), outputs(Tensor<double>(w)),
                   apply_gradients<double>(parallel, std::tuple(w), std::tuple(given)));
  }
  step(world.rank() + 1);
  // The sum of the squares of 1 to n, over their sum.
  BOOST_TEST(close(step(0), {-(2 * world.size() + 1) / 3.0}, 1e-15));
}

BOOST_FIXTURE_TEST_CASE(every_rank_names_what_differs, World) {
  const auto refuses = [&](const auto& change, double rate, std::string_view words) {
    const Classifier model;
    change();
    return throws([&] { std::ignore = minimize(model.loss, mpi::data_parallel(SGD{rate}, world)); }, {words});
  };
  const auto by_shape = [&] { is_last ? AnyVariable(variable<float, 2, 3>("v")) : variable<float, 3, 2>("v"); };
  BOOST_TEST(refuses(by_shape, 1, "the variable v is float [3, 2] on rank 0 but float [2, 3] on rank"));
  const auto by_freezing = [&] { variable<float>("v", {.trainable = is_last}); };
  BOOST_TEST(refuses(by_freezing, 1, "the variable v is untrainable float [] on rank 0 but float []"));
  BOOST_TEST(refuses([] {}, is_last ? 2 : 1, "the learning rate is 1 on rank 0 but 2"));
}

BOOST_FIXTURE_TEST_CASE(weights_set_on_one_rank_must_be_broadcast, World) {
  Classifier model;
  const Update update = minimize(model.loss, mpi::data_parallel(SGD{}, world));
  if (world.rank() == 0) set_value(get_variable<float, 3>("out/b"), Array<float, 3>{1, 2, 3});
  BOOST_TEST(throws([&] { model.fit(update, {}); }, {"out/b", "call broadcast_variables"}));
  broadcast_variables(world);
  BOOST_TEST(close(model.values("out/b"), {1, 2, 3}, 0));
  BOOST_TEST(model.fit(update, {}).steps == 4);
}

BOOST_FIXTURE_TEST_CASE(misuse_is_refused, World) {
  const Classifier model;
  BOOST_TEST(throws([&] { model.fit(minimize(model.loss, SGD{}), {.group = &world}); }, {"mpi::data_parallel"}));
  BOOST_TEST(throws([] { const mpi::Communicator none(MPI_COMM_NULL); }, {"MPI_COMM_NULL"}));
  BOOST_TEST(throws([&] { mpi::data_parallel(SGD{}, world, {.weight = model.x}); }, {"scalar, not [batch, 5]"}));
  BOOST_TEST(throws([&] { (void)minimize(sum(model.x), mpi::data_parallel(SGD{}, world)); }, {"a sum over the batch"}));
  const Update orphan = minimize(model.loss, mpi::data_parallel(SGD{}, mpi::Communicator()));
  BOOST_TEST(throws([&] { model.fit(orphan, {}); }, {"must outlive"}));
}

BOOST_FIXTURE_TEST_CASE(ranks_on_a_host_divide_its_cores, World) {
  const std::vector<int> usable = detail::usable_cores();
  const int cores = std::accumulate(usable.begin(), usable.end(), 0);
  const Classifier model;
  const int threads = compile(inputs(model.x, model.label), outputs(model.loss)).plan().program()->threads;
  BOOST_TEST(threads <= std::max(1, cores / world.size()));

  using List = std::vector<int>;
  BOOST_TEST(detail::share_of_cores(List(6, 1), List(6, 3)) == 2);
  BOOST_TEST(detail::share_of_cores(List{1, 1, 1, 1, 0, 0}, List{1, 1, 2, 2, 1, 1}) == 3);
}

BOOST_FIXTURE_TEST_CASE(clients_on_ranks_match_clients_in_one_process, World) {
  const auto run = [](Group* group) {
    clients::Regression model;
    model.graph.set_log([](std::string_view) {});
    Federation federation(5, {.group = group});
    for (int round = 0; round < 3; ++round) {
      const RoundReport report = federation.round([&](Index client) {
        BOOST_TEST(federation.has(client));
        if (client == 1) model.spoil();
        return model.train(client);
      });
      BOOST_TEST(report.examples == 26);
      BOOST_TEST(report.non_finite == std::vector<Index>{1});
    }
    return model.weights();
  };
  const std::vector<double> weights = run(&world);
  BOOST_TEST(close(weights, run(nullptr)));
  BOOST_TEST(is_on_every_rank(weights));
}

BOOST_AUTO_TEST_SUITE_END()
