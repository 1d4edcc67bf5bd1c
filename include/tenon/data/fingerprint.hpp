/// A hash of data set elements that is the same with any compiler, so that a checkpoint can store it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>

#include <tenon/array/view.hpp>
#include <tenon/core/random.hpp>
#include <tenon/nested/structure.hpp>

namespace tenon::detail {

struct Fingerprint {
  std::uint64_t hash = 0;
  Index row_count = 0;  ///< the sum of the arrays' first extents, which random augmentation preserves

  friend bool operator==(const Fingerprint&, const Fingerprint&) = default;

  /// Hashes the arrays, numbers and strings in `element`, and ignores leaves of other types.
  template <class E>
  void add_element(const E& element) {
    for_each_leaf(element, [this]<class X>(const X& leaf) {
      if constexpr (Contiguous<X>) {
        add_bytes(leaf.data(), leaf.size() * Index{sizeof *leaf.data()});
        if constexpr (X::rank > 0) row_count += leaf.extent(0);
      } else if constexpr (Element<X>) {
        add_bytes(&leaf, sizeof leaf);
      } else if constexpr (requires { leaf.part(X::part_count).bytes(); }) {
        for (int index = 0; index < X::part_count; ++index) add_bytes(leaf.part(index).data, leaf.part(index).bytes());
      } else if constexpr (requires { leaf.operator std::string_view(); }) {
        const std::string_view text = leaf;
        add_bytes(text.data(), std::ssize(text));
      }
    });
  }

 private:
  void add_bytes(const void* data, Index byte_count) {
    for (Index offset = 0; offset < byte_count; offset += 8) {
      std::uint64_t word = 0;
      std::memcpy(&word, static_cast<const char*>(data) + offset, std::min<Index>(8, byte_count - offset));
      hash = Random::derive(hash, word);
    }
    hash = Random::derive(hash, byte_count);
  }
};

}  // namespace tenon::detail
