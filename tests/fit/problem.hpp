/// A small classifier with every kind of state: Adam on a schedule, batch statistics and dropout.
#pragma once

#include <string>

#include <tenon/fit.hpp>

namespace problem {

using namespace tenon;

using Points = Array<float, batch, 5>;
using Labels = Array<int, batch>;
using Batches = Dataset<std::tuple<Points, Labels>>;

/// The label is the place of the largest of the first three values.
inline auto examples(std::uint64_t seed, Index count) {
  Points points(count);
  Labels labels(count);
  Random random(seed);
  for (float& value : points) value = static_cast<float>(random.normal());
  for (Index i = 0; i < count; ++i) {
    const float* row = &points(i, 0);
    labels(i) = static_cast<int>(std::max_element(row, row + 3) - row);
  }
  return dataset(points, labels);
}

struct Model {
  Graph graph;
  DefaultGraphGuard guard{graph};
  Tensor<float, batch, 5> x = input<float, batch, 5>("x");
  Tensor<int, batch> label = target<int, batch>("label");
  Tensor<float, batch, 3> logits =
      x | dense<16>("hidden") | batch_norm("norm") | relu() | dropout(0.2) | dense<3>("out", {.restore = false});
  Tensor<float> loss = softmax_cross_entropy(logits, label);
  Metrics metrics{{"loss", loss}, {"accuracy", accuracy(logits, label)}};
  Update update = minimize(loss, Adam{.learning_rate = cosine_decay(0.03, 200, 0.003)});

  /// Eight batches, the last of them short.
  Batches training = examples(1, 59).shuffle(2).batch(8);
  Batches validation = examples(3, 21).batch(8);

  History fit(FitOptions options, std::FILE* log = nullptr) const {
    options.log = log;
    return tenon::fit(inputs(x, label), metrics, update, training, validation, options);
  }

  /// The bytes of every variable.
  std::string bits() const {
    std::string all;
    for (const AnyVariable& variable : get_collection<AnyVariable>(collection::global_variables, graph)) {
      const detail::Buffer values = variable.node()->storage->read();
      all.append(values.as<char>(), values.bytes());
    }
    return all;
  }
};

/// The bytes of every score and count.
inline std::string bits_of(const History& history) {
  std::string all = detail::join({history.steps, " ", history.skipped_steps, " ", history.best_epoch.value_or(-1)});
  for (const Epoch& epoch : history.epochs) {
    for (const Scores* scores : {&epoch.training, &epoch.validation})
      all.append(reinterpret_cast<const char*>(scores->values.data()), scores->values.size() * sizeof(double));
  }
  return all;
}

}  // namespace problem
