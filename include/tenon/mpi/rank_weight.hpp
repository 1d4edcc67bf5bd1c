/// The op that opens a shared step, whose result is how much this rank counts in it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenon/core/shared_object.hpp>
#include <tenon/fit/replicas.hpp>
#include <tenon/mpi/anchor.hpp>
#include <tenon/mpi/link.hpp>
#include <tenon/ops/primitive.hpp>
#include <tenon/plan/update.hpp>

namespace tenon::detail {

/// Catches weights that were loaded or set on some ranks only, between their broadcast and the first step.
class FirstStepCheck {
 public:
  FirstStepCheck(std::shared_ptr<Link> link, std::span<Node* const> variables) : link_(std::move(link)) {
    for (const Node* variable : variables) unchecked_[variable->name] = variable->storage;
  }

  void run() {
    if (unchecked_.empty()) return;
    Facts hashes;
    for (const auto& [name, storage] : unchecked_) {
      const std::string_view bytes(storage->buffer().as<char>(), storage->buffer().bytes());
      hashes[join({"the hash of the variable ", name})] = std::to_string(std::hash<std::string_view>{}(bytes));
    }
    require_agreement("data_parallel", *link_, hashes, "; after loading on one rank, call broadcast_variables");
    unchecked_.clear();
  }

 private:
  std::shared_ptr<Link> link_;
  std::map<std::string, std::shared_ptr<Storage>> unchecked_;
};

inline double scalar_in(const Buffer& scalar) {
  return with_element_type(scalar.dtype, [&]<class T>(T) { return static_cast<double>(*scalar.as<T>()); });
}

/// The size of an axis of the first operand, or else its value. The other operands only have to come first.
struct RankWeight {
  static constexpr Traits traits{.name = "rank_weight"};
  static constexpr int by_value = -1;
  FirstStepCheck* check;
  int axis;

  Index work(const Call&) const { return 0; }

  template <class>
  void run(const Call& call) const {
    check->run();
    *call.out<double>() = axis == by_value ? scalar_in(call.inputs[0]) : static_cast<double>(call.shape(0)[axis]);
  }
};

struct WeightSource {
  Node* node = nullptr;
  int axis = RankWeight::by_value;
};

/// The dim `batch`, or else the first axis of a placeholder. With neither, the ranks count alike.
[[gnu::cold]] inline WeightSource find_examples(const Order& step) {
  WeightSource found;
  for (Node* node : step.nodes()) {
    for (int axis = 0; axis < node->dims.rank; ++axis) {
      if (node->dims[axis].name() == "batch") return {node, axis};
      if (!found.node && node->role == Role::placeholder) found = {node, axis};
    }
  }
  return found.node ? found : WeightSource{Term<double>{step.nodes().front()}.constant(1).node};
}

/// A trained variable is among the operands, or a plan might run the op only when the weights are set.
[[gnu::cold]] inline Node* add_rank_weight(const std::shared_ptr<Link>& link, WeightSource source,
                                           std::span<Node* const> variables, std::vector<Node*> earlier) {
  GraphData& graph = *variables.front()->graph;
  const auto check = make_shared_object<FirstStepCheck>(link, variables);
  earlier.insert(earlier.begin(), {source.node, variables.front(), add_anchor(graph, check)});
  const Kernel kernel(Primitive<RankWeight, double>::table, RankWeight{check.get(), source.axis});
  return graph.add_op(kernel, dtype<double>, {}, earlier);
}

/// Operands: a scalar, and this rank's weight, which also keeps the group alive.
struct ScalarOverRanks {
  static constexpr Traits traits{.name = "scalar_over_ranks", .joins_ranks = true};
  Group* group;

  template <class>
  void run(const Call& call) const {
    const double weight = *call.in<double>(1);
    double sums[]{weight == 0 ? 0 : weight * scalar_in(call.inputs[0]), weight};
    group->sum(sums);
    *call.out<double>() = sums[0] / sums[1];
  }

  static Node* add(const Sharing& sharing, Node* scalar) {
    return emit<double>(ScalarOverRanks{sharing.group}, {}, {scalar, sharing.weight}).node;
  }
};

}  // namespace tenon::detail
