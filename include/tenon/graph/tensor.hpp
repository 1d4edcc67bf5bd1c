/// `Tensor<T, dims...>`: a cheap typed handle to a value in a graph. It keeps that graph alive.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <tenon/array/operand.hpp>
#include <tenon/graph/graph_data.hpp>

namespace tenon {

template <class T, auto... D>
class Tensor;

/// A tensor whose dtype and shape are known only at run time, as collections hold them.
class AnyTensor {
 public:
  // Out of line: a model copies and destroys hundreds of handles, and inlining that dominates its build.
  AnyTensor() = default;
  [[gnu::noinline]] explicit AnyTensor(detail::Node* node) : node_(node->graph->shared_from_this(), node) {
    count_handle(1);
  }
  [[gnu::noinline]] AnyTensor(const AnyTensor& other) : node_(other.node_), is_frozen_(other.is_frozen_) {
    count_handle(1);
  }
  [[gnu::noinline]] AnyTensor& operator=(const AnyTensor& other) {
    AnyTensor(other).node_.swap(node_);
    is_frozen_ = other.is_frozen_;
    return *this;
  }
  [[gnu::noinline]] ~AnyTensor() { count_handle(-1); }

  /// The name of its op, then `:0`.
  std::string name() const { return detail::join({node()->name, ":0"}); }

  /// The id of the op that makes it.
  int id() const { return node()->id; }

  Dtype dtype() const { return node()->dtype; }
  const Dims& dims() const { return node()->dims; }

  /// Whether both handles stand for one value.
  bool is(const AnyTensor& other) const { return node_ == other.node_; }

  /// The typed handle. Throws if the dtype or the shape is another.
  template <Element T, auto... D>
  auto as() const {
    require("as", tenon::dtype<T>, Shape<D...>::dims);
    return typename Shape<D...>::template Typed<Tensor, T>(node());
  }

  [[gnu::noinline]] detail::Node* node() const {
    if (!node_) detail::fail({"a tensor was used before anything was assigned to it"});
    return node_.get();
  }

  /// For a variable that was reused with `trainable = false`: an op on this handle gives it no gradient.
  bool is_frozen_use() const { return is_frozen_; }
  void freeze_use() { is_frozen_ = true; }

  /// `fc/W:0 [784, 10] float`
  friend std::ostream& operator<<(std::ostream& stream, const AnyTensor& tensor) {
    return stream << detail::join({tensor.name(), " ", tensor.dims(), " ", tensor.dtype()});
  }

  [[gnu::cold]] void require(std::string_view context, Dtype type, const Dims& shape) const {
    if (dtype() != type) detail::fail({context, ": dtypes differ: ", name(), " is ", dtype(), ", not ", type});
    if (dims() != shape) detail::fail({context, ": shapes differ: ", name(), " is ", dims(), ", not ", shape});
  }

 private:
  void count_handle(int change) const {
    if (node_) node_->handle_count += change;
  }

  std::shared_ptr<detail::Node> node_;
  bool is_frozen_ = false;
};

template <class T, auto... D>
class Tensor : public AnyTensor, public detail::SymbolicTag {
  static_assert(Element<T>, "Tensor: the dtype must be float, double, an integer or bool");

 public:
  using value_type = T;
  using shape_type = Shape<D...>;
  static constexpr int rank = sizeof...(D);

  /// Stands for nothing until it is assigned.
  Tensor() = default;

  /// Trusts that the node has this dtype and shape.
  explicit Tensor(detail::Node* node) : AnyTensor(node) {}

  template <class X>
    requires((Symbolic<X> || Poisoned<X>) && !std::is_base_of_v<Tensor, X>)
  Tensor(const X& other) {
    detail::checked(detail::check_fit<"Tensor", X, T, shape_type, detail::same_dims>());
    if constexpr (Symbolic<X>) AnyTensor::operator=(other);
  }
};

template <auto... D>
class Tensor<Poison, D...> : public Poison {
 public:
  Tensor(const Poison&) {}
};

Tensor(const Poison&) -> Tensor<Poison>;

namespace detail {

template <class X>
using TensorFor = shape_of<X>::template Typed<Tensor, dtype_of<X>>;

}  // namespace detail
}  // namespace tenon
