/// What the speed suite is measured against, in C++: the processor's peak, and plain Eigen.
#pragma once

#include <Eigen/Core>

#include "harness.hpp"

namespace baselines {

/// Nothing but independent multiply-adds, on every core.
inline void fma_peak(benchmark::State& state) {
  using V = tenon::detail::simd::Vector<float>;
  constexpr int chains = 12;
  constexpr long rounds = 500'000;
  const tenon::detail::Threads threads(tenon::Index{1} << 40);
  for ([[maybe_unused]] auto iteration : state) {
    threads.each_part([](int part) {
      const V factor = 1.0F / static_cast<float>(part + 2);
      V sums[chains];
      for (int i = 0; i < chains; ++i) sums[i] = i;
      for (long round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
        for (V& sum : sums) sum = multiply_add(sum, factor, factor);
      }
      for (const V sum : sums) benchmark::DoNotOptimize(sum.sum());
    });
  }
  state.counters["flop"] = 2.0 * chains * rounds * V::width * threads.parts();
}

/// The policy network on fixed-size matrices. At that size, the peers that Python calls mostly time Python.
inline void policy_on_eigen(benchmark::State& state) {
  using Eigen::Matrix;
  const Matrix<float, 64, 16> w0 = Matrix<float, 64, 16>::Random() / 4;
  const Matrix<float, 64, 64> w1 = Matrix<float, 64, 64>::Random() / 8;
  const Matrix<float, 4, 64, Eigen::RowMajor> w2 = Matrix<float, 4, 64>::Random() / 8;
  const Matrix<float, 64, 1> b0 = Matrix<float, 64, 1>::Random();
  const Matrix<float, 64, 1> b1 = Matrix<float, 64, 1>::Random();
  const Matrix<float, 4, 1> b2 = Matrix<float, 4, 1>::Random();
  Matrix<float, 16, 1> x = Matrix<float, 16, 1>::Random();
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(x);
    const Matrix<float, 64, 1> h0 = (w0 * x + b0).array().tanh();
    const Matrix<float, 64, 1> h1 = (w1 * h0 + b1).array().tanh();
    Matrix<float, 4, 1> y = w2 * h1 + b2;
    benchmark::DoNotOptimize(y);
  }
}

}  // namespace baselines
