/// Batch norm and group norm over `[samples, rows, channels]`, where each group of adjacent channels of a sample
/// shares a mean and a variance. Batch norm is one sample, with a group for each channel.
///
/// Statistics are `[samples, 3, channels]`: the mean, the biased variance and the number of values. They take one
/// pass, which sums deviations from an estimate of the mean, so a large mean costs the variance no digits.
#pragma once

#include <algorithm>
#include <cmath>

#include <tenon/kernels/call.hpp>

namespace tenon::detail {

template <class T>
struct ChannelNorm {
  using V = simd::Vector<T>;

  Index samples;
  Index rows;
  Index channels;
  Index group;  ///< channels in each

  Index scratch(Threads threads) const { return threads.parts() * part_bytes(); }

  void statistics(const T* x, const Call& call) const {
    const auto add = [&](Index sample, Range range, const Room& room) {
      estimate_means(x + offset(sample, 0), room.centre);
      add_sums<true>(x + offset(sample, range.begin), nullptr, range.size(), room);
    };
    reduce(call, add, [&](Index sample, const Room& room) { pool(room, call.out<T>() + sample * 3 * channels); });
  }

  void forward(const T* x, const T* gamma, const T* beta, const T* stats, T epsilon, const Call& call) const {
    transform<false>(x, nullptr, call, [&](Index sample, Index first, const Room& room) {
      const T* own = stats + sample * 3 * channels;
      const T inverse = inverse_deviation(own, first, epsilon);
      for (Index c = first; c < first + group; ++c) {
        room.centre[c] = own[c];
        room.slope[c] = gamma[c] * inverse;
        room.shift[c] = beta[c];
      }
    });
  }

  /// Writes `[samples, 2, channels]`: what each sample adds to the gradients of beta and of gamma.
  void gradient_sums(const T* upstream, const T* x, const T* stats, T epsilon, const Call& call) const {
    const auto add = [&](Index sample, Range range, const Room& room) {
      std::copy_n(stats + sample * 3 * channels, channels, room.centre);
      const Index first = offset(sample, range.begin);
      add_sums<false>(x + first, upstream + first, range.size(), room);
    };
    reduce(call, add, [&](Index sample, const Room& room) {
      T* sums = call.out<T>() + sample * 2 * channels;
      for (Index c = 0; c < channels; ++c) {
        const T inverse = inverse_deviation(stats + sample * 3 * channels, c, epsilon);
        sums[c] = static_cast<T>(room.sums[c]);
        sums[channels + c] = static_cast<T>(room.products[c] * inverse);
      }
    });
  }

  void input_gradient(const T* upstream, const T* x, const T* gamma, const T* stats, const T* sums, T epsilon,
                      const Call& call) const {
    const auto count = static_cast<T>(rows * group);
    transform<true>(x, upstream, call, [&](Index sample, Index first, const Room& room) {
      const T* own = stats + sample * 3 * channels;
      const T* own_sums = sums + sample * 2 * channels;
      const T inverse = inverse_deviation(own, first, epsilon);
      T level = 0;
      T tilt = 0;
      for (Index c = first; c < first + group; ++c) {
        level += gamma[c] * own_sums[c];
        tilt += gamma[c] * own_sums[channels + c];
      }
      for (Index c = first; c < first + group; ++c) {
        room.centre[c] = own[c];
        room.slope[c] = -tilt / count * inverse * inverse;
        room.shift[c] = -level / count * inverse;
        room.gain[c] = gamma[c] * inverse;
      }
    });
  }

 private:
  /// One thread's tables, with an entry for each channel and padding up to a whole vector.
  struct Room {
    double* sums;
    double* products;
    T* centre;
    T* slope;
    T* shift;
    T* gain;
  };

  Index padded() const { return round_up(channels, map_lanes); }
  Index part_bytes() const { return padded() * Index{2 * sizeof(double) + 4 * sizeof(T)}; }
  Index offset(Index sample, Index row) const { return (sample * rows + row) * channels; }

  T inverse_deviation(const T* stats, Index channel, T epsilon) const {
    return 1 / std::sqrt(stats[channels + channel] + epsilon);
  }

  Room room_of(const Call& call, int part) const {
    const Index size = padded();
    double* totals = reinterpret_cast<double*>(call.scratch + part * part_bytes());
    T* tables = reinterpret_cast<T*>(totals + 2 * size);
    return {totals, totals + size, tables, tables + size, tables + 2 * size, tables + 3 * size};
  }

  /// From a few rows, spread over the sample.
  [[gnu::noinline]] void estimate_means(const T* x, T* means) const {
    const Index count = std::min<Index>(rows, 16);
    const T weight = 1 / static_cast<T>(std::max<Index>(count, 1));
    for (Index i = 0; i < count; ++i) {
      const T* row = x + i * rows / count * channels;
      for (Index c = 0; c < channels; c += V::width)
        multiply_add(V::load(row + c, x + rows * channels - row - c), weight, V::load(means + c)).store(means + c);
    }
  }

  /// Adds up w and w * (x - centre) for each channel, where w is `weights` or else x - centre itself.
  /// A ragged vector reads on into the next row, and those lanes land in the padding.
  template <bool Squares>
  [[gnu::noinline]] void add_sums(const T* x, const T* weights, Index count, const Room& room) const {
    // Few enough rows that their cache lines are still there for the next vector; the rest is summed in double.
    constexpr Index stretch = 32;
    const Index size = count * channels;
    for (Index begin = 0; begin < size; begin += stretch * channels) {
      const Index end = std::min(begin + stretch * channels, size);
      // Going down the columns hides from the hardware's prefetcher that the next stretch is wanted whole.
      Index ahead = std::min(end, std::max<Index>(0, size - stretch * padded()));
      for (Index c = 0; c < channels; c += V::width) {
        const V centre = V::load(room.centre + c);
        V sum = 0;
        V product = 0;
        for (Index at = begin + c; at < end; at += channels, ahead += V::width) {
          __builtin_prefetch(x + ahead, 0, 2);
          if constexpr (!Squares) __builtin_prefetch(weights + ahead, 0, 2);
          const V deviation = V::load(x + at, size - at) - centre;
          const V weight = Squares ? deviation : V::load(weights + at, size - at);
          sum = sum + weight;
          product = multiply_add(weight, deviation, product);
        }
        add_lanes(sum, room.sums + c);
        add_lanes(product, room.products + c);
      }
    }
  }

  static void add_lanes(V vector, double* totals) {
    T lanes[V::width];
    vector.store(lanes);
    for (Index i = 0; i < V::width; ++i) totals[i] += lanes[i];
  }

  /// Calls `add(sample, rows, room)` on cleared tables, and `finish(sample, room)` with a sample's totals.
  /// Threads share out the samples, or the rows of a single one.
  template <class Add, class Finish>
  void reduce(const Call& call, const Add& add, const Finish& finish) const {
    const bool by_rows = samples == 1;
    call.threads.each_part([&](int part) {
      const Room room = room_of(call, part);
      const Range own = by_rows ? Range{0, 1} : call.threads.share(part, samples);
      for (Index sample = own.begin; sample < own.end; ++sample) {
        zero_bytes(room.sums, part_bytes());
        add(sample, by_rows ? call.threads.share(part, rows) : Range{0, rows}, room);
        if (!by_rows) finish(sample, room);
      }
    });
    if (!by_rows) return;
    const Room total = room_of(call, 0);
    for (int part = 1; part < call.threads.parts(); ++part) {
      const Room other = room_of(call, part);
      for (Index c = 0; c < channels; ++c) {
        total.sums[c] += other.sums[c];
        total.products[c] += other.products[c];
      }
    }
    finish(0, total);
  }

  /// Turns each channel's sums about its own centre into its group's statistics.
  [[gnu::noinline]] void pool(const Room& room, T* stats) const {
    const auto length = static_cast<double>(rows);
    const auto count = static_cast<double>(rows * group);
    for (Index first = 0; first < channels; first += group) {
      double total = 0;
      for (Index c = first; c < first + group; ++c) total += room.centre[c] * length + room.sums[c];
      const double mean = rows == 0 ? 0 : total / count;
      double squares = 0;
      for (Index c = first; c < first + group; ++c) {
        const double gap = room.centre[c] - mean;
        squares += room.products[c] + gap * (2 * room.sums[c] + gap * length);
      }
      const double variance = rows == 0 ? 1 : std::max(squares / count, 0.0);
      std::fill_n(stats + first, group, static_cast<T>(mean));
      std::fill_n(stats + channels + first, group, static_cast<T>(variance));
      std::fill_n(stats + 2 * channels + first, group, static_cast<T>(count));
    }
  }

  /// Writes the result from tables that `prepare(sample, a group's first channel, room)` fills.
  template <bool Backward, class Prepare>
  void transform(const T* x, const T* upstream, const Call& call, const Prepare& prepare) const {
    if (call.result.shape.size() == 0) return;
    const Index block = ceil_divide(2048, channels);  // rows that stay in the first-level cache for the epilogue
    call.threads.each_part([&](int part) {
      const Room room = room_of(call, part);
      zero_bytes(room.sums, part_bytes());
      const Range own = call.threads.share(part, samples * rows);
      for (Index row = own.begin; row < own.end;) {
        const Index sample = row / rows;
        for (Index first = 0; first < channels; first += group) prepare(sample, first, room);
        for (const Index last = std::min(own.end, (sample + 1) * rows); row < last;) {
          const Index next = std::min(row + block, last);
          write_rows<Backward>(x, upstream, room, {row * channels, next * channels}, call.out<T>());
          call.epilogue.finish({row * channels, next * channels});
          row = next;
        }
      }
    });
  }

  /// (x - centre) * slope + shift, plus upstream * gain on the way back. A ragged vector spills into the next
  /// row, which then overwrites it.
  template <bool Backward>
  [[gnu::noinline]] void write_rows(const T* x, const T* upstream, Room room, Range range, T* result) const {
    const Index width = channels;  // a copy, which no store can change
    for (Index row = range.begin; row < range.end; row += width) {
      for (Index c = 0; c < width; c += V::width) {
        const Index at = row + c;
        const Index left = range.end - at;
        const V deviation = V::load(x + at, left) - V::load(room.centre + c);
        V value = multiply_add(deviation, V::load(room.slope + c), V::load(room.shift + c));
        if constexpr (Backward) value = multiply_add(V::load(upstream + at, left), V::load(room.gain + c), value);
        value.store(result + at, left);
      }
    }
  }
};

}  // namespace tenon::detail
