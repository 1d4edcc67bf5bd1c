/// A cell run along sequences.
#pragma once

#include <algorithm>

#include <tenon/kernels/cells.hpp>
#include <tenon/kernels/gate_weights.hpp>
#include <tenon/kernels/sequences.hpp>

namespace tenon::detail {

template <class Cell, class T>
struct RecurrenceForward {
  using V = simd::Vector<T>;
  using Weights = GateWeights<T, Cell::gates>;

  Sequences sizes;
  const T* inputs = nullptr;   ///< [positions, features]
  const T* packed = nullptr;   ///< the `GateWeights`
  const T* initial = nullptr;  ///< [examples, states * units], or null for zeros
  T* outputs = nullptr;        ///< [positions, units]
  T* final_state = nullptr;    ///< [examples, states * units]
  T* records = nullptr;        ///< [slots, records * units], or null if no gradient will be taken

  /// The elements of scratch that each thread needs.
  Index part_elements() const { return widest_band() * row_stride() + projected_rows() * gates_stride(); }

  void run(T* scratch, Threads threads) const {
    sizes.for_each_band(threads, [&](int part, Range band) { run_band(band, scratch + part * part_elements()); });
  }

 private:
  /// A narrow band projects the inputs of several steps at once, to have this many rows for the product.
  static constexpr Index least_projected = Index{4} * tile_rows;

  Weights weights() const { return {packed, sizes.features, sizes.units}; }
  Index padded() const { return Weights::padded(sizes.units); }
  Index widest_band() const { return std::min(sizes.examples, Sequences::band); }
  Index projected_rows() const { return std::max(widest_band(), least_projected); }

  /// The extra cache line keeps a tile's rows out of one another's cache sets.
  Index gates_stride() const { return weights().columns() + cache_line / Index{sizeof(T)}; }

  /// An example's row of scratch holds its states, then `h W_h + b_h`.
  Index row_stride() const { return Cell::states * padded() + gates_stride(); }

  [[gnu::noinline]] void run_band(Range band, T* rows) const {
    Index lengths[Sequences::band];
    const Index longest = sizes.measure(Cell::name, band, lengths);
    const Index stride = row_stride();
    const Index stretch = std::max<Index>(1, least_projected / band.size());
    T* const projected = rows + widest_band() * stride;
    for (Index i = 0; i < band.size(); ++i) begin(band.begin + i, rows + i * stride);
    const T* next = nullptr;
    for (Index done = 0, known = 0; done < longest; ++done) {
      if (done == known) {
        known = std::min(longest, done + stretch);
        project(band, lengths, {done, known}, projected);
        next = projected;
      }
      ListedRows active;
      for (Index i = 0; i < band.size(); ++i) {
        if (done < lengths[i]) active.add(i * stride, i * stride);
      }
      PrefetchQueue wanted;
      if (records) sizes.want(wanted, records, Cell::records * sizes.units, band, longest, done);
      weights().hidden().multiply(rows, active, sizes.units, rows + Cell::states * padded(), used_columns(active),
                                  {.bias = weights().hidden_bias(), .wanted = &wanted});
      for (Index i = 0; i < band.size(); ++i) {
        if (done >= lengths[i]) continue;
        advance(band.begin + i, sizes.time(lengths[i], done), next, rows + i * stride);
        next += gates_stride();
      }
    }
    for (Index i = 0; i < band.size(); ++i) end(band.begin + i, lengths[i], rows + i * stride);
  }

  Index used_columns(const ListedRows& rows) const {
    return rows.size() == 1 ? Cell::gates * padded() : whole_tiles<T>(Cell::gates * padded());
  }

  /// Writes `x W_x + b_x` for these steps, in the order that they will be taken.
  void project(Range band, const Index* lengths, Range steps, T* projected) const {
    ListedRows listed;
    for (Index done = steps.begin; done < steps.end; ++done) {
      for (Index i = 0; i < band.size(); ++i) {
        if (done >= lengths[i]) continue;
        const Index position = sizes.position(band.begin + i, sizes.time(lengths[i], done));
        listed.add(position * sizes.features, listed.size() * gates_stride());
      }
    }
    weights().input().multiply(inputs, listed, sizes.features, projected, used_columns(listed),
                               {.bias = weights().input_bias()});
  }

  void begin(Index example, T* row) const {
    const Index units = sizes.units;
    for (int s = 0; s < Cell::states; ++s) {
      const Index first = (example * Cell::states + s) * units;
      for (Index u = 0; u < units; u += V::width) {
        (initial ? V::load(initial + first + u, units - u) : V(0)).store(row + s * padded() + u);
      }
    }
  }

  void end(Index example, Index length, const T* row) const {
    const Index units = sizes.units;
    for (int s = 0; s < Cell::states; ++s) {
      copy_bytes(final_state + (example * Cell::states + s) * units, row + s * padded(), units * Index{sizeof(T)});
    }
    zero_bytes(outputs + sizes.position(example, length) * units, (sizes.steps - length) * units * Index{sizeof(T)});
    if (records) sizes.clear_past(records, Cell::records * units, example, length);
  }

  /// One step of one example.
  void advance(Index example, Index time, const T* projected, T* row) const {
    T* const output = outputs + sizes.position(example, time) * sizes.units;
    T* const noted = records ? records + sizes.slot(example, time) * Cell::records * sizes.units : nullptr;
    if (sizes.units % V::width == 0) return advance<true>(projected, row, output, noted);
    advance<false>(projected, row, output, noted);
  }

  /// With `Whole` vectors there is no call for a ragged one, and so the constants stay in registers.
  template <bool Whole>
  [[gnu::flatten, gnu::noinline]] void advance(const T* projected, T* row, T* output, T* noted) const {
    const Index units = sizes.units;
    const Index step = padded();
    T* const gates = row + Cell::states * step;
    const auto left = [](Index count) { return Whole ? V::width : count; };
    V input[Cell::gates];
    V hidden[Cell::gates];
    const auto load_gates = [&](Index u) {
#pragma GCC unroll 4
      for (int gate = 0; gate < Cell::gates; ++gate) {
        input[gate] = V::load(projected + gate * step + u);
        hidden[gate] = V::load(gates + gate * step + u);
      }
    };
    for (Index u = 0; u < units; u += V::width) {
      __builtin_prefetch(output + u);
      load_gates(u);
      Cell::open_gates(input, hidden);
#pragma GCC unroll 4
      for (int gate = 0; gate < Cell::gates; ++gate) hidden[gate].store(gates + gate * step + u);
    }

    for (Index u = 0; u < units; u += V::width) {
      V state[Cell::states];
      V record[Cell::records];
      load_gates(u);
#pragma GCC unroll 2
      for (int s = 0; s < Cell::states; ++s) state[s] = V::load(row + s * step + u);
      Cell::forward(input, hidden, state, record);
#pragma GCC unroll 2
      for (int s = 0; s < Cell::states; ++s) state[s].store(row + s * step + u);
      state[0].store(output + u, left(units - u));
      if (!noted) continue;
#pragma GCC unroll 6
      for (int r = 0; r < Cell::records; ++r) record[r].store(noted + r * units + u, left(units - u));
    }
  }
};

}  // namespace tenon::detail
