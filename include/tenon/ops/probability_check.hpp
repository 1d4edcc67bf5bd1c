/// The identity, for the operands of a loss that must be probabilities.
#pragma once

#include <tenon/ops/apply.hpp>

namespace tenon::detail {

/// Throws for a value outside [0, 1], and clamps one that only rounding has put there. NaN passes, to give a NaN loss.
template <Text Subject>
struct CheckProbability : Elementwise {
  static constexpr Traits traits{.name = "check_probability"};
  static constexpr double tolerance = 1e-5;

  template <class T>
  static simd::Vector<T> value(simd::Vector<T> x) {
    using V = simd::Vector<T>;
    const auto is_outside = simd::abs(x - 0.5) > 0.5 + tolerance;
    if (select(is_outside, V(1), V(0)).sum() != 0) throw_outside(select(is_outside, x, V(0)));
    return simd::smaller_or_first(simd::larger_or_first(x, V(0)), V(1));
  }

  /// The lanes that are not zero are outside.
  template <class T>
  [[gnu::cold, gnu::noinline]] static void throw_outside(simd::Vector<T> outside) {
    T lanes[simd::Vector<T>::width];
    outside.store(lanes);
    for (const T lane : lanes) {
      if (lane != 0) fail({Subject.view(), " must be in [0, 1], got ", lane});
    }
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return at.upstream();
  }
};

}  // namespace tenon::detail
