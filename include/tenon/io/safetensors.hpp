/// Reads and writes safetensors files as named arrays.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include <tenon/array/any_array.hpp>
#include <tenon/graph/node.hpp>
#include <tenon/io/atomic_file.hpp>
#include <tenon/io/safetensors_data.hpp>
#include <tenon/io/safetensors_shards.hpp>

namespace tenon {
namespace detail::safetensors {

struct Outgoing {
  std::string name;
  Buffer values;
  Layout layout;
  const Storage* variable = nullptr;  ///< that holds the values, which another thread might be training
};

inline std::string_view type_name(Dtype type) {
  const auto matches = [&](const Type& known) { return known.encoding == Encoding{type}; };
  return std::find_if(std::begin(types), std::end(types), matches)->name;
}

[[gnu::cold]] inline std::string json_string(std::string_view label, const std::string& text) try {
  return nlohmann::json(text).dump();
} catch (const nlohmann::json::type_error&) {
  fail({label, ": names and metadata must be UTF-8"});
}

[[gnu::cold]] inline std::string json_list(const Extents& numbers) {
  std::string text;
  for (const Index number : numbers) text += join({text.empty() ? "" : ",", number});
  return join({"[", text, "]"});
}

/// The values are JSON already. A `nlohmann::json` object allocates in its destructor, and so aborts if memory is out.
[[gnu::cold]] inline std::string json_object(std::string_view label, const Metadata& members) {
  std::string text;
  for (const auto& [key, value] : members) text += join({text.empty() ? "" : ",", json_string(label, key), ":", value});
  return join({"{", text, "}"});
}

[[gnu::cold]] inline std::string header_for(std::string_view label, const std::vector<Outgoing>& tensors,
                                            Metadata metadata) {
  Metadata members;
  for (auto& [key, value] : metadata) value = json_string(label, value);
  if (!metadata.empty()) members.emplace(metadata_key, json_object(label, metadata));
  Index offset = 0;
  for (const auto& [name, values, layout, variable] : tensors) {
    if (name == metadata_key || members.contains(name)) fail({label, ": the name ", name, " is taken"});
    members[name] = join({R"({"data_offsets":[)", offset, ",", offset + values.bytes(), R"(],"dtype":")",
                          type_name(values.dtype), R"(","shape":)", json_list(layout.stored), "}"});
    offset += values.bytes();
  }
  std::string text = json_object(label, members);
  text.resize(round_up(std::ssize(text), 8), ' ');
  if (std::ssize(text) > longest_header) fail({label, ": names and metadata exceed ", longest_header, " bytes"});
  return text;
}

/// Transposes one band of rows at a time, so that only a tensor with `permutations` is copied whole.
inline void write_elements(AtomicFile& file, Buffer values, const Layout& layout) {
  Bytes permuted;
  if (!layout.permutations.empty()) {
    permuted = Bytes(values.data, values.bytes());
    values.data = permuted.data();
    layout.revert_permutations(values);
  }
  if (layout.row_indices.empty()) return file.write(values.data, values.bytes());
  const Index row_bytes = layout.columns() * values.dtype.bytes;
  const Index band_height = std::min(layout.get_band_height(), layout.rows());
  const Bytes transposed(band_height * row_bytes);
  for (Index top = 0; top < layout.rows(); top += band_height) {
    const Range band{top, std::min(top + band_height, layout.rows())};
    layout.to_file(values, band, transposed.data());
    file.write(transposed.data(), band.size() * row_bytes);
  }
}

[[gnu::cold]] inline void write(std::string_view context, const std::filesystem::path& path,
                                std::vector<Outgoing> tensors, const Metadata& metadata) {
  // Widest first keeps every tensor aligned.
  std::sort(tensors.begin(), tensors.end(), [](const Outgoing& a, const Outgoing& b) {
    return std::tie(b.values.dtype.bytes, a.name) < std::tie(a.values.dtype.bytes, b.name);
  });
  const std::string header = header_for(join({context, ": ", path.string()}), tensors, metadata);
  const std::uint64_t length = header.size();

  std::vector<std::uint64_t> versions;
  for (const Outgoing& tensor : tensors) versions.push_back(tensor.variable ? tensor.variable->load_version() : 0);

  AtomicFile file(context, path);
  file.write(&length, sizeof length);
  file.write(header);
  for (const Outgoing& tensor : tensors) write_elements(file, tensor.values, tensor.layout);
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].variable) tensors[i].variable->require_unchanged(versions[i]);
  }
  file.commit();
}

}  // namespace detail::safetensors

/// Every tensor, sorted by name.
inline NamedArrays read_safetensors(const FileOrMemory& from) {
  const detail::safetensors::ShardSet shards("read_safetensors", from);
  NamedArrays arrays;
  for (const auto& [name, entry] : shards.get_header().entries) {
    const detail::Source& source = *entry.source;
    if (!entry.type->encoding) source.refuse({"tensor ", name, " is ", entry.type->name, ", which is not supported"});
    AnyArray array(detail::Unset{}, entry.shape, entry.type->encoding->dtype, source.label() + ": " + name);
    const detail::Layout layout{entry.shape};
    detail::safetensors::read_tensors({{name, entry, layout, array.buffer()}});
    arrays.emplace(name, std::move(array));
  }
  return arrays;
}

/// Reads only the header.
inline Metadata read_metadata(const FileOrMemory& from) {
  return detail::safetensors::ShardSet("read_metadata", from).get_header().metadata;
}

inline void write_safetensors(const std::filesystem::path& path, const NamedArrays& arrays,
                              const Metadata& metadata = {}) {
  std::vector<detail::safetensors::Outgoing> tensors;
  for (const auto& [name, array] : arrays) tensors.push_back({name, array.buffer(), {array.extents()}});
  detail::safetensors::write("write_safetensors", path, std::move(tensors), metadata);
}

}  // namespace tenon
