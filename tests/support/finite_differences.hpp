/// Checks gradients against central differences, in double.
#pragma once

#include <vector>

#include "support.hpp"

namespace support {

/// Compares `gradient` with the change in the scalar `loss` as each element of the variable `x` moves.
/// The step of 1e-6 leaves a truncation error near 1e-12 and a rounding error near 1e-9.
inline boost::test_tools::assertion_result matches_differences(const tenon::Tensor<double>& loss,
                                                               const tenon::AnyTensor& x,
                                                               const tenon::AnyTensor& gradient) {
  using namespace tenon::detail;
  // Untyped, so that a check adds nothing to the build for each new shape.
  const auto value_of = [](const tenon::AnyTensor& tensor) {
    Node* node = tensor.node();
    evaluate(*node->graph, {&node, 1});
    const Buffer buffer = in_mode(node, node->graph->mode)->storage->buffer();
    return std::vector<double>(buffer.as<double>(), buffer.as<double>() + buffer.shape.size());
  };
  const std::vector<double> actual = value_of(gradient);
  Storage& storage = *x.node()->storage;
  std::vector<double> expected;
  for (double& element : std::span(storage.read().as<double>(), storage.shape.size())) {
    constexpr double step = 1e-6;
    const auto loss_at = [&](double value) {
      element = value;
      storage.mark_changed();
      return value_of(loss).front();
    };
    const double original = element;
    expected.push_back((loss_at(original + step) - loss_at(original - step)) / (2 * step));
    loss_at(original);
  }
  return close(actual, expected, 1e-6);
}

/// A scalar that weighs each element of `y` differently, so that a gradient sent to the wrong place shows.
template <class Y>
tenon::Tensor<double> weighted_total(const Y& y, std::uint64_t seed = 99) {
  auto weights = tenon::eval(y);
  tenon::Random random(seed);
  for (double& weight : weights) weight = random.normal();
  return sum(y * weights);
}

/// Checks the gradient of `y` for every trainable variable of the default graph.
template <class Y>
boost::test_tools::assertion_result gradients_match(const Y& y) {
  const tenon::Tensor<double> loss = weighted_total(y);
  const auto variables = tenon::get_all_trainable_variables();
  const auto gradients = gradient(loss, variables);
  boost::test_tools::assertion_result result(!variables.empty());
  for (std::size_t i = 0; i < variables.size() && result; ++i) {
    result = matches_differences(loss, variables[i], gradients[i]);
    result.message() << " (for " << variables[i].name() << ")";
  }
  return result;
}

/// A variable of standard normal values.
template <auto... D>
tenon::Tensor<double, D...> random_variable(std::string_view name) {
  return tenon::variable<double, D...>(name, {.initializer = tenon::normal(0, 1)});
}

}  // namespace support
