/// A tensor that is several nodes, as a sparse or a string tensor is. `<tenon/features.hpp>` has both.
#pragma once

#include <array>
#include <string_view>
#include <type_traits>

#include <tenon/array/elements.hpp>
#include <tenon/graph/tensor.hpp>

namespace tenon::detail {

struct CompositeTag {};

template <class X>
concept Composite = std::is_base_of_v<CompositeTag, std::remove_cvref_t<X>>;

/// `Held` is the type of its value. That has a `part_count`, gives each `part(i)` as a `Buffer`, is built from
/// `(Unset, buffers)`, and says by `check_given<Name, X>()` whether an `X` may stand for it.
template <class Held>
struct CompositeOf : CompositeTag {
  using Value = Held;

  std::array<AnyTensor, Held::part_count> parts;

  Node* part(int index) const { return parts[index].node(); }
};

/// How the dims start that count a composite placeholder's entries and bytes. A number follows.
inline constexpr std::string_view entries_stem = "entries_";
inline constexpr std::string_view bytes_stem = "bytes_";

/// `entries` or `bytes` for such a dim, and empty for any other.
constexpr std::string_view counted_by(const Dim& dim) {
  const std::string_view name = dim.name();
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  return stem != name && (stem == entries_stem || stem == bytes_stem) ? stem.substr(0, stem.size() - 1) : "";
}

/// A copy of the value whose parts are `buffer_at(0)`, `buffer_at(1)` and so on.
template <class Value, class BufferAt>
Value copy_parts(const BufferAt& buffer_at) {
  Buffer buffers[Value::part_count];
  for (int i = 0; i < Value::part_count; ++i) buffers[i] = buffer_at(i);
  return Value(Unset{}, buffers);
}

}  // namespace tenon::detail
