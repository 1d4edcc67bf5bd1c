/// The sizes of named dims, as values that the exported model works out from its inputs.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenon/core/sizes.hpp>
#include <tenon/graph/graph_data.hpp>
#include <tenon/io/onnx/builder.hpp>

namespace tenon::detail::onnx {

class DimValues {
 public:
  DimValues(Builder& builder, const GraphData& graph) : builder_(builder) { graph.bind_variable_sizes(stored_); }

  /// The number, for a dim that is static or that a variable fixes; else negative.
  Index fixed(const Dim& dim) const { return stored_.size_of(dim); }

  Dims with_fixed(Dims dims) const {
    for (int axis = 0; axis < dims.rank; ++axis) {
      if (fixed(dims[axis]) >= 0) dims[axis] = fixed(dims[axis]);
    }
    return dims;
  }

  /// Notes that `value` has these dims, so that those not yet known can be read from it.
  void learn(const Name& value, const Dims& dims) {
    for (int axis = 0; axis < dims.rank; ++axis) {
      if (!dims[axis].is_static()) sources_.emplace(dims[axis].name(), std::pair(value, axis));
    }
  }

  /// An int64 vector of one element.
  Name size(const Dim& dim) {
    if (dim.is_static() || fixed(dim) >= 0) return builder_.integers({fixed(dim)});
    const std::string formula(dim.name());
    if (sizes_.contains(formula)) return sizes_.at(formula);
    if (sources_.contains(formula)) {
      const auto& [value, axis] = sources_.at(formula);
      return sizes_[formula] = builder_.add("Shape", {value}, {{"start", Index{axis}}, {"end", Index{axis} + 1}});
    }
    if (is_plain_name(formula)) fail({"export_onnx: no input gives the size of ", formula});
    const auto lookup = [&](std::string_view name) { return Term(builder_, size(Dim::named(name))); };
    return sizes_[formula] = FormulaReader<Term, decltype(lookup)>(formula, lookup).sum().in(builder_);
  }

  /// An int64 vector.
  Name shape(const Dims& dims) {
    const Dims known = with_fixed(dims);
    const Extents numbers = extents_of(known);
    if (count_dynamic(known) == 0) return builder_.integers({numbers.begin(), numbers.end()});
    std::vector<Name> parts;
    for (const Dim& dim : known) parts.push_back(size(dim));
    return builder_.concat(parts, 0);
  }

 private:
  /// Part of a formula: a number until it meets a name.
  struct Term {
    Index number = 0;
    Builder* builder = nullptr;
    Name name;

    explicit Term(Index value) : number(value) {}
    Term(Builder& owner, Name value) : builder(&owner), name(std::move(value)) {}

    Name in(Builder& owner) const { return builder ? name : owner.integers({number}); }

    Term with(std::string_view type, const Term& other, Index if_numbers) const {
      Builder* owner = builder ? builder : other.builder;
      return owner ? Term(*owner, owner->add(type, {in(*owner), other.in(*owner)})) : Term(if_numbers);
    }

    friend Term operator+(const Term& a, const Term& b) { return a.with("Add", b, a.number + b.number); }
    friend Term operator*(const Term& a, const Term& b) { return a.with("Mul", b, a.number * b.number); }

    /// `Div` rounds towards zero, which is down: the normal form has no negative numerators.
    friend Term floor_divide(const Term& a, Index divisor) { return a.with("Div", Term(divisor), a.number / divisor); }
  };

  Builder& builder_;
  Sizes stored_{"export_onnx"};
  std::map<std::string, std::pair<Name, int>> sources_;
  std::map<std::string, Name> sizes_;
};

}  // namespace tenon::detail::onnx
