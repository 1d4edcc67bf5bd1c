/// `logsumexp<Axes...>(x)` is log(sum(exp(x))) over those axes, or over all of them. It takes `keep_dims` too.
///
/// Large values stay finite. No elements, or only minus infinities, give minus infinity and a zero gradient.
#pragma once

#include <cmath>
#include <limits>

#include <tenon/ops/reductions.hpp>
#include <tenon/ops/softmax.hpp>

namespace tenon {
namespace detail {

struct SubtractShift : Subtract {
  static constexpr Traits traits{.name = "subtract_shift"};

  static auto value(auto x, auto shift) { return subtract_shift(x, shift); }
};

struct LogSumExp : Reducing {
  static constexpr Traits traits{.name = "logsumexp"};

  Index work(const Call& call) const { return call.shape(0).size() * 4 * work_per_element; }

  /// It is associative, so it takes the same passes as a sum.
  template <class T>
  void run(const Call& call) const {
    const Passes plan(axes, call.shape(0));
    const T* from = call.in<T>(0);
    T* spare = reinterpret_cast<T*>(call.scratch);
    for (int i = 0; i < plan.count; ++i) {
      const Passes::Pass& pass = plan.passes[i];
      T* to = i + 1 == plan.count ? call.out<T>() : spare;
      if (pass.inner == 1) {
        reduce_rows(from, pass.outer, pass.length, to, call.threads);
      } else {
        ColumnSoftmax<T>{pass.outer, pass.length, pass.inner}.logsumexp(from, to, call.threads);
      }
      from = to;
      if (i + 1 < plan.count) spare += pass.outer * pass.inner;
    }
  }

  template <class T>
  static void reduce_rows(const T* values, Index rows, Index length, T* result, Threads threads) {
    threads.split(rows, 1, [&](Range range) {
      for (Index row = range.begin; row < range.end; ++row) {
        const auto [shift, sum] = sum_of_exps<T>(values + row * length, length, nullptr);
        result[row] = shift + std::log(sum);
      }
    });
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    const Dims kept = axes.reduce(at.dims(0), true);
    const Term<T> total = reshaped(at.output(), kept);
    // The floor keeps a fully masked row from subtracting one infinity from another.
    const Term<T> floored = emit(Maximum{}, total, total.constant(std::numeric_limits<T>::lowest()));
    const Term<T> powers = emit(Exp{}, emit(SubtractShift{}, at.input(0), floored));
    // They sum to 1 only if `total` is exact, and that of huge values has rounded to their maximum.
    const Term<T> sum = emit(Maximum{}, summed(powers, axes), total.constant(std::numeric_limits<T>::epsilon()));
    return chain(reshaped(at.upstream(), kept), powers / sum);
  }
};

}  // namespace detail

template <auto... Axes, Operand X>
auto logsumexp(const X& x) {
  return detail::checked(detail::apply<detail::Over<detail::LogSumExp, Axes...>{}>(x));
}

template <auto... Axes>
auto logsumexp(std::string_view name = {}) {
  return detail::step<detail::Over<detail::LogSumExp, Axes...>{}>(name);
}

}  // namespace tenon
