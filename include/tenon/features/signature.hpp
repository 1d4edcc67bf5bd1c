/// `TensorSignature<T, dims...>` and `SparseSignature<T>`: signatures as types. `T` may be `std::string`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <tenon/features/any_signature.hpp>

namespace tenon {

/// Stands for the dtype in the signature of a sparse tensor.
template <class T>
struct SparseOf;

namespace detail {

template <class T, auto... D>
struct SignatureTypes {
  using value_type = T;
  using Value = DenseArray<T, D...>;
  static constexpr AnySignature value{dtype<T>, Shape<D...>::dims};

  static auto placeholder(std::string_view name, const Graph& graph) {
    if constexpr (Element<T>) {
      return tenon::placeholder<T, D...>(name, graph);
    } else {
      return string_placeholder<D...>(name, graph);
    }
  }
};

template <class T>
struct SignatureTypes<SparseOf<T>> {
  using value_type = T;
  using Value = SparseArray<T>;
  static constexpr AnySignature value = AnySignature::sparse(dtype<T>);

  static auto placeholder(std::string_view name, const Graph& graph) { return sparse_placeholder<T>(name, graph); }
};

template <class T>
struct IsSignatureDtype : std::bool_constant<ElementOrString<T>> {};
template <class T>
struct IsSignatureDtype<SparseOf<T>> : std::bool_constant<ElementOrString<T>> {};

template <class T, auto... D>
struct BatchedTypes : SignatureTypes<T> {};
template <class T, auto First, auto... Rest>
struct BatchedTypes<T, First, Rest...> : Shape<batch, Rest...>::template Typed<SignatureTypes, T> {};

}  // namespace detail

template <class T, auto... D>
class TensorSignature {
  static_assert(detail::IsSignatureDtype<T>::value, "TensorSignature: the dtype must be a number, bool or std::string");
  using Types = detail::SignatureTypes<T, D...>;

 public:
  using value_type = Types::value_type;

  /// What a parser gives for it, and its placeholder takes.
  using Batch = detail::BatchedTypes<T, D...>::Value;

  static constexpr const AnySignature& value = Types::value;

  constexpr TensorSignature() = default;

  /// For `TensorSignature(x)`, which takes its arguments from the type of `x`.
  template <TensorLike X>
  explicit TensorSignature(const X& x) {
    if (!is_compatible_with(x)) detail::fail({"TensorSignature: ", AnySignature(x).text(), " is not ", value.text()});
  }

  constexpr operator const AnySignature&() const { return value; }

  static constexpr Dtype dtype() { return value.dtype(); }
  static constexpr bool is_sparse() { return value.is_sparse(); }
  static constexpr const std::optional<Dims>& shape() { return value.shape(); }

  /// Takes another signature, or an array or a tensor.
  template <class X>
  static constexpr bool is_compatible_with(const X& other) {
    return value.is_compatible_with(other);
  }

  /// Dimension 0 becomes `batch`.
  static auto get_placeholder(std::string_view name = {}, const Graph& graph = get_default_graph()) {
    return detail::BatchedTypes<T, D...>::placeholder(name, graph);
  }

  template <Text Name>
  static constexpr auto check_parsable() {
    if constexpr (value.objection_to_parsing() != nullptr) {
      return detail::make_compile_error<detail::Diagnostic(Name.view(), value.objection_to_parsing(), dtype(),
                                                           Shape<D...>::dims)>();
    } else {
      return detail::Ok{};
    }
  }

  static FeatureSpec get_feature_spec() {
    detail::checked(check_parsable<"get_feature_spec">());
    return value.get_feature_spec();
  }

  /// For a record that lacks the feature: one value for each element of an example.
  auto with_default(const std::vector<value_type>& values) const {
    if constexpr (is_sparse()) {
      constexpr auto error =
          detail::make_compile_error<detail::Diagnostic("with_default", "a sparse feature has no default"), T>();
      return detail::checked(error);
    } else {
      return detail::add_default(*this, values);
    }
  }

  template <std::convertible_to<value_type> One>
  auto with_default(const One& one) const {
    if constexpr (Floating<One> && !Floating<value_type>) {
      constexpr auto error = detail::make_compile_error<detail::Diagnostic(
          "with_default", "a floating-point number does not go with an integer tensor", dtype())>();
      return detail::checked(error);
    } else if constexpr (Element<value_type>) {
      return with_default(std::vector{detail::narrow<value_type>("with_default", one)});
    } else {
      return with_default(std::vector<value_type>{one});
    }
  }

  friend std::ostream& operator<<(std::ostream& stream, TensorSignature) { return stream << value; }
};

template <class T>
using SparseSignature = TensorSignature<SparseOf<T>>;

template <class T, auto... D>
TensorSignature(const detail::Shaped<T, ShapeOf<D...>>&) -> TensorSignature<T, D...>;
template <class T, auto... D>
TensorSignature(const Tensor<T, D...>&) -> TensorSignature<T, D...>;
template <auto... D>
TensorSignature(const StringArray<D...>&) -> TensorSignature<std::string, D...>;
template <auto... D>
TensorSignature(const StringTensor<D...>&) -> TensorSignature<std::string, D...>;
template <Sparse X>
TensorSignature(const X&) -> TensorSignature<SparseOf<dtype_of<X>>>;

/// A typed signature or an `AnySignature`, with or without a default.
template <class X>
concept Signature = std::convertible_to<const X&, const AnySignature&>;

template <class X>
concept TypedSignature = Signature<X> && requires { typename X::Batch; };

}  // namespace tenon
