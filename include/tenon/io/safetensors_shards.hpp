/// Opens a safetensors file, or a `model.safetensors.index.json` with all of its shards, as one set of tensors.
#pragma once

#include <algorithm>
#include <deque>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include <tenon/io/safetensors_header.hpp>

namespace tenon::detail::safetensors {

class ShardSet {
 public:
  [[gnu::cold]] ShardSet(std::string_view context, const FileOrMemory& from) : source_(context, from) {
    if (!is_index()) {
      header_ = HeaderReader(source_).read();
      return;
    }
    if (!from.is_file) source_.refuse({"it is the index of a sharded model, which must be passed as a path"});
    const WeightMap weight_map = read_weight_map();
    std::set<std::string> shard_names;
    for (const auto& [name, shard_name] : weight_map) shard_names.insert(shard_name);
    for (const std::string& shard_name : shard_names) add_shard(from.path.parent_path(), shard_name, weight_map);
    for (const auto& [name, shard_name] : weight_map) {
      if (!header_.entries.contains(name) && !header_.metadata.contains(name))
        source_.refuse({"weight_map assigns tensor ", name, " to ", shard_name, ", which does not contain it"});
    }
  }

  /// The file that the caller named.
  const Source& get_source() const { return source_; }

  const Header& get_header() const { return header_; }

 private:
  /// The shard's file name for each tensor name.
  using WeightMap = std::map<std::string, std::string>;

  /// A safetensors file may start with `{` too, but the high bytes of its header length are zero.
  bool is_index() const {
    const std::string start = source_.read_text(0, std::min<Index>(source_.size(), 64));
    const std::size_t first = start.find_first_not_of(" \t\r\n");
    return start.size() >= 8 && !start.contains('\0') && first != std::string::npos && start[first] == '{';
  }

  WeightMap read_weight_map() const {
    if (source_.size() > longest_header)
      source_.refuse({"an index must have at most ", longest_header, " bytes, got ", source_.size()});
    const JsonItems items = JsonReader::read(source_, source_.read_text(0, source_.size()), "the index");
    const auto found = items.find("weight_map");
    if (found == items.end() || !found->second.is_object)
      source_.refuse({"it is JSON, but has no \"weight_map\" object, so it is not a safetensors index"});
    WeightMap weight_map;
    for (const auto& [name, field] : found->second.fields) {
      const std::filesystem::path shard = field.text.value_or("");
      if (shard.empty() || shard.is_absolute() || *shard.lexically_normal().begin() == "..") {
        source_.refuse(
            {"weight_map[\"", name, "\"] must be a path inside the index's directory, got \"", shard.string(), "\""});
      }
      weight_map.emplace(name, *field.text);
    }
    return weight_map;
  }

  void add_shard(const std::filesystem::path& directory, const std::string& shard_name, const WeightMap& weight_map) {
    const Source& shard = shards_.emplace_back(source_.label(), directory / shard_name);
    Header header = HeaderReader(shard).read();
    header_.metadata.merge(header.metadata);
    for (const auto& [name, entry] : header.entries) {
      const auto assigned = weight_map.find(name);
      if (assigned != weight_map.end() && assigned->second != shard_name)
        shard.refuse({"it contains tensor ", name, ", which weight_map assigns to ", assigned->second});
      if (!header_.entries.emplace(name, entry).second) shard.refuse({"tensor ", name, " is also in another shard"});
    }
  }

  Source source_;
  std::deque<Source> shards_;
  Header header_;
};

}  // namespace tenon::detail::safetensors
