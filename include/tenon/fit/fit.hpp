/// `fit(inputs, metrics, update, training, validation, options)`, whose last two are optional, and `evaluate`.
///
/// The first three arguments are those of `compile`, with names on the outputs.
#pragma once

#include <tenon/fit/loop.hpp>

namespace tenon {
namespace detail {

[[gnu::cold, gnu::noinline]] inline History run_fit(const Metrics& metrics, const Update& update, Feeder& training,
                                                    Feeder* validation, const FitOptions& options) {
  const FloatMode without_traps(false);  // scores and histories hold NaN where there is no value
  return TrainingLoop(metrics, update, training, validation, options).run();
}

[[gnu::cold]] inline Scores run_evaluation(const Metrics& metrics, Feeder& data, const EvaluateOptions& options) {
  const FloatMode without_traps(false);
  const std::vector<std::string> names = names_of("evaluate", metrics);
  Evaluation evaluation(data, or_alone(options.group), metrics, options.threads);
  const Totals totals = evaluation.run(evaluation.plan().random_stream(), Interrupts(false));
  if (totals.examples() == 0) fail({"evaluate: the data is empty"});
  return totals.means(names);
}

}  // namespace detail

template <class... In, class Batch, class ValidationBatch>
History fit(const Inputs<In...>& in, const Metrics& metrics, const Update& update, const Dataset<Batch>& training,
            const Dataset<ValidationBatch>& validation, const FitOptions& options = {}) {
  static_assert(std::is_void_v<detail::FeedResult<Inputs<In...>, Batch>>);
  detail::FeederOf<Inputs<In...>, Batch> for_training(in, training);
  static_assert(std::is_void_v<detail::FeedResult<Inputs<In...>, ValidationBatch>>);
  detail::FeederOf<Inputs<In...>, ValidationBatch> for_validation(in, validation);
  return detail::run_fit(metrics, update, for_training, &for_validation, options);
}

template <class... In, class Batch>
History fit(const Inputs<In...>& in, const Metrics& metrics, const Update& update, const Dataset<Batch>& training,
            const FitOptions& options = {}) {
  static_assert(std::is_void_v<detail::FeedResult<Inputs<In...>, Batch>>);
  detail::FeederOf<Inputs<In...>, Batch> feeder(in, training);
  return detail::run_fit(metrics, update, feeder, nullptr, options);
}

/// Each metric's mean over the examples, in inference mode.
template <class... In, class Batch>
Scores evaluate(const Inputs<In...>& in, const Metrics& metrics, const Dataset<Batch>& data,
                const EvaluateOptions& options = {}) {
  static_assert(std::is_void_v<detail::FeedResult<Inputs<In...>, Batch>>);
  detail::FeederOf<Inputs<In...>, Batch> feeder(in, data);
  return detail::run_evaluation(metrics, feeder, options);
}

}  // namespace tenon
