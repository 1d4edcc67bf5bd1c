/// What every parser makes of its signatures: a flat list of features, and the way back to their structure.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <tenon/features/any_feature.hpp>
#include <tenon/features/signatures.hpp>

namespace tenon::detail {

struct Feature {
  std::string name;
  AnySignature signature;
  FeatureSpec spec;
  Index count = spec.shape.size();  ///< of an example's values, if that is fixed

  bool can_hold(std::int64_t value) const { return signature.dtype().bytes == 8 || std::in_range<std::int32_t>(value); }
};

template <Text Name, class Leaf>
constexpr auto check_leaf_parsable() {
  if constexpr (Poisoned<Leaf>) {
    return Poison{};
  } else if constexpr (TypedSignature<Leaf>) {
    return Leaf::template check_parsable<Name>();
  } else if constexpr (Signature<Leaf>) {
    return Ok{};
  } else {
    return make_compile_error<Diagnostic(Name.view(), "needs a signature, or a map of them"), Leaf>();
  }
}

template <Text Name, class... Leaf>
constexpr auto check_leaves_parsable(const std::tuple<Leaf...>*) {
  if constexpr (sizeof...(Leaf) == 0) {
    return make_compile_error<Diagnostic(Name.view(), "needs at least one signature")>();
  } else {
    return find_first_error(check_leaf_parsable<Name, Leaf>()...);
  }
}

template <Text Name, class Signatures>
using CheckParsable = decltype(check_leaves_parsable<Name>(static_cast<LeafTypes<Signatures>*>(nullptr)));

/// In visiting order. `single_name` is for a signature outside any map.
template <class Signatures>
std::vector<Feature> list_features(std::string_view context, const Signatures& signatures,
                                   std::string_view single_name) {
  std::vector<Feature> features;
  std::set<std::string_view> names;
  for_each_named(signatures, single_name, [&](std::string_view name, const auto& typed) {
    const AnySignature& signature = typed;
    if (!names.insert(name).second) fail({context, ": feature \"", name, "\" has two signatures"});
    if (const char* objection = signature.objection_to_parsing())
      fail({context, ": feature \"", name, "\": ", objection, ": ", signature.text()});
    features.push_back({std::string(name), signature, typed.get_feature_spec()});
  });
  if (features.empty()) fail({context, ": needs at least one signature"});
  return features;
}

inline std::vector<FeatureColumn> columns_for(const std::vector<Feature>& features, Index rows) {
  // A signature's shape is only a claim until records bear it out.
  constexpr Index most_reserved = 1 << 24;
  std::vector<FeatureColumn> columns(features.size());
  for (std::size_t i = 0; i < features.size(); ++i) {
    const Index count = std::min(rows * features[i].count, most_reserved);
    features[i].spec.dtype.is_floating() ? columns[i].floats.reserve(count) : columns[i].integers.reserve(count);
    if (features[i].spec.is_variable_length) columns[i].row_ends.reserve(rows);
  }
  return columns;
}

/// The structure of `signatures`, holding the batches that `columns` make.
template <class Signatures>
auto pack_columns(const Signatures& signatures, std::vector<FeatureColumn> columns, Index rows) {
  auto column = columns.begin();
  const auto take = [&]<class S>(const S& signature) {
    AnyFeature feature(signature, rows, std::move(*column++));
    if constexpr (TypedSignature<S>) {
      return feature.as(signature);
    } else {
      return feature;
    }
  };
  return map_structure(take, signatures);
}

}  // namespace tenon::detail
