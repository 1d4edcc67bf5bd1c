#include <fcntl.h>
#include <stdlib.h>

#include <protozero/pbf_reader.hpp>

#include "fit/problem.hpp"
#include "io/files.hpp"

namespace reports_test {

using namespace problem;
using support::throws;

bool holds(const std::string& text, std::string_view part) {
  return text.find(part) != text.npos;
}

/// The message in field `number`.
protozero::pbf_reader inside(protozero::pbf_reader message, int number) {
  BOOST_REQUIRE(message.next(number));
  return message.get_message();
}

/// The summary values of the one event file in `folder`, by tag and step.
std::map<std::pair<std::string, Index>, std::string> values_in(const std::filesystem::path& folder) {
  const auto bytes = support::bytes_of(std::filesystem::directory_iterator(folder)->path());
  std::map<std::pair<std::string, Index>, std::string> values;
  std::uint64_t length = 0;
  for (std::size_t at = 0; at < bytes.size(); at += 16 + length) {
    std::memcpy(&length, &bytes[at], sizeof length);
    protozero::pbf_reader event(reinterpret_cast<const char*>(&bytes[at + 12]), length);
    BOOST_REQUIRE(event.next(2));
    const Index step = event.get_int64();
    if (!event.next(5)) continue;
    const std::string value(inside(event.get_message(), 1).data());
    values[{std::string(inside(protozero::pbf_reader(value), 1).data()), step}] = value;
  }
  return values;
}

double scalar_in(const std::string& value) {
  protozero::pbf_reader reader(value);
  BOOST_REQUIRE(reader.next(2));
  return reader.get_float();
}

BOOST_FIXTURE_TEST_SUITE(reports, support::Scratch)

BOOST_AUTO_TEST_CASE(the_curves_hold_the_history) {
  const History history = Model().fit({.epochs = 2, .folder = folder});
  const auto training = values_in(folder / "training");
  BOOST_TEST(scalar_in(training.at({"loss", 16})) == static_cast<float>(history.epochs[1].training["loss"]));
  BOOST_TEST(training.contains({"hidden/W", 8}));
  BOOST_TEST(scalar_in(values_in(folder / "validation").at({"accuracy", 8})) ==
             static_cast<float>(history.epochs[0].validation["accuracy"]));
}

BOOST_AUTO_TEST_CASE(a_metric_never_shares_its_tag) {
  Model model;
  model.metrics = {{"hidden/W", model.loss}, {"skipped_steps", model.loss + 5}};
  model.training = model.training.map([](Points x, Labels y) {
    if (y.size() < 8) x(0, 0) = support::nan;
    return std::tuple(x, y);
  });
  const Scores scores = model.fit({.folder = folder}).epochs.at(0).training;
  const auto training = values_in(folder / "training");
  for (const std::string& name : scores.names)
    BOOST_TEST(scalar_in(training.at({name, 8})) == static_cast<float>(scores[name]));
  BOOST_TEST(scalar_in(training.at({"skipped_steps/count", 8})) == 1);
  BOOST_TEST(training.contains({"hidden/W/histogram", 8}));
}

BOOST_AUTO_TEST_CASE(a_histogram_counts_the_finite_values) {
  {
    EventWriter events(folder);
    events.histogram("h", Array<float, 5>{-1, 0.55, support::nan, 2, 2}, 7);
    events.scalar("zero", 0, 7);
    BOOST_TEST(throws([&] { events.scalar("h\xff", 0, 7); }, {"h\\xff is not UTF-8"}));
    BOOST_TEST(throws([&] { events.scalar("h", 0, 8); }, {"already names a histogram"}));
  }
  const auto values = values_in(folder);
  BOOST_TEST(scalar_in(values.at({"zero", 7})) == 0);
  protozero::pbf_reader histogram = inside(protozero::pbf_reader(values.at({"h", 7})), 5);
  std::vector<double> numbers;
  while (histogram.next() && histogram.tag() < 6) numbers.push_back(histogram.get_double());
  BOOST_TEST(support::close(numbers, {-1, 2, 4, 3.55, 9.3025}));
  const auto edges = histogram.get_packed_double();
  BOOST_REQUIRE(histogram.next(7));
  numbers.clear();
  auto edge = edges.begin();
  for (const double count : histogram.get_packed_double())
    numbers.insert(numbers.end(), static_cast<Index>(count), *edge++);
  BOOST_TEST(support::close(numbers, {-0.9, 0.6, 2, 2}));
}

BOOST_AUTO_TEST_CASE(a_terminal_gets_a_bar_that_fits_it) {
  const int screen = ::posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK);
  BOOST_REQUIRE(screen >= 0 && ::grantpt(screen) == 0 && ::unlockpt(screen) == 0);
  std::FILE* terminal = ::fdopen(::open(::ptsname(screen), O_WRONLY | O_NOCTTY), "w");
  ::setenv("TERM", "xterm", 1);
  const auto shown = [&](unsigned short columns) {
    const winsize size{24, columns, 0, 0};
    ::ioctl(screen, TIOCSWINSZ, &size);
    {
      detail::Progress progress(terminal, 3, 40);
      const double now = detail::seconds_now() + 50;
      for (int step = 0; step < 10; ++step) progress.count(6000, now);
      progress.show({1, 10}, {{"loss"}, {0.25}}, 0, now);
    }
    std::string text;
    while (!text.ends_with("\r\x1b[K")) {
      if (char letter = 0; ::read(screen, &letter, 1) == 1) text += letter;
    }
    return text.substr(1, text.find('\x1b') - 1);
  };
  const std::string line = shown(78);
  BOOST_TEST(line.starts_with("epoch 2/3 [###.........] 10/40  loss 0.2500  1,"), line);
  BOOST_TEST(holds(line, "/s  5 min 5"), line);  // 70 steps of 5 seconds, and a little for the test itself
  BOOST_TEST(shown(30).size() == 29U);
  std::fclose(terminal);
  ::close(screen);
}

BOOST_AUTO_TEST_CASE(a_summary_counts_as_by_hand) {
  const auto image = input<float, batch, 8, 6, 3>("image");
  const Tensor logits = image | conv2d<4, 3>("conv") | batch_norm("norm") | relu() | dropout(0.5) | flatten() |
                        dense<5>("fc", {.trainable = false});
  const Summary table = summary(logits, {{batch, 2}});
  std::string names;
  for (const LayerSummary& layer : table.layers) names += layer.kind + " ";
  BOOST_TEST(names == "input conv2d batch_norm relu reshape dense ");
  BOOST_TEST(table.layers[1].flops == 2 * (2 * 8 * 6 * 4) * 27);
  BOOST_TEST(table.layers[1].output_bytes == 2 * 8 * 6 * 4 * 4);
  BOOST_TEST(table.parameters == 112 + 16 + 965);
  BOOST_TEST(table.trainable_parameters == count_parameters());
  BOOST_TEST(holds(table.text(), "[batch, 5]               965   3,840     40 B\n"), table.text());
}

BOOST_AUTO_TEST_CASE(a_summary_has_rows_for_layers_and_not_for_arithmetic) {
  const auto x = input<int, batch, 3>("x");
  const Tensor hidden = (cast<float>(x) / 255) | dense<3>("a") | relu() | dense<3>("b") | relu();
  const Tensor y = (hidden + hidden) | layer("squash", [](auto value) { return tanh(value * 2) + 1; });
  const Summary table = summary(y * variable<float, 3>("gain"));
  std::string names;
  for (const LayerSummary& layer : table.layers) names += layer.name + " ";
  BOOST_TEST(names == "x/X a relu b relu squash multiply ");
  BOOST_TEST(table.parameters == 12 + 12 + 3);
}

BOOST_AUTO_TEST_CASE(a_shared_layer_counts_its_weights_once_and_its_work_twice) {
  const auto x = input<float, batch, dim<"time">, 3>("x");
  const Scope scope(auto_reuse);
  const Tensor twice = x | dense<3>("fc") | tanh() | dense<3>("fc");
  const Summary table = summary(twice, {{dim<"time">, 7}});
  BOOST_TEST(table.layers.size() == 4U);
  BOOST_TEST(table.parameters == 12);
  BOOST_TEST(table.flops == 2 * 2 * 7 * 9);
  BOOST_TEST(throws([&] { summary(twice); }, {"time needs a size"}));
}

BOOST_AUTO_TEST_CASE(a_variable_counts_behind_an_op_that_only_hands_it_on) {
  const auto x = input<float, batch, 3>("x");
  BOOST_TEST(summary(x * stop_gradient(variable<float, 3>("scale"))).parameters == 3);
}

BOOST_AUTO_TEST_CASE(sparse_inputs_have_an_entry_for_each_example_unless_told) {
  const auto words = sparse_placeholder<std::string>("words");
  const Tensor topic = words | hash_buckets<50>() | embedding_bag<50, 4>("bag");
  const Tensor y = topic + matmul(sparse_placeholder<float>("counts"), variable<float, 9, 4>("W"));
  const Summary table = summary(y, {{batch, 3}});
  BOOST_TEST(table.parameters == 200 + 36);
  BOOST_TEST(table.flops == 2 * 3 * 4);
  BOOST_TEST(table.sizes == "batch = 3, entries = 3, bytes = 3");
  BOOST_TEST(summary(y, {{dim<"entries">, 70}}).flops == 2 * 70 * 4);
}

BOOST_AUTO_TEST_CASE(a_drawing_has_scopes_shapes_and_names_as_text) {
  const auto x = input<float, batch, 3>("x");
  const auto block = [](auto y) { return y + (y | dense<3>("\"]; a -> b &lt; \\N\n")); };
  const Tensor y = x | layer("outer/inner", block) | dense<2>("fc");
  const std::string dot = to_dot(y);
  BOOST_TEST(holds(dot, "label=\"outer\"\n  subgraph cluster1 { label=\"inner\"\n  n1 "), dot);
  BOOST_TEST(holds(dot, R"(n1 [label="\"]; a -> b &amp;lt; \\N\\x0a\ndense")"), dot);
  for (const char* edge : {"n0 -> n1 [label=\" [batch, 3]", "n0 -> n2", "n1 -> n2", "n3 -> out0 [label=\" [batch, 2]"})
    BOOST_TEST(holds(dot, edge), edge);
  BOOST_TEST(!holds(dot, "variable"));
  BOOST_TEST(holds(to_dot(y, {.every_op = true}), "\"W\\nvariable\""));
}

BOOST_AUTO_TEST_CASE(accuracy_does_not_count_ignored_labels) {
  const Array<float, 3, 2> scores{{1, 0}, {1, 0}, {1, 0}};
  BOOST_TEST(accuracy(scores, Array<int, 3>{0, -100, 1}).item() == 0.5);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace reports_test
