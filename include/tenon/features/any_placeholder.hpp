/// The placeholder of an `AnySignature`. Ops need a type, so it joins its graph when `as` first gives it one.
#pragma once

#include <any>
#include <memory>
#include <string>
#include <string_view>

#include <tenon/core/shared_object.hpp>
#include <tenon/features/signature.hpp>

namespace tenon {

class AnyPlaceholder {
 public:
  AnyPlaceholder(const AnySignature& signature, std::string_view name, const Graph& graph)
      : signature_(signature), name_(name), graph_(graph.data().shared_from_this()) {}

  const AnySignature& signature() const { return signature_; }

  /// The typed placeholder. Throws unless `typed` is compatible and, on later calls, gives the same type again.
  template <TypedSignature S>
  auto as(const S& typed, const Graph& graph = get_default_graph()) const {
    using Typed = decltype(typed.get_placeholder());
    if (!signature_.is_compatible_with(typed))
      detail::fail({"as: the placeholder ", name_, " is ", signature_.text(), ", not ", S::value.text()});
    if (&graph.data() != graph_.get()) detail::fail({"as: the placeholder ", name_, " is for another graph"});
    if (!made_->has_value()) *made_ = typed.get_placeholder(name_, graph);
    const Typed* placeholder = std::any_cast<Typed>(made_.get());
    if (!placeholder)
      detail::fail({"as: the placeholder ", name_, " already has another shape than ", S::value.text()});
    return *placeholder;
  }

 private:
  AnySignature signature_;
  std::string name_;
  std::shared_ptr<detail::GraphData> graph_;
  std::shared_ptr<std::any> made_ = detail::make_shared_object<std::any>();
};

inline AnyPlaceholder AnySignature::get_placeholder(std::string_view name, const Graph& graph) const {
  return {batched(), name, graph};
}

}  // namespace tenon
