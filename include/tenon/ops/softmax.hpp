/// Softmax and its logarithm over one axis, the last unless `softmax<Axis>` names another. The shape stays.
///
/// Each row's maximum is subtracted first, so large logits stay finite. A row that is all minus infinity,
/// as a mask leaves it, gives zeros. The gradients read only the output, which frees the input's buffer.
#pragma once

#include <cmath>

#include <tenon/kernels/column_softmax.hpp>
#include <tenon/ops/math.hpp>
#include <tenon/ops/sum.hpp>

namespace tenon {
namespace detail {

/// An op that works on each row of its first operand's last axis.
struct RowWise {
  static constexpr Verdict rule(const Dims& x) { return x.rank == 0 ? Verdict("the input needs an axis") : Verdict(x); }

  Index work(const Call& call) const {
    return (call.shape(0).size() + 16 * call.shape(0).rows()) * 4 * work_per_element;
  }

  /// Calls `visit(row, the row's first offset, its length)`.
  template <class Visit>
  static void for_each_row(const Call& call, const Visit& visit) {
    const Index length = call.shape(0)[-1];
    call.threads.split(call.shape(0).rows(), 1, [&](Range rows) {
      for (Index row = rows.begin; row < rows.end; ++row) visit(row, row * length, length);
    });
  }
};

struct AlongAxis : RowWise {
  int axis = -1;

  constexpr Verdict rule(const Dims& x) const {
    return x.rank > 0 && !x.has_axis(axis) ? Verdict("no such axis") : RowWise::rule(x);
  }

  bool is_last(const Call& call) const { return axis == -1 || axis == call.shape(0).rank - 1; }

  template <class T>
  ColumnSoftmax<T> columns(const Call& call) const {
    const Extents& shape = call.shape(0);
    const int position = shape.position_of(axis);
    return {shape.product(0, position), shape[position], shape.product(position + 1, shape.rank)};
  }

  void describe(AttributeSink& sink) const { sink.add("axis", {axis}); }
};

struct Softmax : AlongAxis {
  static constexpr Traits traits{.name = "softmax"};

  template <class T>
  void run(const Call& call) const {
    if (!is_last(call)) return columns<T>(call).softmax(call.in<T>(0), call.out<T>(), call.threads);
    for_each_row(call, [&](Index, Index first, Index length) {
      softmax_row(call.in<T>(0) + first, length, call.out<T>() + first);
    });
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    const Term<T> weighted = chain(at.output(), at.upstream());
    return weighted - chain(at.output(), summed(weighted, AxisSet::of(axis)));
  }
};

struct LogSoftmax : AlongAxis {
  static constexpr Traits traits{.name = "log_softmax"};

  template <class T>
  void run(const Call& call) const {
    if (!is_last(call)) return columns<T>(call).log_softmax(call.in<T>(0), call.out<T>(), call.threads);
    for_each_row(call, [&](Index, Index first, Index length) {
      const T* row = call.in<T>(0) + first;
      const auto [shift, sum] = sum_of_exps<T>(row, length, nullptr);
      const T log_sum = sum == 0 ? 0 : std::log(sum);
      for (Index i = 0; i < length; ++i) call.out<T>()[first + i] = subtract_shift(row[i], shift) - log_sum;
    });
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return at.upstream() - chain(summed(at.upstream(), AxisSet::of(axis)), emit(Exp{}, at.output()));
  }
};

}  // namespace detail

template <int Axis = -1, Operand X>
auto softmax(const X& x) {
  return detail::checked(detail::apply<detail::Softmax{{{}, Axis}}>(x));
}

template <int Axis = -1>
auto softmax(std::string_view name = {}) {
  return detail::step<detail::Softmax{{{}, Axis}}>(name);
}

template <int Axis = -1, Operand X>
auto log_softmax(const X& x) {
  return detail::checked(detail::apply<detail::LogSoftmax{{{}, Axis}}>(x));
}

template <int Axis = -1>
auto log_softmax(std::string_view name = {}) {
  return detail::step<detail::LogSoftmax{{{}, Axis}}>(name);
}

}  // namespace tenon
