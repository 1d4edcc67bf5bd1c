/// Decides which tensor of a file fills each variable, and checks names, shapes and dtypes. It reads no elements.
#pragma once

#include <fnmatch.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include <tenon/graph/node.hpp>
#include <tenon/io/load_errors.hpp>
#include <tenon/io/optimizer_state_names.hpp>
#include <tenon/io/weight_norm.hpp>

namespace tenon::detail {

inline constexpr const char* checkpoint_format = "tenon";

/// A variable, with its name and layout in a file.
struct Binding {
  enum class Status : std::uint8_t { loaded, skipped, mismatched, failed };

  Node* variable;
  std::string name;  ///< empty for a skipped variable that has no name in the file
  Layout layout;
  Status status = Status::loaded;
  std::string tensor_name{};     ///< of the tensor that holds its values, or empty if there is none
  std::string magnitude_name{};  ///< if `tensor_name` is the direction of a `weight_norm`
};

class TensorMatcher {
 public:
  using enum Binding::Status;

  /// Sets the status and the tensor names of each binding.
  [[gnu::cold]] TensorMatcher(const safetensors::Header& header, std::vector<Binding>& bindings) : header_(header) {
    for (Binding& binding : bindings) {
      by_variable_name_.emplace(binding.variable->name, &binding);
      resolve_name(binding);
      claimed_names_.insert({binding.tensor_name, binding.magnitude_name});
    }
    for (const auto& [name, entry] : header.entries) {
      const auto state = parse_optimizer_state_name(name);
      if (state && state->is_step()) step_names_[state->optimizer].push_back(name);
    }
    // Slots depend on the status of their owner, and counts on that of the slots.
    std::vector<Binding*> slots;
    std::vector<Binding*> counts;
    for (Binding& binding : bindings) {
      const auto state = parse_optimizer_state_name(binding.variable->name);
      if (!state || state->is_step() || !by_variable_name_.contains(state->owner)) {
        check_binding(binding);
      } else {
        (state->is_count() ? counts : slots).push_back(&binding);
      }
    }
    for (Binding* slot : slots) check_slot(*slot);
    for (Binding* count : counts) check_count(*count);
  }

  /// Adds an error for each tensor that belongs to no variable, is not optimizer state and matches no pattern.
  [[gnu::cold]] void check_unexpected(const std::vector<std::string>& ignored_patterns) {
    for (const auto& [name, entry] : header_.entries) {
      const auto matches = [&](const std::string& pattern) {
        return pattern == name || ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
      };
      if (claimed_names_.contains(name) || parse_optimizer_state_name(name)) continue;
      if (std::ranges::any_of(ignored_patterns, matches)) continue;
      errors_.add(LoadErrors::unexpected, [&] { return describe_tensor(name, entry); });
    }
  }

  const LoadErrors& get_errors() const { return errors_; }

 private:
  void resolve_name(Binding& binding) const {
    if (binding.name.empty()) return;
    // `safetensors.torch.save_model` stores a tied weight once, and maps its other names to it in the metadata.
    const auto alias = header_.metadata.find(binding.name);
    const auto format = header_.metadata.find("format");
    const bool is_checkpoint = format != header_.metadata.end() && format->second == checkpoint_format;
    if (header_.entries.contains(binding.name)) {
      binding.tensor_name = binding.name;
    } else if (!is_checkpoint && alias != header_.metadata.end() && header_.entries.contains(alias->second)) {
      binding.tensor_name = alias->second;
    } else if (const auto names = pytorch::find_weight_norm(header_, binding.name); names && !is_checkpoint) {
      binding.tensor_name = names->direction;
      binding.magnitude_name = names->magnitude;
    }
  }

  void check_slot(Binding& slot) {
    const OptimizerStateName state = *parse_optimizer_state_name(slot.variable->name);
    inherit_status(slot, *by_variable_name_.at(state.owner));
    check_binding(slot);
    if (slot.status != loaded) unloaded_slots_.emplace(std::pair(state.owner, state.optimizer), &slot);
  }

  void check_count(Binding& count) {
    const OptimizerStateName state = *parse_optimizer_state_name(count.variable->name);
    inherit_status(count, *by_variable_name_.at(state.owner));
    if (const auto slot = unloaded_slots_.find({state.owner, state.optimizer}); slot != unloaded_slots_.end())
      inherit_status(count, *slot->second);
    if (count.status == loaded && count.tensor_name.empty()) count.tensor_name = find_step_name(count);
    check_binding(count);
  }

  static void inherit_status(Binding& state, const Binding& owner) {
    if (state.status == loaded) state.status = owner.status;
  }

  /// A file without per-variable counts used the optimizer's `step` for bias correction. Empty if there is none.
  std::string find_step_name(const Binding& count) const {
    if (const Node* step = count.variable->variable.optimizer_step) {
      const auto binding = by_variable_name_.find(step->name);
      if (binding != by_variable_name_.end() && !binding->second->tensor_name.empty())
        return binding->second->tensor_name;
    }
    // The load's options exclude the step variable, so its tensor is identifiable only if it is unique.
    const auto state = parse_optimizer_state_name(count.name);
    const auto names = state ? step_names_.find(state->optimizer) : step_names_.end();
    return names != step_names_.end() && names->second.size() == 1 ? std::string(names->second.front()) : "";
  }

  void check_binding(Binding& binding) {
    if (binding.status != loaded) return;
    binding.status = failed;
    if (binding.tensor_name.empty())
      return errors_.add(LoadErrors::missing, [&] { return describe_binding(binding) + suggest_name(binding); });
    const safetensors::Entry& entry = header_.entries.at(binding.tensor_name);
    if (entry.shape != binding.layout.stored && !binding.variable->variable.validate_shape) {
      binding.status = mismatched;
    } else if (entry.shape != binding.layout.stored) {
      errors_.add(LoadErrors::shape_mismatch,
                  [&] { return join({describe_binding(binding), " is ", entry.shape, " in the file"}); });
    } else if (check_dtype(binding, entry) && check_magnitude(binding, entry)) {
      binding.status = loaded;
    }
  }

  bool check_dtype(const Binding& binding, const safetensors::Entry& entry) {
    const Dtype expected = binding.variable->dtype;
    const bool is_convertible = entry.type->encoding && entry.type->encoding->converts_to(expected);
    if (is_convertible && (binding.magnitude_name.empty() || expected.is_floating())) return true;
    errors_.add(LoadErrors::dtype_mismatch, [&] {
      return join({describe_binding(binding), " needs ", expected, " but is ", entry.type->name, " in the file"});
    });
    return false;
  }

  bool check_magnitude(const Binding& binding, const safetensors::Entry& direction) {
    if (binding.magnitude_name.empty()) return true;
    const safetensors::Entry& magnitude = header_.entries.at(binding.magnitude_name);
    if (pytorch::find_weight_norm_axis(magnitude.shape, direction.shape)) return check_dtype(binding, magnitude);
    errors_.add(LoadErrors::shape_mismatch, [&] {
      return join({describe_binding(binding), " cannot have the weight_norm magnitude ",
                   describe_tensor(binding.magnitude_name, magnitude)});
    });
    return false;
  }

  static std::string describe_tensor(const std::string& name, const safetensors::Entry& entry) {
    return join({name.substr(0, max_reported_name_length), " ", entry.shape});
  }

  static std::string describe_binding(const Binding& binding) {
    const std::string& own = binding.variable->name;
    return join({binding.name, " ", binding.layout.stored, own == binding.name ? "" : join({" (for ", own, ")"})});
  }

  /// Prefers an unclaimed tensor, then the smallest edit distance, then an equal shape.
  std::string suggest_name(const Binding& binding) const {
    std::string suggestion;
    std::tuple<bool, std::size_t, bool> best_score;
    for (const auto& [name, entry] : header_.entries) {
      const std::tuple score(claimed_names_.contains(name), compute_edit_distance(binding.name, name),
                             entry.shape != binding.layout.stored);
      if (!suggestion.empty() && score >= best_score) continue;
      best_score = score;
      suggestion = "; the nearest name is " + describe_tensor(name, entry);
    }
    return suggestion;
  }

  const safetensors::Header& header_;
  std::map<std::string_view, const Binding*> by_variable_name_;
  std::map<std::string_view, std::vector<std::string_view>> step_names_;                    ///< by optimizer
  std::map<std::pair<std::string_view, std::string_view>, const Binding*> unloaded_slots_;  ///< by owner and optimizer
  std::set<std::string> claimed_names_;
  LoadErrors errors_;
};

}  // namespace tenon::detail
