/// Turns the part of a graph that a function needs into steps: pruned, ordered, folded and with packed weights.
#pragma once

#include <span>
#include <vector>

#include <tenon/plan/program.hpp>

namespace tenon::detail {

class Lowering {
 public:
  [[gnu::cold]] Lowering(GraphData& graph, Mode mode, Program& program)
      : graph_(graph), program_(program), order_(graph, mode) {}

  [[gnu::cold]] void run(std::span<Node* const> inputs, std::span<Node* const> outputs,
                         std::span<Node* const> updates) {
    select(inputs, outputs, updates);
    const auto& nodes = order_.nodes();
    step_of_ = std::vector<int>(nodes.size(), -1);
    written_ = std::vector<int>(nodes.size(), 0);
    std::size_t most_steps = outputs.size();
    for (Node* node : nodes) {
      const unsigned writes = node->kernel.traits().writes;
      most_steps += 2 + (writes != 0 ? node->inputs.size() : 0);
      for (std::size_t i = 0; writes != 0 && i < node->inputs.size(); ++i)
        written_[order_.position(node->inputs[i])] |= static_cast<int>(writes >> i & 1U);
    }
    program_.steps.reserve(static_cast<Index>(most_steps));
    packing_of_ = std::vector<int>(most_steps, -1);
    copy_of_ = std::vector<int>(most_steps, -1);

    for (Node* node : nodes) {
      if (node->role != Role::computed) add_step(*node);
    }
    program_.bind_stored_sizes(stored_sizes_);
    for (Node* node : nodes) {
      const Traits& traits = node->kernel.traits();
      if (traits.is_view && !traits.asserts_shape && node->dims == node->inputs[0]->dims) {
        step_of_[order_.position(node)] = step_of(node->inputs[0]);  // a step would only be in the way of fusion
      } else if (node->role == Role::computed && traits.writes == 0) {
        add_step(*node);
      }
    }
    for (Node* output : outputs) program_.outputs.push_back(detached(step_of(output)));
    add_writes();
    mark_shape_only_steps();
  }

 private:
  [[gnu::cold]] void select(std::span<Node* const> inputs, std::span<Node* const> outputs,
                            std::span<Node* const> updates) {
    for (Node* input : inputs) {
      graph_.require_own("compile", *input);
      if (input->role != Role::placeholder) fail({"compile: input ", input->name, " is not a placeholder"});
      if (order_.position(input) >= 0) fail({"compile: input ", input->name, " is listed twice"});
      order_.add(input);
    }
    program_.input_count = static_cast<int>(inputs.size());
    for (const auto roots : {std::span<Node* const>(graph_.sized), outputs, updates}) {
      for (Node* root : roots) {
        graph_.require_own("compile", *root);
        order_.add(root);
      }
    }
    first_effect_ = order_.nodes().size();
    // The list grows as effects bring in what they need.
    for (std::size_t i = inputs.size(); i < order_.nodes().size(); ++i) {
      const Node& node = *order_.nodes()[i];
      if (node.role == Role::placeholder)
        fail({"compile: the function needs placeholder ", node.name, ", which is not among its inputs"});
      for (Node* effect : node.effects) order_.add(effect);
    }
  }

  int step_of(Node* node) const { return step_of_[order_.position(node)]; }

  [[gnu::cold, gnu::noinline]] Step& new_step(const std::string& name, Dtype type, const Dims& dims) {
    Step& step = program_.steps.emplace_back();
    step.home = static_cast<int>(program_.steps.size()) - 1;
    step.name = name;
    step.dtype = type;
    step.dims = dims;
    return step;
  }

  [[gnu::cold, gnu::noinline]] Step& add_step(Node& node) {
    const Traits& traits = node.kernel.traits();
    bool fixed =
        node.role == Role::computed && !traits.is_random && traits.writes == 0 && stored_sizes_.knows(node.dims);
    for (Node* input : node.inputs) fixed = fixed && program_.steps[step_of(input)].is_fixed;
    const int packed = fixed ? -1 : pack_weights(node);

    Step& step = new_step(node.name, node.dtype, node.dims);
    step_of_[order_.position(&node)] = step.home;
    step.scope = node.scope;
    step.role = node.role;
    step.kernel = node.kernel;
    step.packed = packed;
    step.is_written = written_[order_.position(&node)] != 0;
    step.is_fixed = fixed;
    if (node.role == Role::variable || node.role == Role::constant) {
      step.storage = node.storage;
      step.storage->read();
      step.is_fixed = !step.is_written;
      if (count_dynamic(node.dims) > 0) program_.sized.push_back(step.home);
    }
    for (Node* input : node.inputs) step.inputs.push_back(step_of(input));
    if (node.variable.optimizer_step) ++program_.update_count_steps;
    if (traits.is_skip_flag) program_.skip_flags.push_back(step.home);
    if (traits.is_view) step.home = program_.steps[step.inputs[0]].home;
    return step;
  }

  /// The step that packs this node's weights, or -1. Weights that several nodes use are packed once.
  [[gnu::cold]] int pack_weights(const Node& node) {
    const Packer* packer = node.kernel.packer();
    if (!packer) return -1;
    std::vector<int> weights;
    for (int i = 0; i < packer->count; ++i) {
      weights.push_back(step_of(node.inputs[packer->operand + i]));
      if (!program_.steps[weights.back()].is_fixed) return -1;
    }
    if (packer->transposed && is_transpose(program_.steps[weights[0]])) {
      packer = packer->transposed;
      weights[0] = program_.steps[weights[0]].inputs[0];
    }
    const Step& source = program_.steps[weights[0]];
    int& packing = packing_of_[weights[0]];
    if (packing >= 0 && program_.steps[packing].packer == packer && program_.steps[packing].inputs == weights)
      return packing;
    Step& step = new_step(source.name, source.dtype, source.dims);
    step.packer = packer;
    step.is_fixed = true;
    step.inputs.swap(weights);
    return packing = step.home;
  }

  /// A step with the same value, which neither a write nor the caller can change before it is read.
  [[gnu::cold, gnu::noinline]] int detached(int index) {
    const Step& source = program_.steps[index];
    const Step& home = program_.steps[source.home];
    if (!home.is_written && home.role != Role::placeholder) return index;
    if (copy_of_[index] >= 0) return copy_of_[index];
    static constexpr KernelTable copy{.traits = {.name = "copy"}, .run = run_copy};
    Step& step = new_step(source.name, source.dtype, source.dims);
    step.kernel = Kernel(copy, 0);
    step.inputs.push_back(index);
    return copy_of_[index] = step.home;
  }

  [[gnu::cold]] void add_writes() {
    const std::vector<Node*> writes = list_writes();
    std::vector<int> operands;
    for (Node* node : writes) {
      for (std::size_t i = 0; i < node->inputs.size(); ++i) {
        const int operand = step_of(node->inputs[i]);
        const bool may_change = program_.steps[program_.steps[operand].home].is_written;
        operands.push_back((node->kernel.traits().writes >> i & 1U) == 0 && may_change ? detached(operand) : operand);
      }
    }
    auto next = operands.begin();
    for (Node* node : writes) {
      Step& step = add_step(*node);
      for (int& input : step.inputs) input = *next++;
      if (!node->kernel.traits().reads_skip_flags) continue;
      for (const int flag : program_.skip_flags) step.inputs.push_back(flag);
    }
  }

  /// The updates in the order given, then the effects in the order that their layers were applied.
  [[gnu::cold]] std::vector<Node*> list_writes() const {
    std::vector<Node*> writes;
    for (Node* node : std::span(order_.nodes()).first(first_effect_)) {
      if (node->kernel.traits().writes != 0) writes.push_back(node);
    }
    for (Node* node : graph_.nodes) {
      if (node && node->kernel.traits().writes != 0 && order_.position(node) >= static_cast<Index>(first_effect_))
        writes.push_back(node);
    }
    return writes;
  }

  static bool is_transpose(const Step& step) {
    const auto swaps_axes = step.kernel.table().swaps_axes;
    return step.dims.rank == 2 && swaps_axes && swaps_axes(step.kernel.op());
  }

  /// A tied projection then holds only the packed copy of its table.
  [[gnu::cold]] void mark_shape_only_steps() {
    for (Step& step : program_.steps) step.is_shape_only = step.is_fixed && is_transpose(step);
    const auto mark_read = [&](int index) { program_.steps[program_.steps[index].home].is_shape_only = false; };
    for (const int output : program_.outputs) mark_read(output);
    for (const Step& step : program_.steps) {
      const Packer* packer = step.packed >= 0 ? step.kernel.packer() : nullptr;
      for (int i = 0; i < std::ssize(step.inputs); ++i) {
        if (!packer || !packer->transposed || i != packer->operand) mark_read(step.inputs[i]);
      }
    }
  }

  GraphData& graph_;
  Program& program_;
  Order order_;
  Sizes stored_sizes_{"compile"};
  std::size_t first_effect_ = 0;  ///< in the order
  std::vector<int> step_of_;      ///< by a node's position in the order
  std::vector<int> written_;      ///< likewise
  std::vector<int> packing_of_;   ///< by step
  std::vector<int> copy_of_;      ///< likewise
};

}  // namespace tenon::detail
