/// `compile(inputs(...), outputs(...), update, options)`; the last two are optional.
#pragma once

#include <optional>

#include <tenon/plan/function.hpp>
#include <tenon/plan/update.hpp>

namespace tenon {

struct CompileOptions {
  /// Training if the function takes an optimizer's step or the gradient of a trainable variable, and else inference.
  std::optional<Mode> mode{};

  /// The most threads a call may use, or 0 for the cores that the process may use. Small steps use one.
  int threads = 0;
};

namespace detail {

struct AsTensor {
  template <Symbolic X>
  TensorFor<X> operator()(const X& x) const {
    return x;
  }

  template <Composite X>
  X operator()(const X& x) const {
    return x;
  }
};

template <template <class...> class Side, Text Name, class... S>
auto list_tensors(const S&... structures) {
  if constexpr (!all_leaves<S...>([]<class X>() { return !Poisoned<X>; })) {
    return Poison{};
  } else if constexpr (!all_leaves<S...>([]<class X>() { return Symbolic<X> || Composite<X>; })) {
    return make_compile_error<Diagnostic(Name.view(), "takes tensors of a graph, not arrays or numbers")>();
  } else {
    using Result = Side<decltype(map_structure(AsTensor{}, structures))...>;
    return Result{decltype(Result::tensors)(map_structure(AsTensor{}, structures)...)};
  }
}

template <class In, class Out>
auto make_function(const In& in, const Out& out, const Update& update, const CompileOptions& options) {
  if constexpr (Poisoned<In> || Poisoned<Out>) {
    return Poison{};
  } else if constexpr (!requires { sizeof(Function<In, Out>); }) {
    return make_compile_error<Diagnostic("compile", "takes inputs(...), then outputs(...)")>();
  } else {
    return Function<In, Out>(in, out, update.writes(), options.mode, options.threads);
  }
}

}  // namespace detail

template <class... S>
auto inputs(const S&... placeholders) {
  return detail::checked(detail::list_tensors<Inputs, "inputs">(placeholders...));
}

template <class... S>
auto outputs(const S&... tensors) {
  return detail::checked(detail::list_tensors<Outputs, "outputs">(tensors...));
}

template <class In, class Out>
auto compile(const In& in, const Out& out, const Update& update, const CompileOptions& options = {}) {
  return detail::checked(detail::make_function(in, out, update, options));
}

template <class In, class Out>
auto compile(const In& in, const Out& out, const CompileOptions& options = {}) {
  return detail::checked(detail::make_function(in, out, {}, options));
}

}  // namespace tenon
