/// `x | layer` applies a layer, and `layer | layer` joins two into a chain, which is itself a layer.
///
/// Any callable of one tensor is a layer too. A layer creates its variables when it meets its input.
#pragma once

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/unpack.hpp>
#include <cstddef>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <tenon/layers/layer_scope.hpp>
#include <tenon/ops/step.hpp>

namespace tenon {

/// A flat sequence of layers.
template <class... Layers>
struct Chain {
  boost::hana::basic_tuple<Layers...> layers;

  /// The same as `x | *this`.
  template <class X>
  auto operator()(const X& x) const {
    return x | *this;
  }
};

namespace detail {

template <class F>
inline constexpr bool is_layer = false;
template <class Body>
inline constexpr bool is_layer<Layer<Body>> = true;

template <class F>
inline constexpr bool is_chain = false;
template <class... Layers>
inline constexpr bool is_chain<Chain<Layers...>> = true;

template <class F>
concept LayerOrChain = is_layer<F> || is_chain<F>;

/// What may follow an input in a chain, short of calling it.
template <class F>
concept MayBeStep = !Operand<F> && !Number<F> && (std::is_class_v<F> || std::is_function_v<std::remove_pointer_t<F>>) &&
                    !std::is_convertible_v<F, std::string_view>;

/// One of the library's own, which answers any input with a result or a fault.
template <class Body>
concept LibraryBody = requires { Body::kind; };

template <class Body, class X>
LayerScope open_layer(const Layer<Body>& layer, const X& x) {
  const WithVariables* own = nullptr;
  const AnyTensor* input = nullptr;
  std::string_view kind = "layer";
  if constexpr (std::is_base_of_v<WithVariables, Body>) own = &layer.body;
  if constexpr (Symbolic<X>) input = &x;
  if constexpr (LibraryBody<Body>) kind = Body::kind;
  return {layer.name, kind, own, input};
}

struct CallProbe {
  void operator()() const;
};

template <class F>
struct Probed : F, CallProbe {};

/// Whether `F` has a call operator that is a template or overloaded. Asking whether such an `F` takes an input
/// would compile its body, and bury its mistakes under the frames of the question.
template <class F>
concept HasGenericCall =
    std::is_class_v<F> && !std::is_final_v<F> && !requires { &F::operator(); } && !requires { &Probed<F>::operator(); };

template <class F, class X>
concept Callable = MayBeStep<F> && (HasGenericCall<F> || std::is_invocable_v<const F&, const X&>);

template <class X>
constexpr auto not_a_step() {
  return make_compile_error<Diagnostic("chain", "not a step: needs a layer, or a function of this tensor",
                                       shape_of<X>::dims)>();
}

template <class X, class... Layers>
auto run_chain(const X& x, const Chain<Layers...>& chain);

}  // namespace detail

// The work stays in this one function, since each call between the user's line and a mistake adds lines to the error.
// Inner links of a chain do not report: their faults travel out to the call that the user wrote.
template <bool Reports = true, Operand X, class F>
auto operator|(const X& x, const F& f) {
  using namespace detail;
  if constexpr (Poisoned<X> || Poisoned<F>) {
    return first_poison(x, f);
  } else if constexpr (is_chain<F>) {
    return checked<Reports>(run_chain(x, f));
  } else if constexpr (is_layer<F>) {
    using Body = decltype(f.body);
    if constexpr (std::is_base_of_v<WithVariables, Body> && !Symbolic<X>) {
      constexpr auto error = make_compile_error<Diagnostic(
          Body::kind, "a layer with variables needs a tensor; give arrays to the op, with its weights",
          shape_of<X>::dims)>();
      return checked<Reports>(error);
    } else if constexpr (!LibraryBody<Body> && !Callable<Body, X>) {
      return checked<Reports>(not_a_step<X>());
    } else {
      const LayerScope scope = open_layer(f, x);
      return checked<Reports>(scope.leave(x, f.body(x)));
    }
  } else if constexpr (Callable<F, X>) {
    return f(x);
  } else {
    return checked<Reports>(not_a_step<X>());
  }
}

namespace detail {

/// A value on its way along a chain. Folding over `>>` keeps the depth of instantiation flat.
template <class X>
struct Flow {
  X value;

  template <class F>
  auto operator>>(const F& f) const {
    return Flow<decltype(tenon::operator| <false>(value, f))>{tenon::operator| <false>(value, f)};
  }
};

template <class X, class... Layers>
auto run_chain(const X& x, const Chain<Layers...>& chain) {
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return (Flow<const X&>{x} >> ... >> boost::hana::at_c<I>(chain.layers)).value;
  }(std::index_sequence_for<Layers...>{});
}

template <class F>
auto as_chain(const F& f) {
  if constexpr (is_chain<F>) {
    return f;
  } else {
    return Chain<std::decay_t<F>>{boost::hana::basic_tuple<std::decay_t<F>>(f)};
  }
}

template <class... A, class... B>
Chain<A..., B...> concatenate(const Chain<A...>& a, const Chain<B...>& b) {
  return boost::hana::unpack(a.layers, [&](const A&... first) {
    return boost::hana::unpack(b.layers, [&](const B&... second) {
      return Chain<A..., B...>{boost::hana::basic_tuple<A..., B...>(first..., second...)};
    });
  });
}

template <class F>
concept Joinable =
    LayerOrChain<F> || (MayBeStep<F> && (HasGenericCall<F> || !std::is_class_v<F> || requires { &F::operator(); }));

template <class A>
concept StartsChain = Operand<A> || LayerOrChain<A>;

template <class A>
constexpr auto lacks_parentheses() {
  if constexpr (Poisoned<A>) {
    return Poison{};
  } else {
    return make_compile_error<
        Diagnostic("chain", "a layer needs its parentheses, as in relu(); wrap a template in a lambda"), A>();
  }
}

}  // namespace detail

template <class A, class B>
  requires(!Operand<A> && (detail::LayerOrChain<A> || detail::LayerOrChain<B>))
auto operator|(const A& a, const B& b) {
  using namespace detail;
  if constexpr (Poisoned<B>) {
    return Poison{};
  } else if constexpr (!Joinable<A>) {
    constexpr auto error =
        make_compile_error<Diagnostic("chain", "the input must be a tensor, a variable, an array or an expression"),
                           A>();
    return checked(error);
  } else if constexpr (!Joinable<B>) {
    constexpr auto error =
        make_compile_error<Diagnostic("chain", "not a step: needs a layer, or a function of one tensor"), B>();
    return checked(error);
  } else {
    return concatenate(as_chain(a), as_chain(b));
  }
}

/// `x | relu`. The overloads of an op have no type to deduce, but one of them takes a `Poison`. It is a reference,
/// since a lambda would be compiled to see whether it converts to a pointer.
template <detail::StartsChain A>
auto operator|(const A&, Poison (&)(const Poison&)) {
  return detail::checked(detail::lacks_parentheses<A>());
}

/// Likewise `x | elu`, for an op that also takes a number.
template <detail::StartsChain A>
auto operator|(const A&, Poison (&)(const Poison&, const double&)) {
  return detail::checked(detail::lacks_parentheses<A>());
}

/// Runs `f`, a function of one tensor or a chain, in the scope `name`, where its variables then live.
template <class F>
Layer<F> layer(std::string_view name, F f) {
  return {std::string(name), std::move(f)};
}

}  // namespace tenon
