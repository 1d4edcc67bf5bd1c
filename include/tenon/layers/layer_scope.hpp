/// What happens around a named layer: its scope opens, its options apply, and its shapes may be logged.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include <tenon/ops/apply.hpp>
#include <tenon/variables/variable.hpp>

namespace tenon::detail {

/// The base of the library's layers that have variables.
struct WithVariables {
  std::shared_ptr<const Options> options;

  [[gnu::cold, gnu::noinline]] explicit WithVariables(const Options& given) : options(share(given)) {}
  [[gnu::cold, gnu::noinline]] WithVariables(const WithVariables&) = default;
  WithVariables& operator=(const WithVariables&) = default;
  [[gnu::cold, gnu::noinline]] ~WithVariables() = default;
};

class LayerScope {
 public:
  /// Opens nothing for a layer without a name.
  [[gnu::cold, gnu::noinline]] LayerScope(std::string_view name, std::string_view kind, const WithVariables* own,
                                          const AnyTensor* input) {
    if (own && name.empty()) fail({kind, ": a layer with variables must be named"});
    if (own && input) get_default_graph().data().require_own(kind, *input->node());
    if (!name.empty()) guard_.emplace(name, kind, own);
  }

  [[gnu::cold, gnu::noinline]] ~LayerScope() = default;

  template <class X, class Result>
  Result leave(const X&, Result result) const {
    if constexpr (Operand<Result> && !Poisoned<Result>) {
      if (guard_) guard_->log(shape_of<X>::dims, shape_of<Result>::dims);
    }
    return result;
  }

 private:
  struct Guard : ScopeGuard {
    [[gnu::cold]] Guard(std::string_view name, std::string_view kind, const WithVariables* own) {
      enter(name);
      graph().scopes.layer_path = graph().scopes.path;
      graph().scopes.layer_kind = kind;
      if (own) add_defaults(own->options);
    }

    [[gnu::cold, gnu::noinline]] void log(const Dims& input, const Dims& output) const {
      const std::string& path = graph().scopes.path;
      if (graph().logs_shapes && graph().note_once(join({"logged ", path}), nullptr))
        graph().log({path, ": ", input, " -> ", output});
    }
  };

  std::optional<Guard> guard_;
};

/// A layer's variable. If only this use of it is frozen, no gradient reaches it from here.
[[gnu::cold, gnu::noinline]] inline Node* obtain_parameter(std::string_view name, Dtype type, const Dims& dims,
                                                           const Options& options = no_options()) {
  Node* node = obtain_variable(name, type, dims, options);
  return is_frozen_use(*node, options) ? add_stop_gradient(node) : node;
}

/// A bias or a norm's scale: it starts at `value`, and no scope's initializer or regularizer touches it.
[[gnu::cold, gnu::noinline]] inline Node* plain_variable(std::string_view name, Dtype type, const Dims& dims,
                                                         double value) {
  return obtain_parameter(name, type, dims, {.initializer = constant(value), .regularizer = no_regularizer});
}

template <class T, auto... D>
auto plain_variable(std::string_view name, double value = 0) {
  return typename Shape<D...>::template Typed<Tensor, T>(plain_variable(name, dtype<T>, Shape<D...>::dims, value));
}

/// A layer's weights, as a plain tensor, so that all layers of one shape share their instantiations.
template <class T, auto... D>
auto weights(std::string_view name) {
  return typename Shape<D...>::template Typed<Tensor, T>(obtain_parameter(name, dtype<T>, Shape<D...>::dims));
}

template <Text Name, auto... Option>
constexpr auto unnamed() {
  return make_compile_error<Diagnostic(Name.view(), "a layer with variables must be named")>();
}

/// Whether a variable can have this dim: a number, or a plain name that is not the batch.
constexpr bool can_size_weights(const Dim& dim) {
  return dim.is_static() || (is_plain_name(dim.name()) && dim != Dim(batch));
}

/// The fault of a layer that needs a float input of at least `Rank` axes, the last of which sizes its weights.
template <Text Name, class X, int Rank = 1>
constexpr auto check_features() {
  constexpr const Dims& dims = shape_of<X>::dims;
  if constexpr (!Floating<dtype_of<X>>) {
    return make_compile_error<Diagnostic(Name.view(), "needs float or double; use cast<T>", dtype<dtype_of<X>>)>();
  } else if constexpr (dims.rank < Rank) {
    return make_compile_error<Diagnostic(Name.view(), "the input has too few axes", dims)>();
  } else if constexpr (!can_size_weights(dims[-1])) {
    return make_compile_error<Diagnostic(Name.view(), "the last axis must have a fixed size", dims)>();
  } else {
    return Ok{};
  }
}

}  // namespace tenon::detail
