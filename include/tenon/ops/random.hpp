/// Uniform and normal samples, of a given shape or of an operand's.
///
/// As a tensor, a sample is drawn anew at each call of a compiled function, from a stream that follows from
/// `set_random_seed`. Each copy of the function has its own. Given a `Random`, the same functions return an array.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include <tenon/graph/graph.hpp>
#include <tenon/kernels/noise.hpp>
#include <tenon/ops/step.hpp>

namespace tenon {
namespace detail {

/// Operands: low and high, or mean and standard deviation; then perhaps a tensor that only lends its shape.
template <bool Normal>
struct Sampling {
  static constexpr Traits traits{
      .name = Normal ? "random_normal" : "random_uniform", .fuses = true, .blocks_gradient = true, .is_random = true};

  Index work(const Call& call) const { return call.result.shape.size() * (Normal ? 8 : 2) * work_per_element; }

  template <class T>
  void run(const Call& call) const {
    using V = simd::Vector<T>;
    const T first = *call.in<T>(0);
    const T second = *call.in<T>(1);
    // Rounding could otherwise reach the bound that the interval leaves out.
    const T highest = std::nextafter(second, first);
    const auto draw = [](Noise<T>& noise, T* values) { Normal ? noise.normal(values) : noise.uniform(values); };
    Noise<T>::fill(call, call.seed, draw, [=](V value, Index, Index) {
      if (Normal) return multiply_add(value, second, first);
      return simd::minimum(multiply_add(value, second - first, first), V(highest));
    });
  }

  template <class T>
  static void require_valid(T first, T second) {
    require_range(std::isfinite(first), traits.name, Normal ? "mean" : "low", "finite", first);
    if (Normal) {
      require_range(std::isfinite(second) && second >= 0, traits.name, "stddev", "finite and >= 0", second);
    } else if (!(std::isfinite(second - first) && first <= second)) {
      fail({traits.name, ": high - low must be finite and >= 0, got low ", first, " and high ", second});
    }
  }
};

template <bool Normal, class T, class S>
constexpr auto needs_floats() {
  return make_compile_error<Diagnostic(Sampling<Normal>::traits.name, "needs float or double", dtype<T>, S::dims)>();
}

template <bool Normal, class T, class S>
auto sample_tensor(GraphData& graph, Node* like, double first, double second) {
  if constexpr (!Floating<T>) {
    return needs_floats<Normal, T, S>();
  } else {
    T numbers[]{static_cast<T>(first), static_cast<T>(second)};
    Sampling<Normal>::require_valid(numbers[0], numbers[1]);
    std::vector<Node*> inputs;
    for (T& number : numbers) inputs.push_back(graph.add_constant({}, {&number, {}, dtype<T>}));
    if (like) inputs.push_back(like);
    return typename S::template Typed<Tensor, T>(emit<T>(Sampling<Normal>{}, S::dims, inputs).node);
  }
}

template <bool Normal, class T, class S>
auto sample_array(const Extents& shape, Random& random, double first, double second) {
  if constexpr (!Floating<T>) {
    return needs_floats<Normal, T, S>();
  } else {
    T numbers[]{static_cast<T>(first), static_cast<T>(second)};
    Sampling<Normal>::require_valid(numbers[0], numbers[1]);
    typename S::template Typed<Array, T> result(Unset{}, shape);
    const Buffer inputs[]{{numbers, {}, dtype<T>}, {numbers + 1, {}, dtype<T>}};
    Call call{.inputs = inputs, .result = {result.data(), shape, dtype<T>}, .seed = random.bits()};
    call.threads = Threads(Sampling<Normal>{}.work(call));
    const FloatMode mode;
    Sampling<Normal>{}.template run<T>(call);
    return result;
  }
}

template <bool Normal, class T, class S>
auto sample_static(Random& random, double first, double second) {
  if constexpr (S::is_static) {
    return sample_array<Normal, T, S>(S::extents, random, first, second);
  } else {
    return make_compile_error<Diagnostic(Sampling<Normal>::traits.name,
                                         "an array needs a static shape; use the _like form", S::dims)>();
  }
}

template <bool Normal, class X>
auto sample_like(const X& x, double first, double second) {
  if constexpr (Poisoned<X>) {
    return x;
  } else if constexpr (Concrete<X>) {
    return make_compile_error<Diagnostic(Sampling<Normal>::traits.name, "an array needs a Random to draw from",
                                         shape_of<X>::dims)>();
  } else {
    return sample_tensor<Normal, dtype_of<X>, shape_of<X>>(*x.node()->graph, x.node(), first, second);
  }
}

}  // namespace detail

/// Uniform on [low, high), in the default graph. A named dim takes its size from the function's inputs.
template <Element T, auto... D>
auto random_uniform(double low = 0, double high = 1) {
  return detail::checked(detail::sample_tensor<false, T, Shape<D...>>(get_default_graph().data(), nullptr, low, high));
}

template <Element T, auto... D>
auto random_uniform(Random& random, double low = 0, double high = 1) {
  return detail::checked(detail::sample_static<false, T, Shape<D...>>(random, low, high));
}

/// With the dtype and the shape of `x`, to which no gradient flows.
template <Operand X>
auto random_uniform_like(const X& x, double low = 0, double high = 1) {
  return detail::checked(detail::sample_like<false>(x, low, high));
}

template <Concrete X>
auto random_uniform_like(const X& x, Random& random, double low = 0, double high = 1) {
  return detail::checked(detail::sample_array<false, dtype_of<X>, shape_of<X>>(x.extents(), random, low, high));
}

template <Element T, auto... D>
auto random_normal(double mean = 0, double stddev = 1) {
  return detail::checked(
      detail::sample_tensor<true, T, Shape<D...>>(get_default_graph().data(), nullptr, mean, stddev));
}

template <Element T, auto... D>
auto random_normal(Random& random, double mean = 0, double stddev = 1) {
  return detail::checked(detail::sample_static<true, T, Shape<D...>>(random, mean, stddev));
}

template <Operand X>
auto random_normal_like(const X& x, double mean = 0, double stddev = 1) {
  return detail::checked(detail::sample_like<true>(x, mean, stddev));
}

template <Concrete X>
auto random_normal_like(const X& x, Random& random, double mean = 0, double stddev = 1) {
  return detail::checked(detail::sample_array<true, dtype_of<X>, shape_of<X>>(x.extents(), random, mean, stddev));
}

}  // namespace tenon
