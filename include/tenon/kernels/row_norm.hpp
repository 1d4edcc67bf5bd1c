/// Layer norm and RMS norm of each row: y = (x - mean) / sqrt(variance + epsilon) * gamma + beta.
///
/// The variance is summed from deviations, in a second pass while the row is in cache, so a large mean costs it
/// no digits. The gradients work the statistics out again: the row has to be read anyway, and nothing is stored.
#pragma once

#include <algorithm>
#include <cmath>

#include <tenon/kernels/call.hpp>
#include <tenon/kernels/cascade_sum.hpp>

namespace tenon::detail {

/// Unless it `Centres`, the mean counts as 0 and there is no beta.
template <class T, bool Centres>
struct RowNorm {
  using V = simd::Vector<T>;

  Index rows;
  Index length;
  T epsilon;

  void forward(const T* x, const T* gamma, const T* beta, const Call& call) const {
    for_each_row(call, [&](Index first) {
      const Moments row = moments(x + first);
      T* y = call.out<T>() + first;
      if constexpr (Centres) {
        const auto shifted = [row](auto value, auto scale, auto shift) { return row.standard(value) * scale + shift; };
        write(y, shifted, x + first, gamma, beta);
      } else {
        const auto scaled = [row](auto value, auto scale) { return row.standard(value) * scale; };
        write(y, scaled, x + first, gamma);
      }
    });
  }

  void input_gradient(const T* upstream, const T* x, const T* gamma, const Call& call) const {
    for_each_row(call, [&](Index first) {
      const Moments row = moments(x + first);
      const auto scaled = [](auto up, auto scale) { return up * scale; };
      const auto aligned = [row](auto up, auto scale, auto value) { return up * scale * row.standard(value); };
      const T level = Centres ? average(scaled, upstream + first, gamma) : 0;
      const T tilt = average(aligned, upstream + first, gamma, x + first);
      const auto gradient = [=](auto up, auto scale, auto value) {
        return (up * scale - level - row.standard(value) * tilt) * row.inverse;
      };
      write(call.out<T>() + first, gradient, upstream + first, gamma, x + first);
    });
  }

  Index gamma_gradient_scratch(Threads threads) const { return threads.parts() * part_bytes(); }

  void gamma_gradient(const T* upstream, const T* x, const Call& call) const {
    const auto totals_of = [&](int part) { return reinterpret_cast<double*>(call.scratch + part * part_bytes()); };
    call.threads.each_part(
        [&](int part) { sum_gamma_gradient(upstream, x, call.threads.share(part, rows), totals_of(part)); });
    for (Index i = 0; i < length; ++i) {
      double total = 0;
      for (int part = 0; part < call.threads.parts(); ++part) total += totals_of(part)[i];
      call.out<T>()[i] = static_cast<T>(total);
    }
  }

 private:
  struct Moments {
    T mean;
    T inverse;  ///< of the standard deviation

    template <class Lanes>
    Lanes standard(Lanes value) const {
      return (Centres ? value - mean : value) * inverse;
    }
  };

  Moments moments(const T* row) const {
    // From the first value, so that the mean of equal values is exact.
    const auto deviation = [first = row[0]](auto value) { return value - first; };
    const T mean = Centres ? row[0] + average(deviation, row) : 0;
    const auto squared = [mean](auto value) { return Centres ? (value - mean) * (value - mean) : value * value; };
    return {mean, 1 / std::sqrt(average(squared, row) + epsilon)};
  }

  /// The mean of `term` along these rows. It gets vectors, then plain numbers for the ragged end.
  template <class Formula, class... Row>
  T average(const Formula& term, const Row*... row) const {
    CascadeSum<V> sum;
    Index i = 0;
    // In pairs, since one addition a vector would wait on its own latency.
    for (; i + 2 * V::width <= length; i += 2 * V::width)
      sum.add(term(V::load(row + i)...) + term(V::load(row + i + V::width)...));
    if (i + V::width <= length) {
      sum.add(term(V::load(row + i)...));
      i += V::width;
    }
    T total = sum.get_total().sum();
#pragma GCC unroll 1
    for (; i < length; ++i) total += term(row[i]...);
    return total / static_cast<T>(length);
  }

  template <class Formula, class... Row>
  void write(T* result, Formula formula, const Row*... row) const {
    const Index count = length;  // a copy, which no store can change
    Index i = 0;
    for (; i + V::width <= count; i += V::width) formula(V::load(row + i)...).store(result + i);
#pragma GCC unroll 1
    for (; i < count; ++i) result[i] = formula(row[i]...);
  }

  /// Calls `visit(the row's first offset)`, and runs the epilogue on as many rows as stay in the first-level cache.
  template <class Visit>
  void for_each_row(const Call& call, const Visit& visit) const {
    if (length == 0) return;
    const Index block = ceil_divide(2048, length);
    call.threads.split(rows, 1, [&](Range range) {
      for (Index begin = range.begin; begin < range.end; begin += block) {
        const Index end = std::min(begin + block, range.end);
        for (Index row = begin; row < end; ++row) visit(row * length);
        call.epilogue.finish({begin * length, end * length});
      }
    });
  }

  Index part_bytes() const { return round_up(length * Index{sizeof(double) + sizeof(T)}, cache_line); }

  /// Only short stretches are summed in `T`, so that the error does not grow with the batch.
  void sum_gamma_gradient(const T* upstream, const T* x, Range range, double* totals) const {
    constexpr Index stretch = 128;
    if (length == 0) return;
    T* recent = reinterpret_cast<T*>(totals + length);
    std::fill_n(totals, length, 0.0);
    for (Index begin = range.begin; begin < range.end; begin += stretch) {
      std::fill_n(recent, length, T{0});
      for (Index at = begin; at < std::min(begin + stretch, range.end); ++at) {
        const Moments row = moments(x + at * length);
        const auto added = [row](auto sum, auto up, auto value) { return sum + up * row.standard(value); };
        write(recent, added, recent, upstream + at * length, x + at * length);
      }
      for (Index i = 0; i < length; ++i) totals[i] += recent[i];
    }
  }
};

}  // namespace tenon::detail
