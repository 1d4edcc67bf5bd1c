/// A table's gradient as only the rows that were looked up, so that a step costs by those and not by the table.
///
/// Differentiation gives an ordinary dense gradient. Where that is just a sum of lookups' gradients, an optimizer
/// reads their operands instead, and the dense node is never computed. Any other use of it finds it whole.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include <tenon/kernels/distinct_rows.hpp>
#include <tenon/ops/reshape.hpp>

namespace tenon::detail {

/// Operands: the table, a value that is only waited for, and each lookup's indices. See `list_distinct_rows`.
struct DistinctRows {
  static constexpr Traits traits{.name = "distinct_rows"};

  template <class T>
  using Result = std::int64_t;

  Index work(const Call&) const { return 0; }

  template <class T>
  Index scratch(const Call& call) const {
    return distinct_rows_scratch(call.result.shape[1]);
  }

  template <class T>
  void run(const Call& call) const {
    list_distinct_rows<Result<T>>(call.inputs.subspan(2), call.shape(0)[0], call);
  }
};

/// Operands: the distinct rows, and the gradient of each lookup's result.
struct SumRows {
  static constexpr Traits traits{.name = "sum_rows"};

  template <class T>
  Index scratch(const Call& call) const {
    return RepeatedRows<T, std::int64_t>::get_scratch_bytes(call.result.shape[0], call.result.shape[0]);
  }

  template <class T>
  void run(const Call& call) const {
    sum_by_distinct_row<T>(call.inputs[0], call.inputs.subspan(1), call);
  }
};

/// Has no elements. It is there for its shape.
struct SizeOnly {
  static constexpr Traits traits{.name = "size_only"};

  template <class T>
  void run(const Call&) const {}
};

template <class T>
class RowCondenser {
 public:
  /// Nothing, if the gradient has any other part, such as a regularizer's.
  [[gnu::cold]] static RowGradient condense(Node* table, Node* gradient) {
    std::vector<Node*> indices;
    std::vector<Node*> upstreams;
    if (!find_lookups(gradient, table->dims, indices, upstreams)) return {};

    Node* sized = count_entries(indices);
    const Dim entries = sized->dims[0];
    indices.insert(indices.begin(), {table, sized});
    Node* rows = emit<T>(DistinctRows{}, {2, entries}, indices).node;
    upstreams.insert(upstreams.begin(), rows);
    return {rows, emit<T>(SumRows{}, {entries, table->dims[1]}, upstreams).node};
  }

 private:
  [[gnu::cold]] static bool find_lookups(Node* gradient, const Dims& dims, std::vector<Node*>& indices,
                                         std::vector<Node*>& upstreams) {
    if (gradient->dims != dims) return false;
    const auto& operands = gradient->inputs;
    const std::string_view op = gradient->kernel.traits().name;
    if (op == "embedding_gradient") {
      upstreams.push_back(operands[0]);
      indices.push_back(operands[1]);
      return true;
    }
    if (op == "add")
      return find_lookups(operands[0], dims, indices, upstreams) && find_lookups(operands[1], dims, indices, upstreams);
    return gradient->kernel.traits().picks_by_mode && find_in_both_modes(*gradient, indices, upstreams);
  }

  /// A model with dropout has a gradient for each mode. The two must make the same lookups.
  [[gnu::cold]] static bool find_in_both_modes(const Node& gradient, std::vector<Node*>& indices,
                                               std::vector<Node*>& upstreams) {
    std::vector<Node*> read[2];
    std::vector<Node*> slopes[2];
    for (int mode = 0; mode < 2; ++mode) {
      if (!find_lookups(gradient.inputs[mode], gradient.dims, read[mode], slopes[mode])) return false;
    }
    if (read[0] != read[1]) return false;
    for (std::size_t i = 0; i < read[0].size(); ++i) {
      indices.push_back(read[0][i]);
      upstreams.push_back(emit<T>(ByMode{}, slopes[0][i]->dims, {slopes[0][i], slopes[1][i]}).node);
    }
    return true;
  }

  /// A node whose first dim is the number of all the indices. Each partial result takes a name of its own before its
  /// formula outgrows a dim.
  [[gnu::cold]] static Node* count_entries(const std::vector<Node*>& indices) {
    Node* sized = indices.front();
    std::string total = "0";
    for (const Node* lookup : indices) {
      std::string product;
      for (const Dim& dim : lookup->dims)
        product += dim.is_static() ? join({dim.size, "*"}) : join({"(", dim.name(), ")*"});
      if (Dim::named(join({total, "+", product, "1"})).formula.overflowed) {
        sized = size_only(total, sized);
        total = join({"rows_", sized->id});
        sized = emit<T>(AssertShape{}, {Dim::named(total), 0}, {sized}).node;
      }
      total += join({"+", product, "1"});
    }
    return size_only(total, sized);
  }

  [[gnu::cold]] static Node* size_only(std::string_view formula, Node* after) {
    if (Dim::named(formula).formula.overflowed)
      fail({"minimize: the shape of a lookup's indices is too long: ", formula});
    return emit<T>(SizeOnly{}, {Dim::named(formula), 0}, {after}).node;
  }
};

}  // namespace tenon::detail
