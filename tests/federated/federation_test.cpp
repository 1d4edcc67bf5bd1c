#include <string>

#include "clients.hpp"

BOOST_AUTO_TEST_SUITE(federation)

using namespace tenon;
using clients::Regression;
using support::close;
using support::throws;

BOOST_AUTO_TEST_CASE(a_round_of_single_steps_is_one_step_on_all_the_examples) {
  Regression central;
  central.train_on(0, 30);

  Regression model;
  const RoundReport report = Federation(5).round([&](Index client) { return model.train(client); });
  BOOST_TEST(close(model.weights(), central.weights(), 1e-6));
  BOOST_TEST(report.clients == 5);
  BOOST_TEST(report.examples == 30);
  BOOST_TEST(report.non_finite.empty());
}

BOOST_AUTO_TEST_CASE(a_client_that_is_not_finite_has_no_weight_and_is_reported) {
  Regression central;
  central.train_on(0, 12);

  Regression model;
  std::string log;
  model.graph.set_log([&](std::string_view line) { log += line; });
  const RoundReport report = Federation(5).round([&](Index client) {
    const Index examples = model.train(client);
    if (client >= 3) model.spoil();
    return client == 4 ? 0 : examples;  // and so sits out, whatever it did
  });
  BOOST_TEST(close(model.weights(), central.weights(), 1e-6));
  BOOST_TEST(report.clients == 3);
  BOOST_TEST(report.examples == 12);
  BOOST_TEST(report.non_finite == std::vector<Index>{3});
  BOOST_TEST(log == "warning: client 3's change is not finite, and is left out");
}

BOOST_AUTO_TEST_CASE(a_round_with_no_good_client_or_with_an_exception_changes_nothing) {
  Regression model;
  model.graph.set_log([](std::string_view) {});
  const std::vector<double> before = model.weights();
  Federation federation(2);
  const RoundReport report = federation.round([&](Index) {
    model.spoil();
    return 1;
  });
  BOOST_TEST(report.non_finite.size() == 2);
  BOOST_TEST(model.weights() == before);

  const auto miscount = [&](Index client) { return model.train(client) * (client == 1 ? -1 : 1); };
  BOOST_TEST(throws([&] { federation.round(miscount); }, {"client 1 cannot have -4 examples"}));
  BOOST_TEST(model.weights() == before);
}

BOOST_FIXTURE_TEST_CASE(floats_move_by_the_server_rate_and_integers_stay, support::FreshGraph) {
  const auto statistic = variable("statistic", Array<double>(10), {.trainable = false});
  const auto counter = variable("counter", Array<int>(7));
  Federation(2, {.server_rate = 0.5}).round([&](Index client) {
    set_value(statistic, client == 0 ? 14 : 2);
    set_value(counter, 100);
    return client == 0 ? 1 : 3;
  });
  BOOST_TEST(close(statistic, {10 + 0.5 * (4 - 3 * 8) / 4}, 0));
  BOOST_TEST(close(counter, {7}, 0));
}

BOOST_FIXTURE_TEST_CASE(bad_settings_are_refused, support::FreshGraph) {
  BOOST_TEST(throws([] { Federation(0); }, {"at least 1 client, not 0"}));
  BOOST_TEST(throws([] { Federation(1, {.server_rate = support::nan}); }, {"server_rate"}));
  BOOST_TEST(throws([] { Federation(1); }, {"build the model first"}));
}

BOOST_AUTO_TEST_SUITE_END()
