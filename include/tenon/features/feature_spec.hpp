/// How a record stores a feature, and the default that stands in for a missing one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <tenon/core/error.hpp>

namespace tenon {

/// A feature's values in row-major order, in the widest type of their kind.
using FeatureValues = std::variant<std::vector<std::int64_t>, std::vector<double>, std::vector<std::string>>;

struct FeatureSpec {
  Dtype dtype;  ///< int64, float or string
  bool is_variable_length = false;
  Extents shape{};  ///< of one example, if the length is fixed
  std::optional<FeatureValues> default_value{};

  bool operator==(const FeatureSpec&) const = default;
};

/// What `with_default` returns. It is still a signature.
template <class Signature>
class WithDefault : public Signature {
 public:
  WithDefault(const Signature& signature, FeatureValues values) : Signature(signature), values_(std::move(values)) {}

  FeatureSpec get_feature_spec() const {
    FeatureSpec spec = Signature::get_feature_spec();
    spec.default_value = values_;
    return spec;
  }

 private:
  FeatureValues values_;
};

namespace detail {

constexpr std::optional<Dtype> stored_dtype(Dtype type) {
  if (type == dtype<std::int32_t> || type == dtype<std::int64_t>) return dtype<std::int64_t>;
  if (type.is_floating()) return dtype<float>;
  if (type == dtype<std::string>) return type;
  return std::nullopt;
}

template <class Signature, class T>
WithDefault<Signature> add_default(const Signature& signature, const std::vector<T>& values) {
  using Widest = std::conditional_t<Floating<T>, double, std::conditional_t<Element<T>, std::int64_t, T>>;
  const Extents shape = signature.get_feature_spec().shape;
  if (std::ssize(values) != shape.size())
    fail({"with_default: the shape ", shape, " needs ", shape.size(), " values, not ", values.size()});
  return {signature, std::vector<Widest>(values.begin(), values.end())};
}

}  // namespace detail
}  // namespace tenon
