/// The check that makes an optimizer skip a step whose gradients are not finite.
#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>

#include <tenon/kernels/finite.hpp>
#include <tenon/ops/primitive.hpp>

namespace tenon::detail {

/// Operands: the learning rate's scale, then the gradients.
struct SkipFlag {
  static constexpr Traits traits{.name = "skip_flag", .is_skip_flag = true};
  bool checks_squares = false;  ///< for an optimizer that stores them

  template <class>
  using Result = bool;

  /// As much as the optimizer's, so that each thread reads the part that it will update.
  Index work(const Call& call) const {
    Index element_count = 0;
    for (const Buffer& input : call.inputs) element_count = std::max(element_count, input.shape.size());
    return element_count * 3 * work_per_element;
  }

  static double read_scale(const Buffer& scale) {
    return scale.dtype == dtype<float> ? *scale.as<float>() : *scale.as<double>();
  }

  template <class T>
  void run(const Call& call) const {
    const T factor = checks_squares ? std::sqrt(std::numeric_limits<T>::max()) : 1;
    std::atomic<bool> skips = !std::isfinite(read_scale(call.inputs[0]));
    call.threads.each_part([&](int part) {
      for (const Buffer& gradient : call.inputs.subspan(1)) {
        const Range own = call.threads.share(part, gradient.shape.size(), map_lanes);
        if (!are_finite(gradient.as<T>() + own.begin, own.size(), factor)) skips = true;
      }
    });
    *call.out<bool>() = skips;
  }
};

}  // namespace tenon::detail
