/// The field numbers of `tf.train.Example`, and of the messages inside it.
#pragma once

#include <cstdint>
#include <protozero/types.hpp>
#include <string_view>

#include <tenon/core/dtype.hpp>
#include <tenon/core/format.hpp>

namespace tenon::detail::example {

inline constexpr protozero::pbf_tag_type features_field = 1;  // of an Example
inline constexpr protozero::pbf_tag_type entry_field = 1;     // of its Features
inline constexpr protozero::pbf_tag_type key_field = 1;       // of an entry
inline constexpr protozero::pbf_tag_type feature_field = 2;   // likewise
inline constexpr protozero::pbf_tag_type value_field = 1;     // of a list

/// The fields of a Feature, which has one of them.
enum Kind : std::uint8_t { no_kind, bytes_list, float_list, int64_list };

constexpr Kind kind_for(Dtype type) {
  if (type == dtype<std::string>) return bytes_list;
  return type.is_floating() ? float_list : int64_list;
}

}  // namespace tenon::detail::example
