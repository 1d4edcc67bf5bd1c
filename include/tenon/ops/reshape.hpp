/// Ops that give the same elements another shape. In a plan they cost nothing.
#pragma once

#include <tenon/ops/step.hpp>

namespace tenon {

/// In `reshape`, the dim that takes whatever size is left.
inline constexpr int rest = -1;

namespace detail {

struct Reshape {
  static constexpr Traits traits{.name = "reshape", .takes = Takes::anything, .is_view = true};

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return emit<T>(Reshape{}, at.dims(0), {at.upstream().node});
  }
};

template <class T>
Term<T> reshaped(Term<T> x, const Dims& dims) {
  return x.dims() == dims ? x : emit<T>(Reshape{}, dims, {x.node});
}

/// The ops below differ only in their rules.
struct Reshaping {
  static constexpr Reshape lowered() { return {}; }
};

template <auto... D>
struct ReshapeTo : Reshaping {
  static constexpr Traits traits = Reshape::traits;
  static constexpr bool names_its_dims = true;

  static constexpr Verdict rule(const Dims& x) {
    Dims result = std::initializer_list<Dim>{to_dim(D)...};
    int open = -1;
    for (int axis = 0; axis < result.rank; ++axis) {
      if (!result[axis].is_below(0)) continue;
      if (open >= 0 || result[axis] != rest) return Verdict("only one size may be `rest`, and none negative", result);
      open = axis;
    }
    if (open < 0) return result.size() == x.size() ? Verdict(result) : Verdict("element counts differ", result);
    Polynomial left = x.size().polynomial();
    if (!left.divide_exactly((result.size() * -1).polynomial())) return Verdict("element counts differ", result);
    result[open] = Dim(left);
    return result;
  }
};

struct Flatten : Reshaping {
  static constexpr Traits traits{.name = "flatten", .takes = Takes::anything};

  static constexpr Verdict rule(const Dims& x) {
    if (x.rank < 1) return "needs a batch axis";
    return Dims{x[0], x.product(1, x.rank)};
  }
};

template <int Axis>
struct ExpandDims : Reshaping {
  static constexpr Traits traits{.name = "expand_dims", .takes = Takes::anything};

  static constexpr Verdict rule(const Dims& x) {
    if (Axis > x.rank || Axis < -x.rank - 1) return "no such axis";
    if (x.rank == max_rank) return "there may be at most 8 axes";
    Dims result;
    for (int axis = 0; axis <= x.rank; ++axis) {
      if (axis == (Axis < 0 ? Axis + x.rank + 1 : Axis)) result.push_back(1);
      if (axis < x.rank) result.push_back(x[axis]);
    }
    return result;
  }
};

template <int Axis>
struct Squeeze : Reshaping {
  static constexpr Traits traits{.name = "squeeze", .takes = Takes::anything};

  static constexpr Verdict rule(const Dims& x) {
    if (!x.has_axis(Axis)) return "no such axis";
    if (x[Axis] != 1) return "the axis must have size 1";
    return x.without(Axis);
  }
};

struct AssertShape : Reshape {
  static constexpr Traits traits{
      .name = "ensure_shape", .takes = Takes::anything, .is_view = true, .asserts_shape = true};
};

template <class S>
struct EnsureShape {
  static constexpr Traits traits = AssertShape::traits;
  static constexpr AssertShape lowered() { return {}; }

  static constexpr Verdict rule(const Dims& x) {
    return may_match(x, S::dims) ? Verdict(S::dims) : Verdict("shapes differ", S::dims);
  }
};

struct Identity : Reshape {
  static constexpr Traits traits{.name = "identity", .takes = Takes::anything, .is_view = true};
};

/// Plans and gradients look through it, so it never runs.
struct ByMode {
  static constexpr Traits traits{.name = "by_mode", .takes = Takes::anything, .is_view = true, .picks_by_mode = true};

  static constexpr Verdict rule(const Dims& training, const Dims& inference) {
    return training == inference ? Verdict(training) : Verdict("shapes differ");
  }
};

}  // namespace detail

/// `reshape<batch, rest, 8>(x)`. The compiler must be able to see that the element counts agree.
template <auto... D, Operand X>
auto reshape(const X& x) {
  return detail::checked(detail::apply<detail::ReshapeTo<D...>{}>(x));
}

template <auto... D>
auto reshape(std::string_view name = {}) {
  return detail::step<detail::ReshapeTo<D...>{}>(name);
}

/// [batch, ...] -> [batch, product of the others]
template <Operand X>
auto flatten(const X& x) {
  return detail::checked(detail::apply<detail::Flatten{}>(x));
}

inline auto flatten(std::string_view name = {}) {
  return detail::step<detail::Flatten{}>(name);
}

/// Inserts an axis of size 1.
template <int Axis, Operand X>
auto expand_dims(const X& x) {
  return detail::checked(detail::apply<detail::ExpandDims<Axis>{}>(x));
}

template <int Axis>
auto expand_dims(std::string_view name = {}) {
  return detail::step<detail::ExpandDims<Axis>{}>(name);
}

/// Removes an axis of size 1.
template <int Axis, Operand X>
auto squeeze(const X& x) {
  return detail::checked(detail::apply<detail::Squeeze<Axis>{}>(x));
}

template <int Axis>
auto squeeze(std::string_view name = {}) {
  return detail::step<detail::Squeeze<Axis>{}>(name);
}

/// Gives `x` these dims, and asserts at run time that its sizes fit them.
template <auto... D, Operand X>
auto ensure_shape(const X& x) {
  return detail::checked(detail::apply<detail::EnsureShape<Shape<D...>>{}>(x));
}

template <auto... D>
auto ensure_shape(std::string_view name = {}) {
  return detail::step<detail::EnsureShape<Shape<D...>>{}>(name);
}

/// `x`, as a constant to differentiation.
template <Operand X>
auto stop_gradient(const X& x) {
  return detail::checked(detail::apply<detail::StopGradient{}>(x));
}

inline auto stop_gradient(std::string_view name = {}) {
  return detail::step<detail::StopGradient{}>(name);
}

/// One tensor in training and another in inference. Only the one in use is computed.
template <Operand A, Operand B>
  requires(!Concrete<A> || !Concrete<B>)
auto by_mode(const A& training, const B& inference) {
  // Each branch gets a node of its own, or the result's gradient would include the branch's other uses.
  using detail::apply;
  return detail::checked(
      apply<detail::ByMode{}>(apply<detail::Identity{}>(training), apply<detail::Identity{}>(inference)));
}

}  // namespace tenon
