/// Federated averaging: in each round every client trains from the same weights, and these then move by the mean of
/// the clients' changes, weighted by their examples.
///
/// A process trains its clients in turn on one graph, so its memory does not grow with their number.
#pragma once

#include <cmath>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include <tenon/core/format.hpp>
#include <tenon/federated/round_start.hpp>
#include <tenon/fit/replicas.hpp>
#include <tenon/ops/non_finite.hpp>

namespace tenon {

struct FederationOptions {
  /// The processes among which the clients are dealt. Without it, this one has them all.
  Group* group = nullptr;

  /// Multiplies the mean change.
  double server_rate = 1;
};

/// The same on every rank.
struct RoundReport {
  Index clients = 0;   ///< those in the mean
  Index examples = 0;  ///< theirs

  /// The clients whose change was not finite, and so had no weight.
  std::vector<Index> non_finite{};
};

class Federation {
 public:
  /// Every rank makes one, once the model is built. They start from rank 0's weights.
  explicit Federation(Index clients, const FederationOptions& options = {}, const Graph& graph = get_default_graph())
      : clients_(clients),
        server_rate_(options.server_rate),
        group_(detail::or_alone(options.group)),
        graph_(graph.data().shared_from_this()) {
    using namespace detail;
    require_agreement("Federation", group_,
                      {{"the number of clients", join({clients})}, {"server_rate", formatted("%.17g", server_rate_)}});
    if (clients < 1) fail({"Federation: needs at least 1 client, not ", clients});
    require_range(server_rate_ > 0 && std::isfinite(server_rate_), "Federation", "server_rate", "positive and finite",
                  server_rate_);
    broadcast_variables("Federation", group_, *graph_);
    if (members_of(*graph_, collection::model_variables).empty())
      fail({"Federation: the graph has no variables; build the model first"});
    separate_random_streams(group_, *graph_);
  }

  /// Whether this process trains that client, and so needs its data.
  bool has(Index client) const { return client % group_.size() == group_.rank(); }

  /// `train(client)` changes the variables, and returns the number of that client's examples, or 0 to sit the round
  /// out. If it throws, the variables are as the round found them.
  RoundReport round(const std::function<Index(Index client)>& train) {
    const detail::RoundStart start(*graph_);
    detail::WeightChange sum(start.weights());
    std::vector<double> outcomes(clients_);  // a client's examples, or `refused`
    for (Index client = group_.rank(); client < clients_; client += group_.size()) {
      const auto [change, examples] = train_from(start, client, train);
      if (examples == 0) continue;
      const auto [kept, was_non_finite] = zero_all_if_any_non_finite(change);
      outcomes[client] = was_non_finite != 0 ? refused : static_cast<double>(examples);
      for (Index i = 0; i < sum.size(); ++i) sum.data()[i] += static_cast<double>(examples) * kept.data()[i];
    }
    group_.sum(outcomes);
    group_.sum({sum.data(), static_cast<std::size_t>(sum.size())});

    RoundReport report = report_of(outcomes);
    if (report.examples > 0) start.advance(sum, server_rate_ / static_cast<double>(report.examples));
    return report;
  }

 private:
  static constexpr double refused = -1;

  struct Contribution {
    detail::WeightChange change;
    Index examples;
  };

  static Contribution train_from(const detail::RoundStart& start, Index client,
                                 const std::function<Index(Index)>& train) try {
    const Index examples = train(client);
    if (examples < 0) detail::fail({"Federation: client ", client, " cannot have ", examples, " examples"});
    Contribution contribution{start.change(), examples};
    start.restore();
    return contribution;
  } catch (...) {
    start.restore();
    throw;
  }

  RoundReport report_of(std::span<const double> outcomes) const {
    RoundReport report;
    for (Index client = 0; client < clients_; ++client) {
      if (outcomes[client] > 0) {
        ++report.clients;
        report.examples += static_cast<Index>(outcomes[client]);
      } else if (outcomes[client] == refused) {
        report.non_finite.push_back(client);
        if (group_.rank() == 0) graph_->log({"warning: client ", client, "'s change is not finite, and is left out"});
      }
    }
    return report;
  }

  Index clients_;
  double server_rate_;
  Group& group_;
  std::shared_ptr<detail::GraphData> graph_;
};

}  // namespace tenon
