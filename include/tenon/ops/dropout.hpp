/// `dropout(x, rate)`: in training, zeroes each element with probability `rate` and divides the others by
/// `1 - rate`. In inference it is `x`, and costs nothing.
///
/// No mask is stored. A call draws one seed, from which the forward and the backward pass make the same mask.
#pragma once

#include <cstdint>

#include <tenon/kernels/noise.hpp>
#include <tenon/ops/reshape.hpp>

namespace tenon {
namespace detail {

/// Its operand is not read, but has a `Runtime` draw again whenever that changes.
struct RandomSeed {
  static constexpr Traits traits{.name = "random_seed", .takes = Takes::anything, .is_random = true};

  Index work(const Call&) const { return 0; }

  template <class T>
  void run(const Call& call) const {
    *call.out<T>() = call.seed;
  }
};

/// Operands: the tensor, the seed, and the rate as a double. It is its own gradient.
struct DropOut {
  static constexpr Traits traits{.name = "dropout", .fuses = true};

  Index work(const Call& call) const { return call.result.shape.size() * 2 * work_per_element; }

  template <class T>
  void run(const Call& call) const {
    using V = simd::Vector<T>;
    const T* const x = call.in<T>(0);
    const double rate = *call.in<double>(2);
    const auto kept = static_cast<T>(rate < 1 ? 1 / (1 - rate) : 0);
    const auto draw = [=](Noise<T>& noise, T* values) { noise.mask(rate, kept, values); };
    Noise<T>::fill(call, *call.in<std::uint64_t>(1), draw,
                   [=](V mask, Index at, Index left) { return mask * V::load(x + at, left); });
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return emit<T>(DropOut{}, at.dims(0), {at.upstream().node, at.input(1).node, at.input(2).node});
  }
};

/// An array has no mode: it is dropped from if there is a `random` to draw from.
template <class X>
auto drop_out(const X& x, double rate, [[maybe_unused]] Random* random = nullptr) {
  require_range(rate >= 0 && rate <= 1, "dropout", "rate", "in [0, 1]", rate);
  if constexpr (Poisoned<X>) {
    return x;
  } else if constexpr (!Floating<dtype_of<X>>) {
    return make_compile_error<Diagnostic("dropout", "needs float or double; use cast<T>", dtype<dtype_of<X>>)>();
  } else if constexpr (Symbolic<X>) {
    using T = dtype_of<X>;
    Node* input = get_operand_node(x);
    Node* kept = emit<T>(Identity{}, input->dims, {input}).node;  // so that the result has a gradient of its own
    if (rate == 0) return TensorFor<X>(kept);
    Node* seed = emit<std::uint64_t>(RandomSeed{}, {}, {input}).node;
    Node* dropped = emit<T>(DropOut{}, input->dims, {input, seed, Term<double>{input}.constant(rate).node}).node;
    return TensorFor<X>(emit<T>(ByMode{}, input->dims, {dropped, kept}).node);
  } else {
    if (!random) return ArrayFor<X>(x);
    const auto& values = contiguous(x);
    std::uint64_t seed = random->bits();
    const Buffer inputs[]{buffer_of(values), {&seed, {}, dtype<std::uint64_t>}, {&rate, {}, dtype<double>}};
    ArrayFor<X> result(Unset{}, x.extents());
    run_now(Kernel(Primitive<DropOut, dtype_of<X>>::table, DropOut{}), inputs,
            {result.data(), result.extents(), dtype<dtype_of<X>>});
    return result;
  }
}

}  // namespace detail

struct DropoutLayer {
  static constexpr std::string_view kind = "dropout";

  template <class Input>
  static constexpr Dim parameters{0};

  double rate;

  template <class X>
  auto operator()(const X& x) const {
    return detail::drop_out(x, rate);
  }
};

/// An array comes back unchanged, as in inference.
template <Operand X>
auto dropout(const X& x, double rate) {
  return detail::checked(detail::drop_out(x, rate));
}

/// Drops from an array, as in training.
template <Concrete X>
auto dropout(const X& x, double rate, Random& random) {
  return detail::checked(detail::drop_out(x, rate, &random));
}

template <Number Rate>
Layer<DropoutLayer> dropout(Rate rate, std::string_view name = {}) {
  return {std::string(name), {static_cast<double>(rate)}};
}

}  // namespace tenon
