/// The run-time options of variables and layers. One that is not set falls to the scopes that are open.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tenon/variables/initializers.hpp>
#include <tenon/variables/regularizers.hpp>

namespace tenon {

/// One name, or a list of them.
struct Names {
  std::vector<std::string> list;

  Names() = default;
  Names(const char* name) : list{name} {}
  Names(std::string_view name) : list{std::string(name)} {}
  Names(const std::string& name) : list{name} {}
  Names(std::initializer_list<std::string_view> names) : list(names.begin(), names.end()) {}
  Names(std::vector<std::string> names) : list(std::move(names)) {}

  explicit operator bool() const { return !list.empty(); }
};

/// The size of a named dim: `{.sizes = {{vocabulary, 30000}}}`.
struct DimSize {
  std::string_view name;
  Index size;

  DimSize(std::string_view dim_name, Index given) : name(dim_name), size(given) {}

  template <auto Name>
  DimSize(Named<Name>, Integer auto given) : name(Name.view()), size(static_cast<Index>(given)) {}
};

struct Options {
  /// Uniform `xavier` for floats and zeros for the rest. A layer applies it to its weights only.
  Initializer initializer{};

  /// None. A layer applies it to its weights only.
  Regularizer regularizer{};

  /// True. False freezes a layer: it costs no backward work, and keeps its batch statistics.
  std::optional<bool> trainable{};

  /// Collections to join, beside the standard ones.
  Names collections{};

  /// Empty, `cpu` or `/cpu:0`.
  std::optional<std::string> caching_device{};

  /// True: loading another shape is an error. False: the variable keeps its value.
  std::optional<bool> validate_shape{};

  /// Empty, `cpu` or `/cpu:0`.
  std::optional<std::string> device{};

  /// True. False leaves the variable alone when a checkpoint is loaded.
  std::optional<bool> restore{};

  /// For named dims that no earlier variable has given a size.
  std::vector<DimSize> sizes{};

  /// 1e-5, in the norm layers.
  std::optional<double> epsilon{};

  /// 0.1: the weight of each batch in batch norm's running statistics.
  std::optional<double> momentum{};
};

namespace detail {

/// The default argument. A shared one spares every call site the code to make and destroy its own.
[[gnu::cold]] inline const Options& no_options() {
  static const Options none;
  return none;
}

}  // namespace detail
}  // namespace tenon
