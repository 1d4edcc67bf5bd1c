/// `+= -= *= /=`. An array changes in place, and a tensor comes to stand for the new op.
#pragma once

#include <concepts>
#include <type_traits>

#include <tenon/ops/arithmetic.hpp>

namespace tenon {
namespace detail {

/// `a = a op b`. An array is changed in place, and keeps its shape.
template <auto op, class A, class B>
auto update_with(A& a, const B& b) {
  using Result = decltype(apply<op>(a, b));
  using Check = decltype(check_fit<"compound assignment", Result, dtype_of<A>, shape_of<A>, same_dims>());
  if constexpr (Poisoned<Result>) {
    return Result{};
  } else if constexpr (Poisoned<Check>) {
    return Check{};
  } else if constexpr (Symbolic<A> != Symbolic<Result>) {
    return make_compile_error<Diagnostic("compound assignment", "a tensor has no value yet; use eval or compile",
                                         shape_of<Result>::dims)>();
  } else if constexpr (Symbolic<A>) {
    a = apply<op>(a, b);
    return Ok{};
  } else {
    const typename shape_of<A>::template Typed<View, dtype_of<A>> own(a.data(), a.extents());
    if constexpr (Concrete<B>) {
      if (borrows(b, {own.begin(), own.end()})) {
        own.assign(apply<op>(own, b));
        return Ok{};
      }
    }
    apply<op>(own, b).write_to(own.data());
    return Ok{};
  }
}

template <class X>
concept Updatable = !std::is_const_v<X> && (std::same_as<X, TensorFor<X>> || requires(X& x) { *x.data() = {}; });

}  // namespace detail

template <Operand A, OperandOrNumber B>
  requires Poisoned<A> || detail::Updatable<A>
A& operator+=(A& a, const B& b) {
  if constexpr (!Poisoned<A>) detail::checked(detail::update_with<detail::Add{}>(a, b));
  return a;
}

template <Operand A, OperandOrNumber B>
  requires Poisoned<A> || detail::Updatable<A>
A& operator-=(A& a, const B& b) {
  if constexpr (!Poisoned<A>) detail::checked(detail::update_with<detail::Subtract{}>(a, b));
  return a;
}

template <Operand A, OperandOrNumber B>
  requires Poisoned<A> || detail::Updatable<A>
A& operator*=(A& a, const B& b) {
  if constexpr (!Poisoned<A>) detail::checked(detail::update_with<detail::Multiply{}>(a, b));
  return a;
}

template <Operand A, OperandOrNumber B>
  requires Poisoned<A> || detail::Updatable<A>
A& operator/=(A& a, const B& b) {
  if constexpr (!Poisoned<A>) detail::checked(detail::update_with<detail::Divide{}>(a, b));
  return a;
}

}  // namespace tenon
