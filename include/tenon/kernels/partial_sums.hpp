/// The gradient of small weights, where each thread sums over its own examples and so needs none of another's data.
#pragma once

#include <algorithm>

#include <tenon/kernels/reduce.hpp>

namespace tenon::detail {

template <class T>
struct PartialSums {
  Index size;  ///< of the weights
  Threads threads;

  /// The sums have to fit in a core's cache, and be few beside the `read` values that go into them.
  bool pay(Index read) const { return threads.parts() > 1 && size <= most && read >= 2 * threads.parts() * size; }

  Index scratch() const { return threads.parts() > 1 ? threads.parts() * std::min(size, most) * Index{sizeof(T)} : 0; }

  /// `sum(range, to, threads)` writes what a range of the examples contributes.
  template <class Sum>
  void run(Index examples, Index read, const Sum& sum, std::byte* scratch, T* result) const {
    if (!pay(read) || examples < Index{2} * threads.parts()) return sum(Range{0, examples}, result, threads);
    T* const partials = reinterpret_cast<T*>(scratch);
    threads.each_part([&](int part) { sum(threads.share(part, examples), partials + part * size, Threads()); });
    add_up(partials, result);
  }

 private:
  static constexpr Index most = Index{64} * 1024;

  [[gnu::noinline]] void add_up(const T* partials, T* result) const {
    Threads(threads.parts(), size * 32).split(size, cache_line, [&](Range own) {
      Reduction<SumFold, T>::columns(partials + own.begin, threads.parts(), size, own.size(), result + own.begin);
    });
  }
};

}  // namespace tenon::detail
