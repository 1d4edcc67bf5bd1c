// Trains on Fashion-MNIST by federated averaging. The clients differ in size and in their mix of classes, and one is
// broken. One rank simulates them all, and several ranks share them out. The same command resumes a run.
// Usage: mpirun -n RANKS federated DATA_FOLDER CHECKPOINT
#include <cmath>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include <tenon/fit.hpp>
#include <tenon/io/checkpoint.hpp>
#include <tenon/mpi.hpp>

#include "fashion_mnist.hpp"

using namespace tenon;

namespace {

constexpr Index clients = 10;
constexpr Index broken_client = 7;
constexpr int rounds = 10;

using Images = Array<std::uint8_t, batch, 28, 28>;
using Labels = Array<int, batch>;

/// Half of each class goes to the client of that number, and the rest mostly to clients with low numbers.
std::vector<Index> rows_of(Index client, const Labels& labels) {
  std::vector<Index> rows;
  Random random(1);
  for (Index row = 0; row < labels.size(); ++row) {
    const double draw = random.uniform();
    const Index owner = random.uniform() < 0.5 ? labels(row) : static_cast<Index>(draw * draw * clients);
    if (owner == client) rows.push_back(row);
  }
  return rows;
}

auto examples_of(Index client, const Images& images, const Labels& labels) {
  const std::vector<Index> rows = rows_of(client, labels);
  Images own_images(rows.size());
  Labels own_labels(rows.size());
  for (Index i = 0; i < std::ssize(rows); ++i) {
    std::copy_n(&images(rows[i], 0, 0), 28 * 28, &own_images(i, 0, 0));
    own_labels(i) = labels(rows[i]);
  }
  return dataset(std::move(own_images), std::move(own_labels)).shuffle(client);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw Error("usage: federated DATA_FOLDER CHECKPOINT");
  const std::filesystem::path checkpoint = argv[2];
  mpi::Communicator world;

  auto image = input<std::uint8_t, batch, 28, 28>("image");
  auto label = target<int, batch>("label");
  Tensor logits = cast<float>(image) / 255 | flatten() | dense<128>("fc0") | relu() | dense<10>("fc1");
  const auto next_round = variable<int>("next_round", {.trainable = false});
  const Update update = minimize(softmax_cross_entropy(logits, label), SGD{.learning_rate = 0.1});
  if (world.rank() == 0 && std::filesystem::exists(checkpoint)) load(checkpoint);

  Federation federation(clients, {.group = &world});
  auto step = compile(inputs(image, label), outputs(), update);
  const auto [images, labels] = fashion_mnist::arrays(argv[1], "train");
  std::map<Index, decltype(examples_of(0, images, labels))> data;
  for (Index client = 0; client < clients; ++client) {
    if (federation.has(client)) data.emplace(client, examples_of(client, images, labels));
  }
  const auto test = fashion_mnist::examples(argv[1], "t10k").batch(256);
  const Metrics metrics{{"accuracy", accuracy(logits, label)}};

  for (int round = get_value(next_round)(); round < rounds; ++round) {
    const RoundReport report = federation.round([&](Index client) {
      for (const auto& [x, y] : data.at(client).batch(32).epoch(round)) step(x, y);
      if (client == broken_client) set_value(get_variable<float, 10>("fc1/b"), full<10>(std::nanf("")));
      return data.at(client).size();
    });
    set_value(next_round, round + 1);
    const Scores scores = evaluate(inputs(image, label), metrics, test, {.group = &world});
    if (world.rank() != 0) continue;
    save(checkpoint);
    std::printf("round %d: %td clients, %td examples, test accuracy %.1f%%\n", round + 1, report.clients,
                report.examples, 100 * scores["accuracy"]);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "federated: %s\n", error.what());
  return 1;
}
