/// A cell run back along sequences, for the gradient.
#pragma once

#include <algorithm>

#include <tenon/kernels/cells.hpp>
#include <tenon/kernels/sequences.hpp>

namespace tenon::detail {

/// Each `d_` array is the gradient of its namesake in `RecurrenceForward`.
template <class Cell, class T>
struct RecurrenceBackward {
  using V = simd::Vector<T>;

  Sequences sizes;
  const T* records = nullptr;
  const T* d_outputs = nullptr;
  const T* d_final_state = nullptr;
  T* d_projected = nullptr;  ///< [slots, gates * units], of `x W_x + b_x`
  T* d_hidden = nullptr;     ///< likewise of `h W_h + b_h`; the same array if the cell `only_adds`
  T* d_initial = nullptr;

  Index part_elements() const { return std::min(sizes.examples, Sequences::band) * row_stride(); }

  /// `transposed` is the transpose of `W_h`.
  void run(PackedMatrix<T> transposed, T* scratch, Threads threads) const {
    sizes.for_each_band(threads,
                        [&](int part, Range band) { run_band(transposed, band, scratch + part * part_elements()); });
  }

 private:
  Index padded() const { return round_up(sizes.units, panel_width<T>); }
  Index columns() const { return Cell::gates * sizes.units; }

  /// An example's row of scratch holds the gradients of its states.
  Index row_stride() const { return Cell::states * padded() + cache_line / Index{sizeof(T)}; }

  [[gnu::noinline]] void run_band(PackedMatrix<T> transposed, Range band, T* rows) const {
    Index lengths[Sequences::band];
    const Index longest = sizes.measure(Cell::name, band, lengths);
    const Index stride = row_stride();
    zero_bytes(rows, band.size() * stride * Index{sizeof(T)});
    for (Index i = 0; i < band.size(); ++i) begin(band.begin + i, rows + i * stride);
    for (Index done = longest - 1; done >= 0; --done) {
      ListedRows active;
      for (Index i = 0; i < band.size(); ++i) {
        if (done >= lengths[i]) continue;
        const Index time = sizes.time(lengths[i], done);
        retreat(band.begin + i, time, rows + i * stride);
        active.add(sizes.slot(band.begin + i, time) * columns(), i * stride);
      }
      PrefetchQueue wanted;
      sizes.want(wanted, records, Cell::records * sizes.units, band, longest, done - 1);
      sizes.want(wanted, d_projected, columns(), band, longest, done - 1);
      if constexpr (!Cell::only_adds) sizes.want(wanted, d_hidden, columns(), band, longest, done - 1);
      transposed.multiply(d_hidden, active, columns(), rows, whole_tiles<T>(sizes.units),
                          {.accumulate = true, .wanted = &wanted});
    }
    for (Index i = 0; i < band.size(); ++i) end(band.begin + i, lengths[i], rows + i * stride);
  }

  void begin(Index example, T* row) const {
    const Index units = sizes.units;
    for (int s = 0; s < Cell::states; ++s) {
      copy_bytes(row + s * padded(), d_final_state + (example * Cell::states + s) * units, units * Index{sizeof(T)});
    }
  }

  void end(Index example, Index length, const T* row) const {
    const Index units = sizes.units;
    for (int s = 0; s < Cell::states; ++s) {
      copy_bytes(d_initial + (example * Cell::states + s) * units, row + s * padded(), units * Index{sizeof(T)});
    }
    sizes.clear_past(d_projected, columns(), example, length);
    if constexpr (!Cell::only_adds) sizes.clear_past(d_hidden, columns(), example, length);
  }

  [[gnu::flatten, gnu::noinline]] void retreat(Index example, Index time, T* row) const {
    const Index units = sizes.units;
    const Index step = padded();
    const T* const noted = records + sizes.slot(example, time) * Cell::records * units;
    const T* const d_output = d_outputs + sizes.position(example, time) * units;
    const bool is_last = sizes.backwards ? time + 1 == sizes.steps : time == 0;
    const T* const next_d_output = is_last ? d_output : sizes.backwards ? d_output + units : d_output - units;
    T* const to_projected = d_projected + sizes.slot(example, time) * columns();
    [[maybe_unused]] T* const to_hidden = d_hidden + sizes.slot(example, time) * columns();
    for (Index u = 0; u < units; u += V::width) {
      V record[Cell::records];
      V d_state[Cell::states];
      V d_input[Cell::gates];
      V d_recalled[Cell::gates];
      __builtin_prefetch(next_d_output + u, 0, 2);
#pragma GCC unroll 6
      for (int r = 0; r < Cell::records; ++r) record[r] = V::load(noted + r * units + u, units - u);
#pragma GCC unroll 2
      for (int s = 0; s < Cell::states; ++s) d_state[s] = V::load(row + s * step + u);
      d_state[0] = d_state[0] + V::load(d_output + u, units - u);
      Cell::backward(record, d_state, d_input, d_recalled);
#pragma GCC unroll 2
      for (int s = 0; s < Cell::states; ++s) d_state[s].store(row + s * step + u);
#pragma GCC unroll 4
      for (int gate = 0; gate < Cell::gates; ++gate) {
        d_input[gate].store(to_projected + gate * units + u, units - u);
        if constexpr (!Cell::only_adds) d_recalled[gate].store(to_hidden + gate * units + u, units - u);
      }
    }
  }
};

}  // namespace tenon::detail
