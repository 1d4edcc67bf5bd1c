/// Clipping gradients by their joint norm.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include <tenon/ops/arithmetic.hpp>

namespace tenon::detail {

/// The sum of the squares of the gradients times `scale`. In double, so that those of floats do not overflow.
template <class T>
double sum_squares(std::span<const Buffer> gradients, double scale) {
  double squares = 0;
  const auto square = [scale](double value) { return value * scale * (value * scale); };
  for (const Buffer& gradient : gradients) {
    double lanes[8]{};
    const T* values = gradient.as<T>();
    const Index size = gradient.shape.size();
    Index i = 0;
    for (; i + 8 <= size; i += 8) {
      for (int j = 0; j < 8; ++j) lanes[j] += square(values[i + j]);
    }
#pragma GCC unroll 1
    for (; i < size; ++i) squares += square(values[i]);
    for (const double lane : lanes) squares += lane;
  }
  return squares;
}

/// The square root of min(1, limit / (norm + 1e-6)), PyTorch's factor, where the operands are all the gradients.
/// For huge gradients the factor itself would be a denormal, and so zero.
struct ClipFactorRoot {
  static constexpr Traits traits{.name = "clip_by_norm"};
  double limit;

  template <class T>
  void run(const Call& call) const {
    double root = 0;
    for (const double scale : {1.0, 0x1p-600}) {
      const double norm = std::sqrt(sum_squares<T>(call.inputs, scale));
      root = std::sqrt(limit / (norm + 1e-6 * scale)) * std::sqrt(scale);
      if (!std::isinf(norm)) break;
    }
    *call.out<T>() = static_cast<T>(std::min(root, 1.0));
  }
};

struct ScaleTwice : Elementwise {
  static constexpr Traits traits{.name = "scale_twice"};

  static auto value(auto x, auto factor) { return x * factor * factor; }
};

template <class T>
void clip_by_norm(std::span<Node*> gradients, double limit) {
  require_range(limit > 0, "minimize", "clip_norm", "> 0", limit);
  const Term<T> root = emit<T>(ClipFactorRoot{limit}, {}, gradients);
  for (Node*& gradient : gradients) gradient = emit(ScaleTwice{}, Term<T>{gradient}, root).node;
}

}  // namespace tenon::detail
