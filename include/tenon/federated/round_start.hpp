/// The variables as a round found them: what each client starts from, and what its change is measured against.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include <tenon/graph/collections.hpp>

namespace tenon::detail {

/// The floats of all the model's variables in a row, in the order of their names.
using WeightChange = Array<double, dim<"weights">>;

class RoundStart {
 public:
  explicit RoundStart(const GraphData& graph) {
    for (const Node* variable : members_of(graph, collection::global_variables)) {
      const Buffer values = variable->storage->read();
      saved_.push_back({variable, Bytes(values.data, values.bytes())});
    }
    std::ranges::sort(saved_, {}, [](const Saved& saved) -> const std::string& { return saved.variable->name; });
    std::vector<int> is_of_model(graph.nodes.size(), 0);
    for (const Node* variable : members_of(graph, collection::model_variables)) is_of_model[variable->id] = 1;
    for (Saved& saved : saved_) {
      saved.is_averaged = is_of_model[saved.variable->id] != 0 && saved.variable->dtype.is_floating();
      if (saved.is_averaged) weights_ += saved.variable->storage->shape.size();
    }
  }

  Index weights() const { return weights_; }

  /// All variables, so that no client inherits another's optimizer state.
  void restore() const {
    for (const Saved& saved : saved_) {
      Storage& storage = *saved.variable->storage;
      storage.store({saved.values.data(), storage.shape, storage.dtype});
    }
  }

  WeightChange change() const {
    WeightChange changes(weights_);
    double* next = changes.data();
    for_each_weight([&](auto& now, double before) { *next++ = now - before; });
    return changes;
  }

  /// Leaves the variables at the start, plus `scale` times `changes`.
  void advance(const WeightChange& changes, double scale) const {
    restore();
    const double* next = changes.data();
    for_each_weight([&]<class T>(T& now, double before) { now = static_cast<T>(before + scale * *next++); });
  }

 private:
  struct Saved {
    const Node* variable;
    Bytes values;
    bool is_averaged = false;
  };

  void for_each_weight(const auto& visit) const {
    for (const Saved& saved : saved_) {
      if (!saved.is_averaged) continue;
      const Buffer now = saved.variable->storage->buffer();
      const Buffer before{saved.values.data(), now.shape, now.dtype};
      const auto visit_all = [&, size = now.shape.size()]<class T>(T) {
        for (Index i = 0; i < size; ++i) visit(now.as<T>()[i], before.as<T>()[i]);
      };
      now.dtype == dtype<float> ? visit_all(float{}) : visit_all(double{});
    }
  }

  std::vector<Saved> saved_;
  Index weights_ = 0;
};

}  // namespace tenon::detail
