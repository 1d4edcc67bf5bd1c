/// Finds the wanted entries of an Example's feature map.
///
/// Records of one file differ in their values, but hardly in the keys, tags and lengths around them. So what
/// protozero found in an entry is remembered, and holds for any entry of that size that starts with the same bytes.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <protozero/pbf_reader.hpp>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <tenon/core/error.hpp>
#include <tenon/io/example_format.hpp>

namespace tenon::detail::example {

using Reader = protozero::pbf_reader;
using Slice = protozero::data_view;
using Wire = protozero::pbf_wire_type;

struct Wanted {
  int place;
  Kind kind;
};

using WantedByName = std::unordered_map<std::string_view, Wanted>;

/// A whole entry, or just its values if they are one run of the wanted kind. A missing entry is empty.
struct Found {
  Slice bytes;
  bool is_run = false;
};

class EntryFinder {
 public:
  /// A small batch gets a small memory.
  EntryFinder(const WantedByName& wanted, Index rows)
      : wanted_(wanted),
        layouts_(std::bit_ceil(std::min<std::size_t>(rows, sizes_per_position) * (wanted.size() + 16))) {}

  /// Sets `found[place]` for each wanted key that the record has. A key's last entry wins.
  [[gnu::flatten]] void find(std::string_view record, std::span<Found> found) {
    std::size_t position = 0;
    for (Reader example(record.data(), record.size()); example.next(features_field, Wire::length_delimited);) {
      for (Reader map = example.get_message(); map.next(entry_field, Wire::length_delimited); ++position) {
        const Slice entry = map.get_view();
        Layout& layout = layouts_[(position * sizes_per_position + entry.size()) & (layouts_.size() - 1)];
        if (!layout.fits(entry)) learn(entry, layout);
        if (layout.place < 0) continue;
        found[layout.place] = {{entry.data() + layout.run_start, entry.size() - layout.run_start},
                               layout.run_start > 0};
      }
    }
  }

 private:
  static constexpr std::size_t word = 8;
  static constexpr std::size_t sizes_per_position = 17;  // odd, so that equal sizes spread over the cache

  struct Layout {
    std::size_t size = 0;        ///< of the entry, or 0 if nothing is remembered
    std::int32_t place = -1;     ///< or -1 for a key that is not wanted
    std::uint8_t run_start = 0;  ///< or 0
    std::uint8_t length = 0;     ///< of `start`: a word or more
    char start[50];              ///< fills a cache line

    bool fits(Slice entry) const {
      if (entry.size() != size || size == 0) return false;
      const auto same_at = [&](std::size_t at) { return std::memcmp(start + at, entry.data() + at, word) == 0; };
      for (std::size_t at = word; at + word < length; at += word) {
        if (!same_at(at)) return false;
      }
      return same_at(0) && same_at(length - word);
    }
  };

  /// The payload of a message that is just this one field.
  static std::optional<Slice> only_field(Slice message, protozero::pbf_tag_type field) try {
    Reader reader(message);
    if (!reader.next() || reader.tag() != field || reader.wire_type() != Wire::length_delimited) return std::nullopt;
    const Slice payload = reader.get_view();
    return reader ? std::nullopt : std::optional(payload);
  } catch (const protozero::exception&) {
    return std::nullopt;  // a later entry may yet replace this one
  }

  [[gnu::noinline]] void learn(Slice entry, Layout& layout) const {
    Slice key;
    std::optional<Slice> feature;
    for (Reader fields(entry); fields.next(key_field, Wire::length_delimited);) {
      const bool is_first = fields.data().data() == entry.data() + 1;
      key = fields.get_view();
      if (!is_utf8({key.data(), key.size()})) fail({"it is not a valid Example: a key is not UTF-8"});
      feature = is_first ? only_field(fields.data(), feature_field) : std::nullopt;
      if (feature) break;
    }
    const auto wanted = wanted_.find({key.data(), key.size()});
    layout.size = 0;
    layout.place = wanted == wanted_.end() ? -1 : wanted->second.place;
    layout.run_start = 0;
    if (!feature) return;

    const auto list = layout.place < 0 ? std::nullopt : only_field(*feature, wanted->second.kind);
    const auto run = list ? only_field(*list, value_field) : std::nullopt;
    const std::size_t length = std::max(word, entry.size() - run.value_or(*feature).size());
    if (length > std::min(sizeof layout.start, entry.size())) return;
    layout.size = entry.size();
    layout.length = static_cast<std::uint8_t>(length);
    if (run) layout.run_start = static_cast<std::uint8_t>(entry.size() - run->size());
    std::memcpy(layout.start, entry.data(), length);
  }

  const WantedByName& wanted_;
  std::vector<Layout> layouts_;
};

}  // namespace tenon::detail::example
