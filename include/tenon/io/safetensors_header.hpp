/// The header of a safetensors file: a u64 length, then JSON that gives each tensor's dtype, shape and byte range.
///
/// Once it is read, every range is known to match its shape and to lie in the file.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include <tenon/array/encoding.hpp>
#include <tenon/io/safetensors_json.hpp>

namespace tenon {

using Metadata = std::map<std::string, std::string>;

namespace detail::safetensors {

inline constexpr Index longest_header = 100'000'000;
inline constexpr std::string_view metadata_key = "__metadata__";

struct Type {
  std::string_view name;
  int bits;
  std::optional<Encoding> encoding{};  ///< none for a type that can only be passed over
};

inline constexpr Type types[]{
    {"F64", 64, {{dtype<double>}}},
    {"F32", 32, {{dtype<float>}}},
    {"F16", 16, {{dtype<float>, Encoding::Form::float16}}},
    {"BF16", 16, {{dtype<float>, Encoding::Form::bfloat16}}},
    {"I64", 64, {{dtype<std::int64_t>}}},
    {"I32", 32, {{dtype<std::int32_t>}}},
    {"I16", 16, {{dtype<std::int16_t>}}},
    {"I8", 8, {{dtype<std::int8_t>}}},
    {"U64", 64, {{dtype<std::uint64_t>}}},
    {"U32", 32, {{dtype<std::uint32_t>}}},
    {"U16", 16, {{dtype<std::uint16_t>}}},
    {"U8", 8, {{dtype<std::uint8_t>}}},
    {"BOOL", 8, {{dtype<bool>}}},
    {"C64", 64},
    {"F8_E4M3", 8},
    {"F8_E4M3FNUZ", 8},
    {"F8_E5M2", 8},
    {"F8_E5M2FNUZ", 8},
    {"F8_E8M0", 8},
    {"F6_E2M3", 6},
    {"F6_E3M2", 6},
    {"F4", 4},
};

struct Entry {
  const Type* type = nullptr;
  Extents shape;
  Index offset = 0;  ///< from the start of the file
  Index bytes = 0;
  const Source* source = nullptr;
};

struct Header {
  std::map<std::string, Entry, std::less<>> entries;
  Metadata metadata;
};

class HeaderReader {
 public:
  explicit HeaderReader(const Source& source) : source_(source) {}

  [[gnu::cold]] Header read() {
    const std::string text = source_.read_text(8, length());
    data_start_ = 8 + std::ssize(text);
    Header header;
    for (const auto& [name, value] : JsonReader::read(source_, text, "its header")) {
      if (name == metadata_key) {
        header.metadata = metadata(value);
      } else {
        header.entries.emplace(name, entry(name, value));
      }
    }
    require_tiling(header);
    return header;
  }

 private:
  Index length() const {
    if (source_.size() < 8) source_.refuse({"it is too short for a safetensors file: ", source_.size(), " bytes"});
    std::uint64_t length = 0;
    source_.read(0, &length, 8);
    if (length <= longest_header) return static_cast<Index>(length);

    // Only now: a sound file's length may well begin like a pickle.
    const std::string start = source_.read_text(0, 8);
    if (start.starts_with("PK\3\4") || start.starts_with('\x80')) {
      source_.refuse(
          {"it is a zip or a pickle, as torch.save writes, and reading a pickle can run any code. "
           "Convert it in Python:\n  import torch, safetensors.torch as st; st.save_file({k: v.contiguous().clone() "
           "for k, v in torch.load('model.pt', 'cpu', weights_only=True).items()}, 'model.safetensors')"});
    }
    if (start == "version ") source_.refuse({"it looks like a Git LFS pointer; git lfs pull fetches the real file"});
    source_.refuse({"it is not a safetensors file: its header would be longer than ", longest_header, " bytes"});
  }

  Metadata metadata(const JsonItem& item) const {
    Metadata strings;
    for (const auto& [key, field] : item.fields) {
      if (field.text) strings.emplace(key, *field.text);
    }
    if (!(item.is_object || item.is_null) || strings.size() != item.fields.size())
      source_.refuse({"its metadata must map strings to strings"});
    return strings;
  }

  Extents sizes(const std::string& name, const JsonItem& tensor, const char* field) const {
    const auto list = tensor.fields.find(field);
    if (list == tensor.fields.end() || !list->second.is_list)
      source_.refuse({"tensor ", name, " has no list called ", field});
    Extents found;
    for (const Index size : list->second.sizes) {
      if (found.rank == max_rank) source_.refuse({"tensor ", name, " has over ", max_rank, " numbers in its ", field});
      if (size < 0) source_.refuse({"tensor ", name, " has something other than a size in its ", field});
      found.push_back(size);
    }
    return found;
  }

  const Type& type(const std::string& name, const JsonItem& tensor) const {
    const auto found = tensor.fields.find("dtype");
    const std::optional<std::string> given = found == tensor.fields.end() ? std::nullopt : found->second.text;
    if (!given) source_.refuse({"tensor ", name, " has no dtype"});
    for (const Type& known : types) {
      if (known.name == *given) return known;
    }
    source_.refuse({"tensor ", name, " has the unknown dtype ", *given});
  }

  Entry entry(const std::string& name, const JsonItem& tensor) const {
    const Type& element = type(name, tensor);
    const Extents shape = sizes(name, tensor, "shape");
    const Extents range = sizes(name, tensor, "data_offsets");
    if (range.rank != 2 || range[0] > range[1]) source_.refuse({"tensor ", name, " has the byte range ", range});
    const std::optional<Index> bits = checked_product(shape, element.bits);
    if (!bits) source_.refuse({"tensor ", name, " has an impossibly large shape: ", shape});
    if (*bits % 8 != 0 || *bits / 8 != range[1] - range[0])
      source_.refuse({"tensor ", name, " is ", element.name, " ", shape, ", but has ", range[1] - range[0], " bytes"});
    source_.require(data_start_, range[1]);
    return {&element, shape, data_start_ + range[0], range[1] - range[0], &source_};
  }

  void require_tiling(const Header& header) const {
    std::multimap<std::pair<Index, Index>, std::string_view> by_range;
    for (const auto& [name, entry] : header.entries) by_range.emplace(std::pair(entry.offset, entry.bytes), name);
    Index end = data_start_;
    for (const auto& [range, name] : by_range) {
      if (range.first != end)
        source_.refuse({"tensor ", name, range.first < end ? " overlaps another" : " comes after a gap"});
      end += range.second;
    }
    if (end != source_.size()) source_.refuse({"it has ", source_.size() - end, " bytes after its last tensor"});
  }

  const Source& source_;
  Index data_start_ = 0;
};

}  // namespace detail::safetensors
}  // namespace tenon
