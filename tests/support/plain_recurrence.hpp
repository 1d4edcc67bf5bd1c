/// An LSTM or a GRU, an element at a time and in double.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include <tenon/core/text.hpp>

namespace support {

struct PlainRecurrence {
  using Index = tenon::Index;
  using Values = std::vector<double>;

  Index gates;
  Index units;
  Index time;
  bool backwards;
  std::vector<int> lengths;

  /// `operands` holds x, W_x, W_h, b_x and b_h, and then the initial state if there is one.
  Values outputs(const std::vector<Values>& operands) const {
    const Index state_size = gates == 4 ? 2 * units : units;
    Values result(lengths.size() * time * units);
    for (Index example = 0; example < std::ssize(lengths); ++example) {
      Values state(state_size);
      if (operands.size() > 5) std::copy_n(operands[5].begin() + example * state_size, state_size, state.begin());
      for (Index done = 0; done < lengths[example]; ++done) {
        const Index at = example * time + (backwards ? lengths[example] - 1 - done : done);
        advance(operands, at, state);
        for (Index u = 0; u < units; ++u) result[at * units + u] = state[u];
      }
    }
    return result;
  }

  /// The central difference of `sum(upstream * outputs)`, as one operand moves in `direction`.
  double slope(const std::vector<Values>& operands, std::size_t moved, const Values& direction,
               const Values& upstream) const {
    constexpr double step = 1e-6;
    auto above = operands;
    auto below = operands;
    for (std::size_t i = 0; i < direction.size(); ++i) {
      above[moved][i] += step * direction[i];
      below[moved][i] -= step * direction[i];
    }
    const Values high = outputs(above);
    const Values low = outputs(below);
    double total = 0;
    for (std::size_t i = 0; i < high.size(); ++i) total += upstream[i] * (high[i] - low[i]) / (2 * step);
    return total;
  }

 private:
  static double logistic(double x) { return 1 / (1 + std::exp(-x)); }

  /// Takes in position `at`. The state is `h`, and for an LSTM then `c`.
  void advance(const std::vector<Values>& operands, Index at, Values& state) const {
    const Index columns = gates * units;
    const Index features = std::ssize(operands[1]) / columns;
    Values a = operands[3];
    Values b = operands[4];
    for (Index n = 0; n < columns; ++n) {
      for (Index k = 0; k < features; ++k) a[n] += operands[0][at * features + k] * operands[1][k * columns + n];
      for (Index k = 0; k < units; ++k) b[n] += state[k] * operands[2][k * columns + n];
    }
    for (Index u = 0; u < units; ++u) {
      const auto total = [&](Index gate) { return a[gate * units + u] + b[gate * units + u]; };
      if (gates == 4) {
        state[units + u] = logistic(total(1)) * state[units + u] + logistic(total(0)) * std::tanh(total(2));
        state[u] = logistic(total(3)) * std::tanh(state[units + u]);
      } else {
        const double candidate = std::tanh(a[2 * units + u] + logistic(total(0)) * b[2 * units + u]);
        state[u] = (1 - logistic(total(1))) * candidate + logistic(total(1)) * state[u];
      }
    }
  }
};

}  // namespace support
