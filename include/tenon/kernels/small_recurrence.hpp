/// One sequence through a cell of a few units, as an audio model runs it.
///
/// Such a step takes about a hundred nanoseconds, most of it spent waiting for the one before. With the units known to
/// the compiler, it is straight code over registers, and has nothing to set up.
#pragma once

#include <tenon/kernels/cells.hpp>
#include <tenon/kernels/gate_weights.hpp>

namespace tenon::detail {

/// The most units that this pays for.
inline constexpr Index most_small_units = 48;

template <class Cell, class T, Index Units>
class SmallRecurrence {
 public:
  /// The arrays are those of `RecurrenceForward`, for one example.
  [[gnu::flatten]] static void run(const T* inputs, Index steps, Index features, const T* packed, const T* initial,
                                   T* outputs, T* final_state) {
    const GateWeights<T, Cell::gates> weights{packed, features, Units};
    const T* h = initial;
    V state[vectors][Cell::states];
    for_each_vector([&](Index v, Index count) {
      for (int s = 0; s < Cell::states; ++s) state[v][s] = V::load(initial + s * Units + v * V::width, count);
    });
    for (Index step = 0; step < steps; ++step, inputs += features, h = outputs, outputs += Units) {
      V input[vectors][Cell::gates];
      V hidden[vectors][Cell::gates];
      multiply(inputs, weights.input(), weights.input_bias(), input);
      multiply(h, weights.hidden(), weights.hidden_bias(), hidden);
      for_each_vector([&](Index v, Index) { Cell::open_gates(input[v], hidden[v]); });
      for_each_vector([&](Index v, Index count) {
        V record[Cell::records];
        Cell::forward(input[v], hidden[v], state[v], record);
        state[v][0].store(outputs + v * V::width, count);
      });
    }
    for_each_vector([&](Index v, Index count) {
      for (int s = 0; s < Cell::states; ++s) state[v][s].store(final_state + s * Units + v * V::width, count);
    });
  }

 private:
  using V = simd::Vector<T>;
  static constexpr Index vectors = (Units + V::width - 1) / V::width;

  /// The vectors of units whose sums are kept in registers together, in passes of nearly equal size.
  static constexpr Index passes = (vectors * Cell::gates + 11) / 12;
  static constexpr Index group = (vectors + passes - 1) / passes;

  /// Calls `visit(a vector of units, the units from there on)`.
  template <class Visit>
  static void for_each_vector(const Visit& visit) {
#pragma GCC unroll 24
    for (Index v = 0; v < vectors; ++v) visit(v, Units - v * V::width);
  }

  template <Index First = 0>
  static void multiply(const T* row, PackedMatrix<T> matrix, const T* bias, V (&result)[vectors][Cell::gates]) {
    constexpr Index count = std::min(group, vectors - First) * Cell::gates;
    constexpr auto column = [](Index i) { return (i % Cell::gates * vectors + First + i / Cell::gates) * V::width; };
    const Panels<T> panels = Panels<T>::packed(matrix.data, matrix.depth);
    V sums[count];
#pragma GCC unroll 16
    for (Index i = 0; i < count; ++i) sums[i] = V::load(bias + column(i));
#pragma GCC unroll 1
    for (Index k = 0; k < matrix.depth; ++k) {
#pragma GCC unroll 16
      for (Index i = 0; i < count; ++i) sums[i] = multiply_add(V(row[k]), V::load(panels.at(k, column(i))), sums[i]);
    }
#pragma GCC unroll 16
    for (Index i = 0; i < count; ++i) result[First + i / Cell::gates][i % Cell::gates] = sums[i];
    if constexpr (First + group < vectors) multiply<First + group>(row, matrix, bias, result);
  }
};

}  // namespace tenon::detail
