#include <fenv.h>

#include <cstdio>
#include <set>
#include <sstream>

#include "fit/problem.hpp"
#include "fit/threaded_group.hpp"
#include "support/support.hpp"

namespace loop_test {

using namespace problem;
using support::close;
using support::Threaded;
using support::throws;

/// Fits one weight, from 0, to values. A step moves it by `rate` towards the batch's mean.
struct Level : support::FreshGraph {
  Tensor<float, batch> x = input<float, batch>("x");
  Variable<float> level = variable<float>("level", {.initializer = zeros()});
  Tensor<float> loss = mean(square(x - level)) / 2;

  static Dataset<Array<float, batch>> data(const std::vector<float>& values, Index size) {
    return dataset(values).batch(size);
  }

  Update descent(double rate) const { return minimize(loss, SGD{.learning_rate = rate}); }
};

/// What `action` writes to the file that it is given.
std::string logged(const std::function<void(std::FILE*)>& action) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::tmpfile(), std::fclose);
  action(file.get());
  std::string text(std::ftell(file.get()), ' ');
  BOOST_REQUIRE(std::fseek(file.get(), 0, SEEK_SET) == 0);
  BOOST_REQUIRE(std::fread(text.data(), 1, text.size(), file.get()) == text.size());
  return text;
}

BOOST_AUTO_TEST_SUITE(loop)

BOOST_FIXTURE_TEST_CASE(a_short_last_batch_weighs_by_its_examples, Level) {
  const Metrics metrics{{"loss", mean(x) + 0 * level}, {"count", sum(cast<int>(x > 0))}};
  const Scores scores = evaluate(inputs(x), metrics, data({1, 1, 4}, 2));
  BOOST_TEST(scores["loss"] == 2.0);
  BOOST_TEST(scores["count"] == 5.0 / 3);
  BOOST_TEST(scores.examples == 3);
  BOOST_TEST(fit(inputs(x), metrics, descent(0), data({1, 1, 4}, 2), {.log = nullptr}).epochs[0].training["loss"] == 2);
  BOOST_TEST(evaluate(inputs(x), {{"level", level + 3}}, data({1, 1, 4}, 2))["level"] == 3);
}

BOOST_AUTO_TEST_CASE(fit_learns_and_is_bit_for_bit_the_loop_by_hand) {
  std::string by_hand;
  double last_sum = 0;
  {
    const Model model;
    auto step =
        compile(inputs(model.x, model.label), outputs(model.loss, model.metrics[1].value.as<float>()), model.update);
    for (int epoch = 0; epoch < 20; ++epoch) {
      last_sum = 0;
      for (const auto& [x, y] : model.training)
        last_sum += std::get<0>(step(x, y)).item() * static_cast<double>(y.size());
    }
    by_hand = model.bits();
  }
  const Model model;
  const History history = model.fit({.epochs = 20});
  BOOST_TEST((model.bits() == by_hand));
  BOOST_TEST(history.steps == 160);
  BOOST_TEST(history.epochs.back().training["loss"] == last_sum / 59);
  BOOST_TEST(history.epochs.back().validation["accuracy"] > 0.7);
  BOOST_TEST(history.epochs.back().validation.values ==
             evaluate(inputs(model.x, model.label), model.metrics, model.validation).values);
}

BOOST_FIXTURE_TEST_CASE(a_dict_feeds_a_dict_of_inputs, Level) {
  const auto weight = input<float, batch>("weight");
  const auto data = dataset(dict(field<"w">(Array<float, 3>{1, 0, 2}), field<"x">(Array<float, 3>{1, 2, 4}))).batch(2);
  BOOST_TEST(evaluate(inputs(dict(field<"x">(x), field<"w">(weight))), mean(x * weight), data)["loss"] == 3);
}

BOOST_AUTO_TEST_CASE(accuracy_breaks_ties_as_argmax_does_and_counts_nan_as_wrong) {
  const Array<float, 5, 3> logits{{1, 3, 2}, {1, 3, 2}, {0, 0, 0}, {0, 0, 0}, {9, support::nan, 0}};
  const Array<int, 5> labels{1, 2, 0, 2, 0};
  BOOST_TEST(close(accuracy<per_example>(logits, labels), {1, 0, 1, 0, 0}));
  BOOST_TEST(close(top_k_accuracy<2>(logits, labels), {0.6}));
  BOOST_TEST(close(top_k_accuracy<3>(logits, labels), {0.8}));
  BOOST_TEST(throws([&] { eval(accuracy(logits, labels + 1)); }, {"accuracy", "3"}));
}

BOOST_FIXTURE_TEST_CASE(patience_stops_and_the_best_weights_come_back, Level) {
  // The level goes 4, 6, 7, 7.5, and so is nearest to the validation value after the second epoch.
  const History history = fit(inputs(x), loss, descent(0.5), data({8}, 1), data({6.25}, 1),
                              {.epochs = 9, .patience = 2, .keep_best = true, .log = nullptr});
  BOOST_TEST((history.ending == Ending::out_of_patience));
  BOOST_TEST(history.epochs.size() == 4U);
  BOOST_TEST(*history.best_epoch == 1);
  BOOST_TEST(close(level, {6}));
}

BOOST_FIXTURE_TEST_CASE(the_best_weights_come_back_from_a_run_that_throws, Level) {
  const auto on_epoch = [&](FitStatus& status) {
    if (status.position.epoch == 3) set_value(level, Array<float>(support::infinity));
  };
  BOOST_CHECK_THROW(
      fit(inputs(x), loss, descent(0.5), data({8}, 1), data({6.25}, 1),
          {.epochs = 9, .keep_best = true, .max_non_finite_steps = 1, .log = nullptr, .on_epoch = on_epoch}),
      NonFiniteStep);
  BOOST_TEST(close(level, {6}));
}

BOOST_FIXTURE_TEST_CASE(each_fit_takes_the_next_epochs_of_its_data, Level) {
  const auto values = dataset(Array<float, 7>{1, 2, 3, 4, 5, 6, 7}).shuffle(1).batch(1);
  std::vector<double> seen;
  const auto on_step = [&](FitStatus& status) { seen.push_back(status.scores["loss"]); };
  for (const Index epochs : {2, 1})
    fit(inputs(x), mean(x), descent(0), values, {.epochs = epochs, .log = nullptr, .on_step = on_step});
  for (const auto& one : values) seen.push_back(one(0));
  std::vector<double> expected;
  for (const Index epoch : {0, 1, 2, 3}) {
    for (const auto& one : values.epoch(epoch)) expected.push_back(one(0));
  }
  BOOST_TEST(seen == expected);
}

BOOST_FIXTURE_TEST_CASE(a_monitor_may_want_a_high_score_and_a_margin, Level) {
  // Training sees the levels 0, 4, 6, 7, 7.5.
  const History history = fit(inputs(x), {{"loss", loss}, {"level", level}}, descent(0.5), data({8}, 1),
                              {.epochs = 5, .monitor = highest("level", 1.6), .log = nullptr});
  BOOST_TEST(*history.best_epoch == 2);
  BOOST_TEST(close(level, {7.75}));
}

BOOST_FIXTURE_TEST_CASE(callbacks_see_scores_change_the_rate_and_stop, Level) {
  const auto rate = variable<float>("rate", {.initializer = constant(0.5), .trainable = false});
  std::vector<double> losses;
  const auto on_step = [&](FitStatus& status) {
    losses.push_back(status.scores["loss"]);
    status.stop = status.position == Position{1, 1};
  };
  const History history = fit(inputs(x), loss, minimize(loss, SGD{.learning_rate = rate}), data({8, 8}, 1),
                              {.epochs = 9, .log = nullptr, .on_step = on_step, .on_epoch = [&](FitStatus&) {
                                 set_value(rate, Array<float>(1));
                               }});
  BOOST_TEST(losses == (std::vector<double>{32, 8, 2}));
  BOOST_TEST((history.ending == Ending::callback));
  BOOST_TEST(history.epochs.size() == 1U);
  BOOST_TEST(close(level, {8}));
}

BOOST_AUTO_TEST_CASE(fit_raises_no_floating_point_signal) {
  const Model model;
  feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
  const Index step_count = model.fit({.epochs = 2}).steps;
  fedisableexcept(FE_ALL_EXCEPT);
  BOOST_TEST(step_count == 16);
}

BOOST_AUTO_TEST_CASE(a_non_finite_step_changes_nothing_and_is_reported) {
  // 1e30 overflows only the batch's variance, which leaves the loss finite.
  for (const float poison : {support::nan, support::infinity, 1e30F}) {
    Model model;
    model.training = model.training.map([poison](Points x, Labels y) {
      if (y.size() < 8) x(0, 0) = poison;
      return std::tuple(x, y);
    });
    std::vector<std::string> bits;
    History history;
    const std::string log = logged([&](std::FILE* file) {
      history = model.fit(
          {.epochs = 3, .max_non_finite_steps = 2, .on_step = [&](FitStatus&) { bits.push_back(model.bits()); }}, file);
    });
    for (std::size_t step = 1; step < bits.size(); ++step)
      BOOST_TEST((bits[step] == bits[step - 1]) == (step % 8 == 7));
    BOOST_TEST(history.skipped_steps == 3);
    BOOST_TEST(history.epochs[2].training.examples == 56);
    BOOST_TEST(std::isfinite(history.epochs[2].training["loss"]));
    BOOST_TEST(log.find("1 skipped as non-finite\nepoch 3/3  loss 0.") != log.npos, log);
    BOOST_TEST(log.find_first_of("\r\x1b") == log.npos);
  }
}

BOOST_FIXTURE_TEST_CASE(a_run_of_non_finite_steps_names_where_it_began, Level) {
  const auto failing = [&](const Tensor<float>& bad, float value) {
    return [=, this] {
      fit(inputs(x), bad, minimize(bad, Adam{}), data({value, value}, 1), {.epochs = 9, .log = nullptr});
    };
  };
  const Tensor<float> masked = mean(exp(log(x * 0)));  // minus infinity comes earlier, but does no harm
  const Tensor<float> fused = mean(x | layer("head", [&](auto value) { return tanh(sqrt(value + level) * 2); }));
  BOOST_TEST(throws(failing(masked + fused, -1), {"last 10 of 10 steps", "(sqrt, in scope head)"}));
  BOOST_TEST(throws(failing(loss, support::nan), {"the input x/X"}));
  BOOST_TEST(throws(failing(fused, 0), {"in scope head"}));  // a finite loss with an infinite slope
  BOOST_TEST(close(level, {0}));
  set_value(level, Array<float>(support::infinity));
  BOOST_TEST(throws(failing(loss, 1), {"the variable level"}));
}

BOOST_FIXTURE_TEST_CASE(the_guard_serves_a_loop_by_hand_and_sees_every_element, support::FreshGraph) {
  constexpr int size = 20'011;  // odd, and enough for two threads
  const auto slope = input<double, size>("slope");
  const auto w = variable<double, size>("w", {.initializer = zeros()});
  const Update update = apply_gradients<double>(SGD{.learning_rate = 1}, w, slope);
  auto step = compile(inputs(slope), outputs(), require_finite(sum(w), update), {.threads = 2});
  for (const int place : {0, 37, size / 2, size - 1}) {
    auto values = full<size>(1.0);
    values(place) = -support::infinity;
    BOOST_CHECK_THROW(step(values), NonFiniteStep);
  }
  step(full<size>(1.0));
  BOOST_TEST(close(sum(w), {-size}));
}

BOOST_AUTO_TEST_CASE(ranks_share_scores_skips_and_the_decision_to_stop) {
  std::vector<History> histories(3);
  std::FILE* logs[]{std::tmpfile(), std::tmpfile(), std::tmpfile()};
  Threaded::run(3, [&](Group& group) {
    const Level model;
    const Metrics metrics = mean(model.x) + 0 * model.level;
    const auto data = Level::data({1, 2, 3, 4, support::nan, 6, 9}, 3);
    const auto on_step = [&](FitStatus& status) { status.stop = group.rank() == 2 && status.history.steps == 4; };
    histories[group.rank()] = fit(inputs(model.x), metrics, model.descent(0), data, Level::data({1, 1, 4, 6}, 3),
                                  {.epochs = 5, .log = logs[group.rank()], .on_step = on_step, .group = &group});
  });
  for (int rank = 0; rank < 3; ++rank) {
    const History& history = histories[rank];
    BOOST_TEST(history.steps == 4);
    BOOST_TEST(history.skipped_steps == 1);
    BOOST_TEST(history.epochs[0].training["loss"] == 15.0 / 4);
    BOOST_TEST(history.epochs[0].validation["loss"] == 3);
    BOOST_TEST((std::ftell(logs[rank]) > 0) == (rank == 0));
    std::fclose(logs[rank]);
  }
}

BOOST_AUTO_TEST_CASE(ranks_and_epochs_drop_out_differently) {
  const auto masks = [] {
    std::vector<double> drawn(4);
    Threaded::run(2, [&](Group& group) {
      const Level model;
      const auto noise = input<float, batch, 64>("noise");
      const auto kept = variable<float>("kept", {.trainable = false});
      const auto on_epoch = [&](FitStatus& status) {
        drawn[2 * group.rank() + status.position.epoch - 1] = eval(kept).item();
      };
      const Array<float, 1, 64> row = support::random_array<float, 1, 64>(1);
      fit(inputs(noise), model.level, assign(kept, sum(dropout(noise, 0.5))), dataset(concat<0>(row, row)).batch(2),
          {.epochs = 2, .log = nullptr, .on_epoch = on_epoch, .group = &group});
    });
    return drawn;
  };
  const std::vector<double> first = masks();
  BOOST_TEST(std::set(first.begin(), first.end()).size() == 4U);
  BOOST_TEST(masks() == first);
}

BOOST_FIXTURE_TEST_CASE(a_non_finite_monitored_training_metric_is_an_error, Level) {
  const Metrics metrics{{"loss", loss}, {"root", mean(sqrt(x))}};
  const FitOptions options{.epochs = 3, .monitor = lowest("root"), .log = nullptr};
  BOOST_TEST(throws([&] { fit(inputs(x), metrics, descent(0.5), data({1, 4, -1}, 1), options); },
                    {"training metric root", "epoch 1, batch 3"}));
}

BOOST_AUTO_TEST_CASE(all_ranks_name_a_non_finite_validation_batch) {
  bool has_thrown[2]{};
  Threaded::run(2, [&](Group& group) {
    const Level model;
    const auto validation = Level::data({1, 2, 3, support::infinity, support::nan, 6}, 2);
    const auto train = [&] {
      fit(inputs(model.x), model.loss, model.descent(0.5), Level::data({1, 2}, 2), validation,
          {.log = nullptr, .group = &group});
    };
    has_thrown[group.rank()] = throws(train, {"validation metric loss", "validation batch 2"});
  });
  BOOST_TEST((has_thrown[0] && has_thrown[1]));
}

BOOST_FIXTURE_TEST_CASE(a_finished_schedule_is_rejected, Level) {
  for (const Schedule& schedule : {linear_decay(0.5, 2), cosine_decay(0.5, 2), exponential_decay(0.5, 1e-6)}) {
    const Update update = minimize(loss, SGD{.learning_rate = schedule});
    const auto train = [&](Index epochs) {
      fit(inputs(x), loss, {descent(0.1), update}, data({8}, 1), {.epochs = epochs, .log = nullptr});
    };
    train(1);
    BOOST_TEST(throws([&] { train(3); }, {"the learning rate is", "at step 2"}));
  }
}

BOOST_FIXTURE_TEST_CASE(repeated_calls_add_nothing_to_the_graph, Level) {
  const Update update = descent(0.5);
  const auto on_step = [&](FitStatus&) { BOOST_TEST(evaluate(inputs(x), loss, data({0, 0, 0}, 2)).examples == 3); };
  const auto train_and_count_nodes = [&] {
    const History history =
        fit(inputs(x), loss, update, data({8}, 1), data({1, 2}, 1), {.log = nullptr, .on_step = on_step});
    BOOST_TEST(history.epochs.at(0).validation.examples == 2);
    return graph.data().nodes.size() + graph.data().notes.size();
  };
  const std::size_t expected = train_and_count_nodes();
  BOOST_TEST(train_and_count_nodes() == expected);
  BOOST_TEST(close(level, {6}));
}

BOOST_FIXTURE_TEST_CASE(mistakes_are_named_before_any_step, Level) {
  const auto with = [&](const Metrics& metrics, FitOptions options, std::vector<float> validation = {1}) {
    return [=, this] { fit(inputs(x), metrics, descent(1), data({1}, 1), data(validation, 1), options); };
  };
  BOOST_TEST(throws(with(loss, {.monitor = highest("acuracy")}), {"no metric called acuracy", "{loss}"}));
  BOOST_TEST(throws(with({{"a", loss}, {"a", loss}}, {}), {"two metrics are called a"}));
  BOOST_TEST(throws(with({{"caf\xe9", loss}}, {}), {"caf\\xe9 is not UTF-8"}));
  BOOST_TEST(throws(with(loss, {.checkpoint_seconds = -0.5}), {"checkpoint_seconds", "got -0.5"}));
  std::istringstream text("1 2 3");
  const auto single_pass = dataset(std::views::istream<float>(text)).batch(1);
  BOOST_TEST(
      throws([&] { fit(inputs(x), loss, descent(1), data({1}, 1), single_pass); }, {"validation", "single-pass"}));
  BOOST_TEST(throws(with(Metrics(), {}), {"at least one metric"}));
  BOOST_TEST(throws(with(loss, {.patience = 0}), {"patience must be at least 1"}));
  BOOST_TEST(throws(with(loss, {.if_exists = IfExists::resume}), {"need a folder"}));
  BOOST_TEST(throws(with(loss, {}, {}), {"validation data is empty"}));
  BOOST_TEST(throws([&] { fit(inputs(x), loss, descent(1), data({}, 1)); }, {"training data is empty"}));
  BOOST_TEST(throws([&] { fit(inputs(x), loss, Update(), data({1}, 1)); }, {"update is empty"}));
  BOOST_TEST(throws([&] { evaluate(inputs(x), loss, data({}, 1)); }, {"data is empty"}));
  BOOST_TEST(close(level, {0}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace loop_test
