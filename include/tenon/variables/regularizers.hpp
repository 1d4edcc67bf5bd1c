/// Penalties on a variable's size, which `minimize` adds to the loss.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <type_traits>

#include <tenon/ops/math.hpp>
#include <tenon/ops/reductions.hpp>

namespace tenon {
namespace detail {

template <class Signature>
struct ParameterOf;

template <class Result, class Parameter>
struct ParameterOf<std::function<Result(Parameter)>> {
  using Type = std::remove_cvref_t<Parameter>;
};

template <class Penalty, class X>
Node* penalty_node(const Penalty& penalty, const X& x) {
  using Check = decltype(check_fit<"regularizer", decltype(penalty(x)), dtype_of<X>, ShapeOf<>, same_dims>());
  if constexpr (Poisoned<Check>) {
    checked(Check{});
    return nullptr;
  } else {
    return penalty(x).node();
  }
}

/// A scope's penalty meets variables of any shape, so a generic one is given each as a matrix with named
/// dims. The nodes it adds then get that variable's own sizes.
template <class T, class Penalty>
Node* penalize_matrix(const Penalty& penalty, Node* variable) {
  using Matrix = Tensor<T, dim<"penalized_rows">, dim<"penalized_columns">>;
  GraphData& graph = *variable->graph;
  const Extents& own = variable->storage->shape;
  const Extents shape{own.rows(), own.rank == 0 ? 1 : own[-1]};
  const std::size_t first = graph.nodes.size();
  Node* result = penalty_node(penalty, Matrix(emit<T>(Reshape{}, shape_of<Matrix>::dims, {variable}).node));
  Sizes sizes("regularizer");
  sizes.match(shape_of<Matrix>::dims, shape, variable->name);
  for (std::size_t id = first; id < graph.nodes.size(); ++id) {
    Dims& dims = graph.nodes[id]->dims;
    for (int axis = 0; axis < dims.rank; ++axis) {
      if (const Index size = sizes.size_of(dims[axis]); size >= 0) dims[axis] = size;
    }
  }
  return result;
}

}  // namespace detail

/// `l1`, `l2`, one of those names, `no_regularizer`, or a callable from a tensor to a scalar.
///
/// A callable that names its parameter's type gets the variable itself. A generic one gets it as a matrix of its
/// last axis by all the others.
class Regularizer {
 public:
  struct None {};

  Regularizer() = default;
  Regularizer(None) : is_set_(true) {}

  template <class Name>
    requires std::is_convertible_v<const Name&, std::string_view>
  Regularizer(const Name& name);

  template <class Penalty>
    requires(std::is_class_v<Penalty> || std::is_function_v<std::remove_pointer_t<Penalty>>) &&
            (!std::is_convertible_v<Penalty, std::string_view>)
  Regularizer(Penalty penalty) : is_set_(true) {
    build_ = [penalty](detail::Node* variable) {
      if constexpr (requires { std::function(penalty); }) {
        using X = detail::ParameterOf<decltype(std::function(penalty))>::Type;
        AnyTensor(variable).require("regularizer", dtype<dtype_of<X>>, shape_of<X>::dims);
        return detail::penalty_node(penalty, X(variable));
      } else {
        return variable->dtype == dtype<float> ? detail::penalize_matrix<float>(penalty, variable)
                                               : detail::penalize_matrix<double>(penalty, variable);
      }
    };
  }

  explicit operator bool() const { return is_set_; }
  bool penalizes() const { return static_cast<bool>(build_); }

  /// Adds the penalty of a floating-point variable to its graph.
  detail::Node* build(detail::Node* variable) const { return build_(variable); }

 private:
  bool is_set_ = false;
  std::function<detail::Node*(detail::Node*)> build_;
};

/// Overrides a scope's regularizer.
inline constexpr Regularizer::None no_regularizer{};

/// `wd * sum(t * t) / 2`
template <Number Decay = double>
Regularizer l2(Decay wd = 0.001) {
  return [wd](const auto& t) { return sum(square(t)) * (wd / 2.0); };
}

/// `wd * sum(abs(t))`
template <Number Decay = double>
Regularizer l1(Decay wd = 0.001) {
  return [wd](const auto& t) { return sum(abs(t)) * wd; };
}

template <class Name>
  requires std::is_convertible_v<const Name&, std::string_view>
Regularizer::Regularizer(const Name& name) {
  using Decay =
      std::conditional_t<sizeof(Name) != 0, double, void>;  // dependent, so only programs that use names compile both
  if (detail::equal_ignoring_case(name, "l1")) *this = l1<Decay>();
  if (detail::equal_ignoring_case(name, "l2")) *this = l2<Decay>();
  if (!is_set_) detail::fail({"unknown regularizer \"", std::string_view(name), "\"; the known ones are l1, l2"});
}

}  // namespace tenon
