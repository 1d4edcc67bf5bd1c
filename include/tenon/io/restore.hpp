/// Fills variables from a safetensors file, all or nothing.
///
/// Everything that can fail comes first: matching names and shapes, reading, converting and allocating.
/// Only then is a value overwritten, in place, since compiled functions point into its memory. A variable that has
/// no value yet is read into directly: until it is marked, it still counts as having none.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <tenon/graph/collections.hpp>
#include <tenon/io/pages.hpp>
#include <tenon/io/safetensors.hpp>
#include <tenon/io/tensor_matcher.hpp>

namespace tenon {

/// Takes the name that would be used in the file, and gives the one to use instead, or nothing to skip it.
using Rename = std::function<std::optional<std::string>(const std::string&)>;

struct LoadReport {
  std::vector<std::string> loaded;      ///< variables
  std::vector<std::string> skipped;     ///< variables that `restore = false` or the load's options left alone
  std::vector<std::string> mismatched;  ///< variables that `validate_shape = false` let keep their values
  std::vector<std::string> unused;      ///< tensors that were not loaded: exempt, ignored, or of the two lists above
  Metadata metadata;
};

namespace detail {

/// The variable's name within `scope`, or nothing if it is outside. Whole path components must match.
inline std::optional<std::string> name_within(std::string_view scope, const Node& variable) {
  while (scope.ends_with('/')) scope.remove_suffix(1);
  const std::string prefix = join({scope, scope.empty() ? "" : "/"});
  if (!variable.name.starts_with(prefix)) return std::nullopt;
  return variable.name.substr(prefix.size());
}

/// Saving or loading nothing is always a mistake, and would otherwise pass for success.
[[gnu::cold]] inline void require_variables(std::string_view context, const std::vector<Node*>& variables,
                                            std::string_view scope) {
  if (variables.empty()) fail({context, ": the graph has no variables; build the model first, or pass its graph"});
  const auto is_inside = [&](const Node* variable) { return name_within(scope, *variable).has_value(); };
  if (std::none_of(variables.begin(), variables.end(), is_inside))
    fail({context, ": there is no variable in scope ", scope});
}

class Restore {
 public:
  Restore(std::string_view context, const FileOrMemory& from) : shards_(context, from) {}

  const Source& source() const { return shards_.get_source(); }

  /// Empty if the file has no such key.
  std::string metadata(const std::string& key) const {
    const Metadata& strings = shards_.get_header().metadata;
    return strings.contains(key) ? strings.at(key) : "";
  }

  /// Fills `variable` from the tensor called `name`, unless it has `restore = false`.
  void bind(Node* variable, const std::string& name, Layout layout) {
    if (!variable->variable.restore) return skip(variable, name);
    bindings_.push_back({variable, name, std::move(layout)});
  }

  /// Leaves `variable` unchanged. The tensor called `name`, if any, is then not unexpected.
  void skip(Node* variable, const std::string& name) {
    bindings_.push_back({variable, name, {}, Binding::Status::skipped});
  }

  /// Makes `run` refuse a tensor that belongs to no variable, unless it matches one of these `fnmatch` patterns.
  void refuse_unexpected(std::vector<std::string> ignored_patterns) { ignored_patterns_ = std::move(ignored_patterns); }

  /// `advice` ends the error, if there is one.
  [[gnu::cold]] LoadReport run(std::string_view advice) {
    match_tensors(advice);
    LoadReport report;
    report.metadata = shards_.get_header().metadata;
    std::vector<const Binding*> matches;
    std::set<std::string_view> used_names;
    for (const Binding& binding : bindings_) {
      if (binding.status == Binding::Status::skipped) report.skipped.push_back(binding.variable->name);
      if (binding.status == Binding::Status::mismatched) report.mismatched.push_back(binding.variable->name);
      if (binding.status != Binding::Status::loaded) continue;
      report.loaded.push_back(binding.variable->name);
      matches.push_back(&binding);
      used_names.insert({binding.tensor_name, binding.magnitude_name});
    }
    for (const auto& [name, entry] : shards_.get_header().entries) {
      if (!used_names.contains(name)) report.unused.push_back(name);
    }
    transfer(matches);
    return report;
  }

 private:
  [[gnu::cold]] void match_tensors(std::string_view advice) {
    TensorMatcher matcher(shards_.get_header(), bindings_);
    if (ignored_patterns_) matcher.check_unexpected(*ignored_patterns_);
    const LoadErrors& errors = matcher.get_errors();
    const std::string message = errors.format_message();
    if (message.empty()) return;
    const char* ignore_advice = errors.contains(LoadErrors::unexpected)
                                    ? "\nTo load without an unexpected tensor, list its name or a pattern in `ignore`."
                                    : "";
    source().refuse({"it does not fit the model, so nothing was loaded", message, ignore_advice, advice});
  }

  void transfer(const std::vector<const Binding*>& matches) const {
    Index held_bytes = 0;
    for (const Binding* binding : matches) {
      const Storage& storage = *binding->variable->storage;
      if (storage.has_value) held_bytes += round_up(storage.buffer().bytes(), cache_line);
    }
    const Pages staging(held_bytes);
    std::byte* next = staging.data();

    const auto& entries = shards_.get_header().entries;
    std::vector<Buffer> targets;
    std::vector<safetensors::Incoming> tensors;
    for (const Binding* binding : matches) {
      Storage& storage = *binding->variable->storage;
      Buffer target = storage.resize(storage.shape);
      if (storage.has_value) {
        target.data = std::exchange(next, next + round_up(target.bytes(), cache_line));
      }
      targets.push_back(target);
      const safetensors::Incoming tensor{binding->tensor_name, entries.at(binding->tensor_name), binding->layout,
                                         target};
      if (binding->magnitude_name.empty()) {
        tensors.push_back(tensor);
      } else {
        pytorch::read_weight_norm(binding->magnitude_name, entries.at(binding->magnitude_name), tensor);
      }
    }
    safetensors::read_tensors(tensors);

    std::vector<Storage*> storages;
    for (const Binding* binding : matches) storages.push_back(binding->variable->storage.get());
    const ScopedWrites writes(storages);

    // Nothing can fail from here on.
    const Threads threads(held_bytes);
    threads.each_part([&](int part) {
      for (std::size_t i = 0; i < matches.size(); ++i) {
        const Storage& storage = *matches[i]->variable->storage;
        if (!storage.has_value) continue;
        const Range share = threads.share(part, targets[i].bytes(), cache_line);
        copy_bytes(storage.bytes.data() + share.begin, targets[i].as<std::byte>() + share.begin, share.size());
      }
    });
    for (Storage* storage : storages) storage->has_value = true;
  }

  safetensors::ShardSet shards_;
  std::vector<Binding> bindings_;
  std::optional<std::vector<std::string>> ignored_patterns_;  ///< if unexpected tensors are refused
};

}  // namespace detail
}  // namespace tenon
