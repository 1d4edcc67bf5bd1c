/// Clients whose local training is one step of gradient descent on all of their examples.
#pragma once

#include <tenon/federated.hpp>

#include "support/support.hpp"

namespace clients {

using namespace tenon;

struct Regression {
  Graph graph;
  DefaultGraphGuard guard{graph};
  Tensor<float, batch, 3> x = input<float, batch, 3>("x");
  Tensor<float, batch, 2> y = target<float, batch, 2>("y");
  Tensor<float> loss = mean_squared_error(x | dense<2>("fc"), y);

  /// A first step with momentum is a plain one, so this shows whether a client inherits another's state.
  Function<Inputs<decltype(x), decltype(y)>, Outputs<>> step =
      compile(inputs(x, y), outputs(), minimize(loss, SGD{.learning_rate = 0.1, .momentum = 0.9}));

  Array<float, batch, 3> points = support::random_array<float, batch, 3>(1, 30);
  Array<float, batch, 2> truths = support::random_array<float, batch, 2>(2, 30);

  /// Client `c` has the `2 c + 2` examples that follow those of the clients before it. Five have all 30.
  Index train(Index client) { return train_on(client * (client + 1), 2 * client + 2); }

  Index train_on(Index first, Index count) {
    step(View<const float, batch, 3>(&points(first, 0), count), View<const float, batch, 2>(&truths(first, 0), count));
    return count;
  }

  void spoil() const { set_value(get_variable<float, 2>("fc/b", graph), Array<float, 2>{0, support::nan}); }

  std::vector<double> weights() const {
    std::vector<double> all = support::values_of(get_variable<float, 3, 2>("fc/W", graph));
    for (const double bias : support::values_of(get_variable<float, 2>("fc/b", graph))) all.push_back(bias);
    return all;
  }
};

}  // namespace clients
