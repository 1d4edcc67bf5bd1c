/// `AnySignature`: what an input must be, as a value. It is dense with a dtype and a shape, or sparse with a dtype.
///
/// A named dim stands for any size. This class has all the rules, and the typed signatures run them in the compiler.
#pragma once

#include <iosfwd>
#include <optional>
#include <string>

#include <tenon/features/feature_spec.hpp>
#include <tenon/features/tensors.hpp>

namespace tenon {

class AnyPlaceholder;

/// A dense or a sparse array or tensor of numbers or strings, typed or not.
template <class X>
concept TensorLike = Concrete<X> || SparseOrStrings<X> || requires(const X& x) { x.extents(), x.dtype(); } ||
                     std::is_base_of_v<AnyTensor, X> || requires(const X& x) { x.signature(); };

class AnySignature {
 public:
  constexpr AnySignature(Dtype type, const Dims& dims) : dtype_(type), dims_(dims) {}

  static constexpr AnySignature unknown_rank(Dtype type) { return {type, std::nullopt, false}; }
  static constexpr AnySignature sparse(Dtype type) { return {type, std::nullopt, true}; }

  /// An array gives the sizes that it has now.
  template <TensorLike X>
  explicit AnySignature(const X& x) : AnySignature(of(x)) {}

  constexpr Dtype dtype() const { return dtype_; }
  constexpr bool is_sparse() const { return is_sparse_; }

  /// Nothing for a sparse signature, or an unknown rank.
  constexpr const std::optional<Dims>& shape() const { return dims_; }

  /// Symmetric. Dtypes must be equal, and so must the ranks and the static sizes after the first, where they are known.
  constexpr bool is_compatible_with(const AnySignature& other) const {
    if (dtype_ != other.dtype_ || is_sparse_ != other.is_sparse_) return false;
    if (!dims_ || !other.dims_) return true;
    return detail::may_match(*batched().dims_, *other.batched().dims_);
  }

  template <TensorLike X>
  bool is_compatible_with(const X& x) const {
    return is_compatible_with(AnySignature(x));
  }

  /// The same, with `batch` for dimension 0.
  constexpr AnySignature batched() const {
    AnySignature result = *this;
    if (dims_ && dims_->rank > 0) (*result.dims_)[0] = batch;
    return result;
  }

  AnyPlaceholder get_placeholder(std::string_view name = {}, const Graph& graph = get_default_graph()) const;

  /// Why no parser can give this, or null.
  constexpr const char* objection_to_parsing() const {
    if (!detail::stored_dtype(dtype_)) return "the dtype must be int32, int64, float, double or string";
    if (is_sparse_) return nullptr;
    if (!dims_) return "the rank must be known";
    if (dims_->rank == 0) return "the shape needs a dimension 0, for the batch";
    return detail::count_dynamic(dims_->without(0)) > 0 ? "only dimension 0 may be dynamic" : nullptr;
  }

  FeatureSpec get_feature_spec() const {
    if (const char* objection = objection_to_parsing()) detail::fail({"get_feature_spec: ", objection, ": ", text()});
    return {*detail::stored_dtype(dtype_), is_sparse_, is_sparse_ ? Extents{} : detail::extents_of(dims_->without(0))};
  }

  /// For a record that lacks the feature: one value for each element of an example.
  template <ElementOrString T>
  auto with_default(const std::vector<T>& values) const {
    if (is_sparse_) detail::fail({"with_default: a sparse feature has no default; a missing one is an empty row"});
    if (tenon::dtype<T> != dtype_) detail::fail({"with_default: dtypes differ: ", tenon::dtype<T>, " for ", text()});
    return detail::add_default(*this, values);
  }

  /// `float [batch, 3]`
  std::string text() const {
    if (dims_) return detail::join({dtype_, " ", *dims_});
    return is_sparse_ ? detail::join({"sparse ", dtype_}) : detail::join({dtype_, " of unknown rank"});
  }

  friend constexpr bool operator==(const AnySignature&, const AnySignature&) = default;
  friend std::ostream& operator<<(std::ostream& stream, const AnySignature& x) { return stream << x.text(); }

 private:
  constexpr AnySignature(Dtype type, const std::optional<Dims>& dims, bool is_sparse)
      : dtype_(type), dims_(dims), is_sparse_(is_sparse) {}

  template <class X>
  static AnySignature of(const X& x) {
    if constexpr (requires { x.signature(); }) {
      return x.signature();
    } else if constexpr (std::is_base_of_v<AnyTensor, X>) {
      return {x.dtype(), x.dims()};
    } else if constexpr (requires { x.dtype(); }) {
      return {x.dtype(), detail::dims_of(x.extents())};
    } else if constexpr (Sparse<X>) {
      return sparse(tenon::dtype<dtype_of<X>>);
    } else if constexpr (detail::Composite<X>) {
      return {tenon::dtype<dtype_of<X>>, shape_of<X>::dims};
    } else {
      return {tenon::dtype<dtype_of<X>>, detail::dims_of(x.extents())};
    }
  }

  Dtype dtype_;
  std::optional<Dims> dims_;
  bool is_sparse_ = false;
};

}  // namespace tenon
