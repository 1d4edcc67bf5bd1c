/// Reductions over the axes given as template arguments, or over all of them: `sum(x)`, `mean<1, keep_dims>(x)`.
///
/// A NaN among the elements gives NaN. The sum of no elements is 0, their mean NaN, and their maximum an error.
#pragma once

#include <cstdint>
#include <numeric>

#include <tenon/ops/cast.hpp>
#include <tenon/ops/select.hpp>
#include <tenon/ops/sum.hpp>

namespace tenon {
namespace detail {

/// The sum of bools or narrow integers, as int64. It widens each element as it reads it, and so needs no copy.
struct WideningSum {
  static constexpr Traits traits{.name = "widening_sum", .takes = Takes::anything};
  AxisSet axes;

  template <class>
  using Result = std::int64_t;

  constexpr Verdict rule(const Dims& x) const { return axes.rule(x); }
  void describe(AttributeSink& sink) const { axes.describe(sink); }
  Index work(const Call&) const { return 0; }

  template <class T>
  void run(const Call& call) const {
    // Compilers vectorise the loops over bytes, but not over bools.
    using Value = std::conditional_t<std::same_as<T, bool>, unsigned char, T>;
    const Extents& shape = call.shape(0);
    const Walk totals = Walk::broadcasting(axes.reduce(shape, true), shape);
    zero_bytes(call.result.data, call.result.bytes());
    totals.for_each_run(0, shape.size(), [&](Index first, Index offset, Index count) {
      const Value* const values = call.in<Value>(0) + first;
      std::int64_t* const total = call.out<std::int64_t>() + offset;
      if (totals.innermost().stride == 0) {
        *total = std::accumulate(values, values + count, *total);
      } else {
        for (Index i = 0; i < count; ++i) total[i] += values[i];
      }
    });
  }
};

template <auto... Axes>
struct SumOver {
  static constexpr Traits traits{.name = "sum", .takes = Takes::anything, .composes = true};
  static constexpr AxisSet axes = AxisSet::of(Axes...);

  static constexpr Verdict rule(const Dims& x) { return axes.rule(x); }

  template <class X>
  static auto compose(const X& x) {
    if constexpr (std::integral<dtype_of<X>> && sizeof(dtype_of<X>) < sizeof(std::int64_t)) {
      return apply<WideningSum{axes}>(x);
    } else {
      return apply<Sum{{axes}}>(x);
    }
  }
};

/// A reduction that must pick one of its elements.
struct Picking : Reducing {
  [[gnu::cold]] constexpr Verdict rule(const Dims& x) const {
    for (int axis = 0; axis < x.rank; ++axis) {
      if (axes.contains(axis, x.rank) && x[axis] == 0) return "the axis is empty";
    }
    return axes.rule(x);
  }
};

/// Equal extremes share the gradient, as with PyTorch's `amax`.
template <bool Largest>
struct Extreme : Picking {
  static constexpr Traits traits{.name = Largest ? "max" : "min", .takes = Takes::anything, .checks_sizes = true};

  template <class T>
  void run(const Call& call) const {
    Passes(axes, call.shape(0)).template run<std::conditional_t<Largest, MaxFold, MinFold>, T>(call);
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    const Dims kept = axes.reduce(at.dims(0), true);
    const Term<T> best = reshaped(at.output(), kept);
    const Term<T> hits = Largest ? exceeds(at.input(0), best, 1) : exceeds(best, at.input(0), 1);
    return chain(hits, reshaped(at.upstream(), kept) / summed(hits, axes));
  }
};

template <bool Largest>
struct ArgExtreme : Picking {
  static constexpr Traits traits{.name = Largest ? "argmax" : "argmin", .takes = Takes::anything, .checks_sizes = true};

  template <class>
  using Result = int;

  [[gnu::cold]] constexpr Verdict rule(const Dims& x) const {
    if (axes.count > 1) return "takes one axis, or none";
    return Picking::rule(x);
  }

  template <class T>
  void run(const Call& call) const {
    const auto [outer, length, inner] = Passes(axes, call.shape(0)).passes[0];
    if (length > std::numeric_limits<int>::max()) fail({traits.name, ": the axis is too long for an int: ", length});
    call.threads.split(outer * inner, 1, [&, length = length, inner = inner](Range range) {
      for (Index at = range.begin; at < range.end; ++at) {
        call.out<int>()[at] = position(call.in<T>(0) + at / inner * length * inner + at % inner, length, inner);
      }
    });
  }

  template <class T>
  static int position(const T* values, Index length, Index stride) {
    Index best = 0;
    for (Index i = 0; i < length; ++i) {
      const T value = values[i * stride];
      if (std::isnan(value)) return static_cast<int>(i);
      if (Largest ? value > values[best * stride] : value < values[best * stride]) best = i;
    }
    return static_cast<int>(best);
  }
};

template <bool All>
struct Quantifier : Reducing {
  static constexpr Traits traits{.name = All ? "all" : "any", .takes = Takes::bools};

  template <class T>
  void run(const Call& call) const {
    Passes(axes, call.shape(0)).template run<std::conditional_t<All, MinFold, MaxFold>, T>(call);
  }
};

/// Reduction `Op` over these axes. As a type it reads better in an error than a value of `Op` does.
template <class Op, auto... Axes>
struct Over {
  static constexpr Traits traits = Op::traits;

  static constexpr Op lowered() {
    Op op{};
    op.axes = AxisSet::of(Axes...);
    return op;
  }

  static constexpr Verdict rule(const Dims& x) { return lowered().rule(x); }
};

}  // namespace detail

/// Bools and integers narrower than 64 bits are summed as `std::int64_t`.
template <auto... Axes, Operand X>
auto sum(const X& x) {
  return detail::checked(detail::apply<detail::SumOver<Axes...>{}>(x));
}

template <auto... Axes>
auto sum(std::string_view name = {}) {
  return detail::step<detail::SumOver<Axes...>{}>(name);
}

template <auto... Axes, Operand X>
auto mean(const X& x) {
  return detail::checked(detail::apply<detail::Over<detail::Mean, Axes...>{}>(x));
}

template <auto... Axes>
auto mean(std::string_view name = {}) {
  return detail::step<detail::Over<detail::Mean, Axes...>{}>(name);
}

template <auto... Axes, Operand X>
auto max(const X& x) {
  return detail::checked(detail::apply<detail::Over<detail::Extreme<true>, Axes...>{}>(x));
}

template <auto... Axes>
auto max(std::string_view name = {}) {
  return detail::step<detail::Over<detail::Extreme<true>, Axes...>{}>(name);
}

template <auto... Axes, Operand X>
auto min(const X& x) {
  return detail::checked(detail::apply<detail::Over<detail::Extreme<false>, Axes...>{}>(x));
}

template <auto... Axes>
auto min(std::string_view name = {}) {
  return detail::step<detail::Over<detail::Extreme<false>, Axes...>{}>(name);
}

/// The position of the first largest element, or of the first NaN, as `int`. With no axis, the row-major position.
template <auto... Axes, Operand X>
auto argmax(const X& x) {
  return detail::checked(detail::apply<detail::Over<detail::ArgExtreme<true>, Axes...>{}>(x));
}

template <auto... Axes>
auto argmax(std::string_view name = {}) {
  return detail::step<detail::Over<detail::ArgExtreme<true>, Axes...>{}>(name);
}

template <auto... Axes, Operand X>
auto argmin(const X& x) {
  return detail::checked(detail::apply<detail::Over<detail::ArgExtreme<false>, Axes...>{}>(x));
}

template <auto... Axes>
auto argmin(std::string_view name = {}) {
  return detail::step<detail::Over<detail::ArgExtreme<false>, Axes...>{}>(name);
}

template <auto... Axes, Operand X>
auto all(const X& x) {
  return detail::checked(detail::apply<detail::Over<detail::Quantifier<true>, Axes...>{}>(x));
}

template <auto... Axes>
auto all(std::string_view name = {}) {
  return detail::step<detail::Over<detail::Quantifier<true>, Axes...>{}>(name);
}

template <auto... Axes, Operand X>
auto any(const X& x) {
  return detail::checked(detail::apply<detail::Over<detail::Quantifier<false>, Axes...>{}>(x));
}

template <auto... Axes>
auto any(std::string_view name = {}) {
  return detail::step<detail::Over<detail::Quantifier<false>, Axes...>{}>(name);
}

}  // namespace tenon
