/// Small models that the tests train both on one process and on several.
#pragma once

#include <tenon/fit.hpp>
#include <tenon/mpi.hpp>

#include "support/support.hpp"

namespace models {

using namespace tenon;

/// 25 examples in batches of 8: on three ranks the shares are uneven, and the last batch leaves all but one empty.
inline auto batches(std::uint64_t seed = 1) {
  Array<int, batch> labels(25);
  for (Index i = 0; i < 25; ++i) labels(i) = static_cast<int>(i * i % 5 % 3);
  return dataset(support::random_array<float, batch, 5>(seed, 25), labels).shuffle(2).batch(8);
}

struct Classifier {
  enum Extra { plain, with_batch_norm, with_dropout };

  Graph graph;
  DefaultGraphGuard guard{graph};
  Tensor<float, batch, 5> x = input<float, batch, 5>("x");
  Tensor<int, batch> label = target<int, batch>("label");
  Tensor<float> loss;
  Metrics metrics;

  explicit Classifier(Extra extra = plain, std::uint64_t seed = 0) {
    graph.set_random_seed(seed);
    Tensor features = x;
    if (extra == with_batch_norm) features = features | batch_norm("norm");
    if (extra == with_dropout) features = features | dropout(0.5);
    Tensor hidden = features | dense<7>("hidden", {.regularizer = l2(0.1)}) | tanh();
    hidden = hidden + (argmax<1>(x) | embedding<5, 7>("table"));
    const Tensor logits = hidden | dense<3>("out");
    loss = softmax_cross_entropy(logits, label);
    metrics = {{"loss", loss}, {"accuracy", accuracy(logits, label)}};
  }

  History fit(const Update& update, FitOptions options, const decltype(batches())& training = batches()) const {
    options.log = nullptr;
    return tenon::fit(inputs(x, label), metrics, update, training, batches(3), options);
  }

  /// Every variable whose name starts with `prefix`, the optimizer's too.
  std::vector<double> values(std::string_view prefix = "") const {
    std::vector<double> all;
    for (const AnyVariable& variable : get_all_variables(graph)) {
      const detail::Buffer stored = variable.node()->storage->read();
      if (stored.dtype == dtype<float> && variable.name().starts_with(prefix))
        all.insert(all.end(), stored.as<float>(), stored.as<float>() + stored.shape.size());
    }
    return all;
  }
};

/// Trains until told to fail, and then as `how` says. See failures.sh.
int run_job(std::string_view how, const std::filesystem::path& folder);

}  // namespace models
