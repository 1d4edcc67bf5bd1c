/// A compiled step that reports its metrics, for training and for evaluation.
///
/// The metrics come through an op, the gate, that runs last before the writes. There the ranks can agree to drop them.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <expected>
#include <span>
#include <string>
#include <vector>

#include <tenon/fit/blame.hpp>
#include <tenon/fit/feeder.hpp>
#include <tenon/fit/interrupt.hpp>
#include <tenon/fit/metrics.hpp>

namespace tenon::detail {

/// The node that `add_node` returned when it was first called for `purpose` and `operands`. A graph never frees a node,
/// so repeated calls of `fit` and `evaluate` must share theirs.
[[gnu::cold]] Node* get_or_add_node(std::string purpose, std::span<Node* const> operands, const auto& add_node) {
  GraphData& graph = *operands.front()->graph;
  for (const Node* operand : operands) {
    graph.require_own("fit", *operand);
    purpose += join({" ", operand->id});
  }
  if (const auto& cached = GraphData::find(graph.notes, purpose); !cached.empty()) return cached.front();
  Node* node = add_node();
  graph.note_once(purpose, node);
  return node;
}

class MeasuredStep {
 public:
  MeasuredStep(const MeasuredStep&) = delete;
  MeasuredStep& operator=(const MeasuredStep&) = delete;

  Plan& plan() const { return *plan_; }

  /// Those of the latest batch.
  const Totals& totals() const { return totals_; }

 protected:
  struct Gate {
    /// Being random keeps a plan from running it only when the weights change.
    static constexpr Traits traits{.name = "gate", .is_random = true};
    MeasuredStep* step;

    Index work(const Call&) const { return 0; }

    template <class>
    void run(const Call& call) const {
      step->at_gate(call.inputs);
    }
  };

  MeasuredStep(Feeder& feeder, Group& group, std::size_t metrics)
      : feeder_(feeder), group_(group), metrics_(metrics), totals_(metrics) {}
  ~MeasuredStep() = default;

  /// Metrics first, as `compile` orders its outputs, so that a loop by hand draws the same random values.
  [[gnu::cold]] void compile(const Metrics& metrics, const Update& update, Node* check, const CompileOptions& options) {
    Update roots;
    for (const Metric& metric : metrics) roots.add(metric.value.node());
    std::vector<Node*> operands = roots.writes();
    if (check) operands.push_back(check);
    roots += update;
    const Kernel kernel(Primitive<Gate, bool>::table, Gate{this});
    Node* gate = get_or_add_node("gate", operands,
                                 [&] { return operands[0]->graph->add_op(kernel, dtype<bool>, {0}, operands); });
    gate->kernel = kernel;  // each plan copies it, and so keeps its own step
    roots.add(gate);
    plan_ = &feeder_.compile(roots, options);
  }

  /// The operands are the metrics, then the check if there is one.
  virtual void at_gate(std::span<const Buffer> operands) {
    totals_.clear();
    totals_.examples() = static_cast<double>(count_examples());
    if (totals_.examples() == 0) return;  // and the means are NaN
    for (std::size_t i = 0; i < metrics_; ++i) {
      const auto read = [&]<class T>(T) { return static_cast<double>(*operands[i].as<T>()); };
      totals_.sum(i) = totals_.examples() * with_element_type(operands[i].dtype, read);
    }
  }

  /// Ranks draw different values, and rank 0 those of a process alone.
  void seed(std::uint64_t stream, Index calls) const {
    plan_->set_random_state(group_.rank() == 0 ? stream : Random::derive(~stream, group_.rank()), calls);
  }

  Feeder& feeder_;
  Group& group_;
  std::size_t metrics_;
  Totals totals_;

 private:
  /// The size of the dim `batch`, or else of the first axis that an input has.
  Index count_examples() const {
    const Program& program = *plan_->program();
    Index count = -1;
    for (int input = 0; input < program.input_count; ++input) {
      const Dims& dims = program.steps[input].dims;
      for (int axis = 0; axis < dims.rank; ++axis) {
        if (dims[axis].name() == "batch") return plan_->value(input).shape[axis];
        if (count < 0) count = plan_->value(input).shape[axis];
      }
    }
    return count < 0 ? 1 : count;
  }

  Plan* plan_ = nullptr;
};

class Evaluation final : public MeasuredStep {
 public:
  [[gnu::cold]] Evaluation(Feeder& feeder, Group& group, const Metrics& metrics, int threads)
      : MeasuredStep(feeder, group, metrics.size()) {
    compile(metrics, {}, nullptr, {Mode::inference, threads});
  }

  /// Over all the ranks, and always on epoch 0 of the data. A fault means that an interrupt cut it short.
  /// This rank's batches are added to `fingerprint`, unless that is null.
  [[gnu::cold]] Totals run(std::uint64_t stream, const Interrupts& interrupts, Index max_batch_count = -1,
                           Fingerprint* fingerprint = nullptr) {
    Totals all(metrics_);
    finite_batch_counts_.assign(metrics_, 0);
    plan().reset_state();
    seed(stream, 0);
    feeder_.start({}, group_);
    for (Index done = 0; done != max_batch_count && all.faults() == 0 && feeder_.fetch(); ++done) {
      if (fingerprint) feeder_.add_batch_to(*fingerprint);
      feeder_.call();
      all.add(totals_);
      for (std::size_t i = 0; i < metrics_; ++i) finite_batch_counts_[i] += std::isfinite(all.sum(i)) ? 1 : 0;
      all.faults() = interrupts.is_signaled() ? 1 : 0;
    }
    feeder_.stop();
    group_.sum(all.numbers);
    return all;
  }

  /// `totals` is the result of the latest `run`. Every rank calls this, and gets the same error message.
  [[gnu::cold]] std::expected<void, std::string> check_finite(const Totals& totals,
                                                              const std::vector<std::string>& names, Index epoch) {
    if (totals.examples() == 0)
      return std::unexpected(join({"fit: the validation data is empty in epoch ", epoch + 1}));
    for (std::size_t i = 0; i < metrics_; ++i) {
      if (std::isfinite(totals.sum(i))) continue;
      std::vector<double> counts_by_rank(group_.size());
      counts_by_rank[group_.rank()] = static_cast<double>(finite_batch_counts_[i]);
      group_.sum(counts_by_rank);
      return std::unexpected(
          join({"fit: the validation metric ", printable(names[i]), " is not finite (", totals.sum(i), ") at epoch ",
                epoch + 1, ", validation batch ", static_cast<Index>(std::ranges::min(counts_by_rank)) + 1}));
    }
    return {};
  }

 private:
  std::vector<Index> finite_batch_counts_;  ///< by metric: the batches before its first non-finite value on this rank
};

class TrainingStep final : public MeasuredStep {
 public:
  [[gnu::cold]] TrainingStep(Feeder& feeder, Group& group, const Metrics& metrics, const Update& update, int threads)
      : MeasuredStep(feeder, group, metrics.size()) {
    if (update.writes().empty()) fail({"fit: the update is empty; pass minimize(loss, optimizer)"});
    if (group.needs_shared_update() && !update.sharing.group)
      fail({"fit: options.group has ", group.size(),
            " ranks, but the update does not all-reduce gradients, so the "
            "replicas would diverge; pass mpi::data_parallel(optimizer, communicator) to minimize"});
    Node* loss = metrics[0].value.node();
    std::vector<Node*> roots{loss};
    roots.append_range(update.writes());
    Node* check = get_or_add_node("finite check", roots, [&] { return add_finite_check({}, loss, update); });
    compile(metrics, update, check, {Mode::training, threads});
  }

  /// Takes step `number` on the batch that was fetched. `totals()` is then over all the ranks: a fault and nothing
  /// else, if the step was not finite on any of them. With `explains`, `culprit()` then says why.
  void run(std::uint64_t stream, Index number, bool explains) {
    explains_ = explains;
    seed(stream, number);
    try {
      feeder_.call();
    } catch (const DropWrites&) {
      const bool is_fault = totals_.faults() > 0;
      totals_.clear();
      totals_.faults() = is_fault ? 1 : 0;
    }
  }

  /// Empty if the fault was another rank's.
  const std::string& culprit() const { return culprit_; }

 private:
  struct DropWrites {};

  void at_gate(std::span<const Buffer> operands) override {
    MeasuredStep::at_gate(operands);
    const bool is_fault = !std::isfinite(totals_.sum(0)) || *operands.back().as<bool>();
    const bool has_examples = totals_.examples() > 0;
    totals_.faults() = is_fault ? 1 : 0;
    group_.sum(totals_.numbers);
    if (totals_.faults() == 0 && totals_.examples() > 0) return;
    // Every rank replays, since the steps may hold calls that all of them must make.
    if (explains_ && totals_.faults() > 0) culprit_ = Blame(plan()).replay_up_to(Primitive<Gate, bool>::table);
    if (!is_fault || (!has_examples && totals_.examples() > 0)) culprit_.clear();
    throw DropWrites{};
  }

  bool explains_ = false;
  std::string culprit_;
};

}  // namespace tenon::detail
