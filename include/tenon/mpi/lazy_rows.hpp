/// For a table whose unread rows a step leaves alone: the rows that any rank read, as a `RowGradient`.
///
/// Each rank marks its rows in a vector that travels like a gradient. A row's own gradient cannot tell, as it may be 0.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include <tenon/kernels/distinct_rows.hpp>
#include <tenon/ops/primitive.hpp>

namespace tenon::detail {

/// 1 for each of the listed rows, and 0 for the others.
struct MarkRows {
  static constexpr Traits traits{.name = "mark_rows"};

  template <class T>
  void run(const Call& call) const {
    std::fill_n(call.out<T>(), call.result.shape.size(), T{});
    const Index count = count_distinct_rows(call.inputs[0]);
    for (Index i = 0; i < count; ++i) call.out<T>()[call.in<std::int64_t>(0)[i]] = 1;
  }
};

/// Lists the rows whose marks are not 0, padded with -1.
struct MarkedRows {
  static constexpr Traits traits{.name = "marked_rows"};

  template <class T>
  using Result = std::int64_t;

  template <class T>
  void run(const Call& call) const {
    auto* next = call.out<std::int64_t>();
    std::fill_n(next, call.result.shape.size(), -1);
    for (Index row = 0; row < call.shape(0)[0]; ++row) {
      if (call.in<T>(0)[row] != 0) *next++ = row;
    }
  }
};

/// Operands: listed rows, and a matrix. Moves those rows to the top, and zeroes the rest.
struct PackRows {
  static constexpr Traits traits{.name = "pack_rows"};

  template <class T>
  void run(const Call& call) const {
    const Index width = call.result.shape[1];
    const Index count = count_distinct_rows(call.inputs[0]);
    T* next = call.out<T>();
    for (Index i = 0; i < count; ++i)
      next = std::copy_n(call.in<T>(1) + call.in<std::int64_t>(0)[i] * width, width, next);
    std::fill(next, call.out<T>() + call.result.shape.size(), T{});
  }
};

/// Null where a process alone would step the whole variable.
template <class T>
Node* mark_rows_if_lazy(Node* variable, Node* gradient, std::optional<bool> lazy_rows) {
  const VariableSettings& settings = variable->variable;
  if (!settings.condense || !lazy_rows.value_or(settings.has_lazy_rows)) return nullptr;
  Node* rows = settings.condense(variable, gradient).rows;
  return rows ? emit<T>(MarkRows{}, {variable->dims[0]}, {rows}).node : nullptr;
}

template <class T>
RowGradient marked_part_of(Node* gradient, Node* marks) {
  Node* rows = emit<T>(MarkedRows{}, {2, marks->dims[0]}, {marks}).node;
  return {rows, emit<T>(PackRows{}, gradient->dims, {rows, gradient}).node};
}

}  // namespace tenon::detail
