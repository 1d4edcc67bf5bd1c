/// `mpi::data_parallel(optimizer, ranks)`: an optimizer that steps by the gradient of all the ranks' examples.
///
/// The loss must be a mean over the examples. A regularizer's gradient is the same on every rank, so the mean leaves it
/// as it is. Clipping comes after the mean.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <tenon/core/format.hpp>
#include <tenon/mpi/communicator.hpp>
#include <tenon/mpi/gradient_means.hpp>
#include <tenon/mpi/lazy_rows.hpp>
#include <tenon/mpi/rank_weight.hpp>
#include <tenon/mpi/shared_statistics.hpp>
#include <tenon/train/apply_gradients.hpp>
#include <tenon/train/minimize.hpp>

namespace tenon {
namespace mpi {

struct DataParallelOptions {
  /// Gradients set off once they fill this much.
  Index bucket_bytes = Index{1} << 20;

  /// A scalar: what the loss is a mean over, such as the tokens that are not padding. By default, the examples.
  std::optional<AnyTensor> weight{};
};

template <Optimizer O>
struct DataParallel {
  O optimizer;
  std::shared_ptr<detail::Link> link;
  DataParallelOptions options;
};

/// For `minimize` and `apply_gradients`, which all the ranks must then call together.
template <Optimizer O>
DataParallel<O> data_parallel(const O& optimizer, const Communicator& ranks, const DataParallelOptions& options = {}) {
  detail::require_range(options.bucket_bytes >= 1, "data_parallel", "bucket_bytes", "at least 1", options.bucket_bytes);
  if (options.weight && options.weight->dims().rank != 0)
    detail::fail({"data_parallel: the weight must be a scalar, not ", options.weight->dims()});
  return {optimizer, ranks.link(), options};
}

}  // namespace mpi

namespace detail {

/// Checks that the ranks are about to take the same step, and gives them the same weights.
template <class O>
void make_replicas(const mpi::DataParallel<O>& parallel, std::span<Node* const> trained,
                   const MinimizeOptions& options) {
  GraphData& graph = *trained.front()->graph;
  broadcast_variables("data_parallel", *parallel.link, graph);
  separate_random_streams(*parallel.link, graph);

  Facts facts{{"bucket_bytes", join({parallel.options.bucket_bytes})},
              {"clip_norm", options.clip_norm ? formatted("%.17g", *options.clip_norm) : "unset"},
              {"lazy_rows", !options.lazy_rows   ? "unset"
                            : *options.lazy_rows ? "true"
                                                 : "false"},
              {"the optimizer", std::string(decltype(parallel.optimizer.rule())::name)},
              {"the learning rate", formatted("%.17g", parallel.optimizer.learning_rate.schedule.initial)}};
  // Models with the same variables may still make their gradients in another order.
  for (std::size_t i = 0; i < trained.size(); ++i)
    facts[join({"the gradient of ", trained[i]->name})] = join({"number ", i + 1, " in the step"});
  require_agreement("data_parallel", *parallel.link, facts);
}

[[gnu::cold]] inline Node* open_shared_step(const std::shared_ptr<Link>& link, const Descent& descent,
                                            const std::optional<AnyTensor>& weight) {
  GraphData& graph = *descent.variables.front()->graph;
  Order step(graph, Mode::training);
  for (Node* gradient : descent.gradients) step.add(gradient);
  const WeightSource source = weight ? WeightSource{weight->node()} : find_examples(step);
  return add_rank_weight(link, source, descent.variables, share_statistics(link, graph, step));
}

/// The ranks' gradients are averaged, which would scale that of a sum over the examples by the number of ranks.
[[gnu::cold]] inline void reject_summed_loss(const Node& loss) {
  if (loss.kernel.traits().name != "sum" || count_dynamic(loss.inputs[0]->dims) == 0) return;
  // Terms that were scaled first may well add up to a mean.
  const std::string_view term = loss.inputs[0]->kernel.traits().name;
  if (term != "divide" && term != "multiply")
    fail({"data_parallel: the loss ", loss.name, " is a sum over the batch; take its mean"});
}

template <class T, class O>
Update take_shared_step(const mpi::DataParallel<O>& parallel, Descent descent, const MinimizeOptions& options) {
  auto& [variables, gradients] = descent;
  make_replicas(parallel, variables, options);
  Node* weight = open_shared_step(parallel.link, descent, parallel.options.weight);

  std::vector<Node*> marks(variables.size());
  std::vector<Node**> travelling;
  for (std::size_t i = 0; i < variables.size(); ++i) {
    marks[i] = mark_rows_if_lazy<T>(variables[i], gradients[i], options.lazy_rows);
    travelling.push_back(&gradients[i]);
    if (marks[i]) travelling.push_back(&marks[i]);
  }
  average_gradients<T>(parallel.link, travelling, weight, parallel.options.bucket_bytes);

  std::vector<Node*> rows(variables.size());
  for (std::size_t i = 0; i < variables.size(); ++i) {
    if (!marks[i]) continue;
    const RowGradient part = marked_part_of<T>(gradients[i], marks[i]);
    rows[i] = part.rows;
    gradients[i] = part.values;
  }
  if (options.clip_norm) clip_by_norm<T>(gradients, *options.clip_norm);
  Update update = optimizer_steps<T>(parallel.optimizer, variables, gradients, rows);
  update.sharing = {parallel.link.get(), weight, ScalarOverRanks::add};
  return update;
}

}  // namespace detail

/// A rank that is alone takes the ordinary step.
template <Operand Loss, class O>
auto minimize(const Loss& loss, const mpi::DataParallel<O>& parallel, const MinimizeOptions& options = {}) {
  using namespace detail;
  if constexpr (Poisoned<decltype(check_minimize<Loss, O>())>) {
    return checked(check_minimize<Loss, O>());
  } else {
    using T = dtype_of<Loss>;
    if (parallel.link->size() == 1) return minimize(loss, parallel.optimizer, options);
    reject_summed_loss(*loss.node());
    return take_shared_step<T>(parallel, descend(loss.node(), options, AlgebraOf<T>::table), options);
  }
}

/// Gradients travel in the order given, so list first those that are ready first: the last layer's.
template <Floating T = float, class O, class Variables, class Gradients>
Update apply_gradients(const mpi::DataParallel<O>& parallel, const Variables& variables, const Gradients& gradients,
                       std::optional<double> clip_norm = {}) {
  if (parallel.link->size() == 1) return apply_gradients<T>(parallel.optimizer, variables, gradients, clip_norm);
  auto [trained, own] = detail::pair_gradients<T>(variables, gradients);
  return detail::take_shared_step<T>(parallel, {std::move(trained), std::move(own)}, {.clip_norm = clip_norm});
}

}  // namespace tenon
