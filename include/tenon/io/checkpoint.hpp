/// `save` and `load`: every variable of a graph, optimizer state included, under its own name in a safetensors file.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <tenon/io/restore.hpp>

namespace tenon {

struct SaveOptions {
  /// Your own strings, such as the epoch. `load` reports them.
  Metadata metadata{};
};

struct LoadOptions {
  bool trainable_only = false;

  /// Loads only this scope's variables, from names that lack its prefix.
  std::string scope{};

  /// Sees each name after the scope's prefix is gone.
  Rename rename{};

  /// Tensors of the file that may belong to no variable: names, or patterns such as `head/*`.
  std::vector<std::string> ignore{};
};

namespace detail {

inline constexpr const char* checkpoint_version = "1";

[[gnu::cold]] inline void write_checkpoint(std::string_view context, const std::filesystem::path& path,
                                           const std::vector<Node*>& variables, const Metadata& own) {
  Metadata metadata{{"format", checkpoint_format}, {"format_version", checkpoint_version}};
  for (const auto& item : own) {
    if (!metadata.insert(item).second) fail({context, ": the metadata key ", item.first, " is reserved"});
  }
  std::vector<safetensors::Outgoing> tensors;
  for (const Node* variable : variables)
    tensors.push_back({variable->name, variable->storage->read(), {variable->storage->shape}, variable->storage.get()});
  safetensors::write(context, path, std::move(tensors), metadata);
}

[[gnu::cold]] inline void require_known_version(const Restore& restore) {
  const std::string version = restore.metadata("format_version");
  if (restore.metadata("format") == checkpoint_format && version != checkpoint_version)
    restore.source().refuse({"its format version is \"", version, "\", and this library reads ", checkpoint_version});
}

}  // namespace detail

/// Replaces the file atomically, and returns once it is on the disk.
inline void save(const std::filesystem::path& path, const SaveOptions& options = {},
                 const Graph& graph = get_default_graph()) {
  using namespace detail;
  const std::vector<Node*>& variables = members_of(graph.data(), collection::global_variables);
  require_variables("save", variables, "");
  write_checkpoint("save", path, variables, options.metadata);
}

/// If it throws, no variable has changed. Compiled functions see the new values at their next call.
inline LoadReport load(const FileOrMemory& from, const LoadOptions& options = {},
                       const Graph& graph = get_default_graph()) {
  using namespace detail;
  Restore restore("load", from);
  require_known_version(restore);

  const std::vector<Node*>& variables = members_of(graph.data(), collection::global_variables);
  require_variables("load", variables, options.scope);
  for (Node* variable : variables) {
    const std::optional<std::string> name = name_within(options.scope, *variable);
    const bool is_excluded = options.trainable_only && !variable->variable.trainable;
    const std::optional<std::string> renamed = name && options.rename ? options.rename(*name) : name;
    if (renamed && !is_excluded) {
      restore.bind(variable, *renamed, {variable->storage->shape});
    } else {
      restore.skip(variable, renamed.value_or(name.value_or("")));
    }
  }
  std::vector<std::string> ignored_patterns = options.ignore;
  ignored_patterns.emplace_back(".fit/*");  // the state of a run, in a checkpoint that `fit` wrote
  restore.refuse_unexpected(std::move(ignored_patterns));
  return restore.run(restore.metadata("format") == "pt" ? "\nThis is a PyTorch state dict: use load_pytorch." : "");
}

}  // namespace tenon
