/// Scopes: name prefixes, reuse, and default options. They belong to the graph that is the default when they open.
#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <tenon/core/shared_object.hpp>
#include <tenon/graph/graph.hpp>
#include <tenon/variables/options.hpp>

namespace tenon {

/// `variable` returns the variable of that name, which must exist.
inline constexpr detail::Reuse reuse = detail::Reuse::on;

/// `variable` returns the variable of that name, or creates it.
inline constexpr detail::Reuse auto_reuse = detail::Reuse::automatic;

namespace detail {

/// One scope's options, over those of the scopes around it.
struct Defaults {
  std::shared_ptr<const Options> options;
  Names kinds;  ///< the layers it applies to, or none for all
  std::shared_ptr<const Defaults> outer;
};

[[gnu::cold, gnu::noinline]] inline std::shared_ptr<const Options> share(const Options& options) {
  return &options == &no_options() ? nullptr : detail::make_shared_object<const Options>(options);
}

/// The nearest options that apply here and pass `sets`: `given`, then the open scopes' from the inside out.
template <class Sets>
const Options& nearest(const OpenScopes& scopes, const Options& given, const Sets& sets) {
  if (sets(given)) return given;  // NOLINT(bugprone-return-const-ref-from-parameter): callers keep `given` alive
  for (const Defaults* frame = scopes.defaults.get(); frame; frame = frame->outer.get()) {
    bool applies = !frame->kinds;
    for (const std::string& kind : frame->kinds.list) applies = applies || kind == scopes.layer_kind;
    if (applies && sets(*frame->options)) return *frame->options;
  }
  return no_options();
}

template <class Value>
[[gnu::cold]] const Value& scoped(Value Options::* key, const Options& given = no_options(),
                                  const GraphData& graph = get_default_graph().data()) {
  return nearest(graph.scopes, given, [key](const Options& options) { return static_cast<bool>(options.*key); }).*key;
}

/// Puts the graph's scopes back as they were, also when an exception passes.
class ScopeGuard {
 public:
  ScopeGuard(const ScopeGuard&) = delete;
  ScopeGuard& operator=(const ScopeGuard&) = delete;

 protected:
  [[gnu::cold, gnu::noinline]] ScopeGuard()
      : graph_(get_default_graph().data().shared_from_this()), outer_(graph_->scopes) {}
  [[gnu::cold, gnu::noinline]] ~ScopeGuard() { graph_->scopes = std::move(outer_); }

  GraphData& graph() const { return *graph_; }

  [[gnu::cold, gnu::noinline]] void enter(std::string_view name) const {
    while (name.ends_with('/')) name.remove_suffix(1);
    GraphData::require_utf8(name);
    std::string& path = graph_->scopes.path;
    if (!name.empty()) path = join({path, path.empty() ? "" : "/", name});
  }

  [[gnu::cold, gnu::noinline]] void add_defaults(const std::shared_ptr<const Options>& options,
                                                 const Names& kinds = {}) const {
    auto& defaults = graph_->scopes.defaults;
    if (options) defaults = detail::make_shared_object<const Defaults>(Defaults{options, kinds, defaults});
  }

 private:
  std::shared_ptr<GraphData> graph_;
  OpenScopes outer_;
};

}  // namespace detail

/// Prefixes the names of variables until it is destroyed. An inner scope inherits reuse, and cannot turn it off.
class [[nodiscard]] Scope : detail::ScopeGuard {
 public:
  [[nodiscard]] explicit Scope(std::string_view name, const Options& defaults = detail::no_options())
      : Scope(name, detail::Reuse::off, defaults) {}

  /// Opens no name.
  [[nodiscard]] explicit Scope(detail::Reuse reusing) : Scope("", reusing) {}

  [[nodiscard, gnu::cold]] Scope(std::string_view name, detail::Reuse reusing,
                                 const Options& defaults = detail::no_options()) {
    enter(name);
    add_defaults(detail::share(defaults));
    graph().scopes.reuse = std::max(graph().scopes.reuse, reusing);
  }
};

/// The defaults that were in force inside an `arg_scope`.
class CapturedDefaults {
  friend class ArgScope;
  std::shared_ptr<const detail::Defaults> defaults_;
};

class [[nodiscard]] ArgScope : detail::ScopeGuard {
 public:
  [[gnu::cold]] ArgScope(const Names& kinds, const Options& defaults) {
    add_defaults(detail::share(defaults), kinds);
    own_.defaults_ = graph().scopes.defaults;
  }

  explicit ArgScope(const CapturedDefaults& captured) : own_(captured) { graph().scopes.defaults = captured.defaults_; }

  /// For entering again, here or in another graph.
  CapturedDefaults capture() const { return own_; }

 private:
  CapturedDefaults own_;
};

/// Default options for all layers and variables. Explicit options win, then inner scopes, key by key.
inline ArgScope arg_scope(const Options& defaults) {
  return {{}, defaults};
}

/// Default options for these kinds of layer: `arg_scope({"dense", "conv2d"}, {.initializer = normal()})`.
inline ArgScope arg_scope(const Names& kinds, const Options& defaults) {
  return {kinds, defaults};
}

/// Replaces the surrounding defaults with captured ones.
inline ArgScope arg_scope(const CapturedDefaults& captured) {
  return ArgScope(captured);
}

}  // namespace tenon
