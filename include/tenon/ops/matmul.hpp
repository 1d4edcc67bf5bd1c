/// Matrix products.
///
/// `matmul`: [..., M, K] x [..., K, N] -> [..., M, N], where the leading axes broadcast and a vector
/// counts as one row on the left and one column on the right.
/// `dense`: [..., K] x [K, N] + [N] -> [..., N].
#pragma once

#include <tenon/ops/matrix_product.hpp>
#include <tenon/ops/reshape.hpp>

namespace tenon {
namespace detail {

struct Matmul {
  static constexpr Traits traits{.name = "matmul", .composes = true};

  static constexpr Verdict rule(const Dims& a, const Dims& b) {
    if (a.rank == 0 || b.rank == 0) return "a scalar is no matrix; use *";
    if (a[-1] != b[b.rank == 1 ? 0 : -2]) return "inner dimensions differ";
    if (a.rank > 2 && b.rank > 2 && broadcast(MatrixProduct::leading(a), MatrixProduct::leading(b)).broken_rule) {
      return "leading axes do not broadcast";
    }
    return Dims{};
  }

  template <class A, class B>
  static auto compose(const A& a, const B& b) {
    if constexpr (B::rank == 1) {
      return apply<Squeeze<-1>{}>(apply<MatrixProduct{}>(a, apply<ExpandDims<1>{}>(b)));
    } else if constexpr (A::rank == 1 && B::rank > 2) {
      return apply<Squeeze<-2>{}>(compose(apply<ExpandDims<0>{}>(a), b));
    } else {
      return apply<MatrixProduct{.batched = (B::rank > 2)}>(a, b);
    }
  }
};

struct Dense : MatrixProduct {
  static constexpr Traits traits{.name = "dense", .fuses = true};

  constexpr Verdict rule(const Dims& x, const Dims& weights) const {
    if (x.rank == 0) return "the input needs an axis";
    if (weights.rank != 2) return "weights must be [in, out]";
    if (x[-1] != weights[0]) return "inner dimensions differ";
    return MatrixProduct::rule(x, weights);
  }

  constexpr Verdict rule(const Dims& x, const Dims& weights, const Dims& bias) const {
    if (weights.rank == 2 && bias != Dims{weights[1]}) return "the bias must be [out]";
    return rule(x, weights);
  }
};

}  // namespace detail

template <Operand A, Operand B>
auto matmul(const A& a, const B& b) {
  return detail::checked(detail::apply<detail::Matmul{}>(a, b));
}

template <Operand B>
auto matmul(const B& b) {
  return detail::step<detail::Matmul{}>("", b);
}

/// `dense(x, weights)` or `dense(x, weights, bias)`.
template <Operand X, Operand Weights, Operand... Bias>
  requires(sizeof...(Bias) <= 1)
auto dense(const X& x, const Weights& weights, const Bias&... bias) {
  return detail::checked(detail::apply<detail::Dense{}>(x, weights, bias...));
}

}  // namespace tenon
