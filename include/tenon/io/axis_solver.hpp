/// Solves for the permutation that relates each axis of each tensor to the same axis in the PyTorch model.
///
/// Axes whose elements correspond one to one are unified in a disjoint-set forest, and share one permutation.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <numeric>
#include <string_view>
#include <vector>

#include <tenon/graph/graph_data.hpp>
#include <tenon/io/layout.hpp>

namespace tenon::detail::pytorch {

struct TensorAxis {
  const Node* node;
  int axis;  ///< negative counts from the end

  const Dim& get_dim() const { return node->dims[axis]; }
};

/// An axis that `op` builds from other axes.
struct AxisComposition {
  enum class Kind : std::uint8_t {
    concatenation,
    merge,  ///< by a reshape, with `parts` from outermost to innermost
    split,  ///< the inverse of `merge`; it verifies the permutation of `whole` and does not set it
  };

  Kind kind;
  const Node* op;
  TensorAxis whole;
  std::vector<TensorAxis> parts;
  int channel_index = -1;  ///< if not negative, PyTorch has the last of `parts` at this index
};

/// Why no permutation of the variables reproduces the PyTorch model at `op`.
struct OrderConflict {
  const Node* op;
  std::string_view cause;
};

class AxisSolver {
 public:
  explicit AxisSolver(const GraphData& graph) : sizes_("flatten"), parents_(graph.nodes.size() * max_rank) {
    graph.bind_variable_sizes(sizes_);
    std::ranges::iota(parents_, std::size_t{0});
  }

  void unify(TensorAxis a, TensorAxis b) { parents_[find_root(a)] = find_root(b); }

  /// `op` gives PyTorch's result only if the axis has PyTorch's order.
  void require_identity(const Node& op, TensorAxis axis) { identities_.emplace_back(&op, axis); }

  void add_composition(AxisComposition composition) { compositions_.push_back(std::move(composition)); }

  void add_conflict(const Node& op, std::string_view cause) { conflicts_.push_back({&op, cause}); }

  /// Returns every conflict, including those that were added.
  [[gnu::cold]] const std::vector<OrderConflict>& solve() {
    // Parts are smaller than their whole, so this order solves them first. Dynamic sizes follow, then the splits.
    std::multimap<std::pair<bool, std::size_t>, const AxisComposition*> by_size;
    for (const AxisComposition& composition : compositions_) {
      const bool is_split = composition.kind == AxisComposition::Kind::split;
      by_size.emplace(std::pair(is_split, static_cast<std::size_t>(get_size(composition.whole))), &composition);
    }
    for (const auto& [key, composition] : by_size) {
      if (const std::string_view cause = solve_composition(*composition); !cause.empty())
        add_conflict(*composition->op, cause);
    }
    for (const auto& [op, axis] : identities_) {
      if (get_permutation(axis).empty()) continue;
      const bool is_computed = op->role == Role::computed;
      add_conflict(*op,
                   is_computed ? "depends on the order of flattened features" : "is combined with flattened features");
    }
    return conflicts_;
  }

  Permutation get_permutation(TensorAxis axis) {
    const auto found = permutations_.find(find_root(axis));
    return found == permutations_.end() ? Permutation{} : found->second;
  }

 private:
  std::size_t find_root(TensorAxis axis) {
    const int index = axis.axis < 0 ? axis.axis + axis.node->dims.rank : axis.axis;
    auto root = static_cast<std::size_t>(axis.node->id) * max_rank + index;
    while (parents_[root] != root) root = parents_[root] = parents_[parents_[root]];
    return root;
  }

  /// Negative if only a call determines it.
  Index get_size(TensorAxis axis) const { return sizes_.size_of(axis.get_dim()); }

  /// Returns the cause of a conflict, or an empty string.
  std::string_view solve_composition(const AxisComposition& composition) {
    using enum AxisComposition::Kind;
    const auto is_permuted = [&](TensorAxis part) { return !get_permutation(part).empty(); };
    const auto is_dynamic = [&](TensorAxis part) { return get_size(part) < 0; };
    const bool has_permuted_part = std::ranges::any_of(composition.parts, is_permuted);
    const bool has_dynamic_size = is_dynamic(composition.whole) || std::ranges::any_of(composition.parts, is_dynamic);
    if (has_permuted_part && has_dynamic_size) return "joins flattened features into an axis of dynamic size";

    Permutation permutation;
    if (has_permuted_part) {
      permutation = composition.kind == concatenation ? concatenate_parts(composition) : merge_parts(composition);
    } else if (composition.channel_index >= 0) {
      permutation = has_dynamic_size ? merge_dynamic_parts(composition) : merge_parts(composition);
    }
    if (composition.kind == split) {
      if (get_permutation(composition.whole) == permutation) return {};
      return "reshapes features to channels last, where PyTorch's view(-1, C, H, W) has them channels first";
    }
    const auto [stored, is_new] = permutations_.try_emplace(find_root(composition.whole), permutation);
    return is_new || stored->second == permutation ? "" : "is combined with features that are in another order";
  }

  Permutation expand_permutation(TensorAxis part) {
    Permutation indices = get_permutation(part);
    if (!indices.empty()) return indices;
    indices.resize(get_size(part));
    std::ranges::iota(indices, Index{0});
    return indices;
  }

  Permutation concatenate_parts(const AxisComposition& composition) {
    Permutation whole;
    for (const TensorAxis part : composition.parts) {
      const Index offset = std::ssize(whole);
      for (const Index index : expand_permutation(part)) whole.push_back(offset + index);
    }
    return whole;
  }

  Permutation merge_parts(const AxisComposition& composition) {
    std::vector<Permutation> offsets;  // in the whole, of each index of each part
    Index stride = get_size(composition.whole);
    if (stride == 0) return {};
    for (const TensorAxis part : composition.parts) {
      stride /= get_size(part);
      for (Index& offset : offsets.emplace_back(expand_permutation(part))) offset *= stride;
    }
    if (composition.channel_index >= 0)
      std::rotate(offsets.begin() + composition.channel_index, offsets.end() - 1, offsets.end());
    Permutation whole{0};
    for (const Permutation& part_offsets : offsets) {
      Permutation extended;
      for (const Index base : whole) {
        for (const Index offset : part_offsets) extended.push_back(base + offset);
      }
      whole = std::move(extended);
    }
    return whole;
  }

  /// A variable may determine the size of the whole, such as `8 * height * width`, without those of the parts.
  Permutation merge_dynamic_parts(const AxisComposition& composition) const {
    const Index size = get_size(composition.whole);
    const Index channels = get_size(composition.parts.back());
    // No variable has an axis of dynamic size, so a marker that differs from the identity is sufficient.
    if (size < 0 || channels <= 0) return {-1, channels};
    return make_channels_last_permutation(channels, size / channels);
  }

  Sizes sizes_;
  std::vector<std::size_t> parents_;  ///< by node id and axis
  std::vector<std::pair<const Node*, TensorAxis>> identities_;
  std::vector<AxisComposition> compositions_;
  std::vector<OrderConflict> conflicts_;
  std::map<std::size_t, Permutation> permutations_;  ///< by root
};

}  // namespace tenon::detail::pytorch
