/// Handles to variables: tensors whose values the graph keeps.
#pragma once

#include <string>

#include <tenon/graph/tensor.hpp>

namespace tenon {

template <class T, auto... D>
class Variable;

namespace detail {

/// The accessors of every kind of variable handle.
struct VariableAccessors {
  const Extents& extents(this const auto& self) { return self.node()->storage->shape; }
  bool trainable(this const auto& self) { return self.node()->variable.trainable; }
  bool restore(this const auto& self) { return self.node()->variable.restore; }
  bool validate_shape(this const auto& self) { return self.node()->variable.validate_shape; }
  const std::string& device(this const auto& self) { return self.node()->variable.device; }
  const std::string& caching_device(this const auto& self) { return self.node()->variable.caching_device; }
};

}  // namespace detail

/// A variable whose dtype and shape are known only at run time.
class AnyVariable : public AnyTensor, public detail::VariableAccessors {
 public:
  AnyVariable() = default;

  /// Throws if `tensor` is not a variable.
  [[gnu::cold]] explicit AnyVariable(const AnyTensor& tensor) : AnyTensor(tensor) {
    if (node()->role != detail::Role::variable) detail::fail({name(), " is not a variable"});
  }

  template <class T, auto... D>
  AnyVariable(const Variable<T, D...>& variable) : AnyTensor(variable) {}

  /// The typed handle. Throws if the dtype or the shape is another.
  template <Element T, auto... D>
  auto as() const {
    return typename Shape<D...>::template Typed<Variable, T>(AnyTensor::as<T, D...>().node());
  }
};

template <class T, auto... D>
class Variable : public Tensor<T, D...>, public detail::VariableAccessors {
 public:
  Variable() = default;
  explicit Variable(detail::Node* node) : Tensor<T, D...>(node) {}
};

namespace detail {

template <class X>
concept VariableHandle = std::is_convertible_v<X, AnyVariable> && !Poisoned<X>;

}  // namespace detail
}  // namespace tenon
