/// The nodes that apply an optimizer: one pass over each variable, its gradient and its slots.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <tenon/kernels/distinct_rows.hpp>
#include <tenon/ops/primitive.hpp>
#include <tenon/plan/update.hpp>
#include <tenon/train/clip.hpp>
#include <tenon/train/optimizers.hpp>
#include <tenon/train/skip_flag.hpp>
#include <tenon/variables/variable.hpp>

namespace tenon::detail {

/// Operands: the variable, its gradient, the step count, the rate's scale, the rows of a `RowGradient` (a scalar, for
/// a whole gradient), the skip flag, the slots, and the variable's own count of updates if the rule needs one.
template <class Rule>
struct OptimizerStep {
  static constexpr int first_slot = 6;
  static constexpr int most_slots = Rule::slot_names.size();
  static constexpr Traits traits{.name = Rule::name, .writes = 0b111000001};
  Rule rule;
  Schedule schedule;

  Index work(const Call& call) const { return call.shape(1).size() * 3 * work_per_element; }

  template <class T>
  void run(const Call& call) const {
    using V = simd::Vector<T>;
    if (*call.in<bool>(5)) return;
    const double rate = schedule(*call.in<std::int64_t>(2)) * SkipFlag::read_scale(call.inputs[3]);
    const Index update_count = Rule::counts_updates ? (*call.inputs.back().as<std::int64_t>())++ : 0;
    const auto stepper = rule.template stepper<V>(rate, update_count);
    const std::int64_t* const rows = call.shape(4).rank > 0 ? call.in<std::int64_t>(4) : nullptr;
    const Index count = rows ? count_distinct_rows(call.inputs[4]) : call.shape(0).size();
    call.threads.split(count, map_lanes, [&](Range range) {
      // Local copies, which the compiler can keep in registers across the stores.
      const auto update = stepper;
      T* const weights = call.inputs[0].as<T>();
      T* slots[most_slots];
      for (int j = 0; j < most_slots; ++j)
        slots[j] = j < rule.slots() ? call.inputs[first_slot + j].template as<T>() : nullptr;
      // A whole gradient is one run of elements, and a row gradient has one for each row.
      const Index length = rows ? call.shape(0)[1] : range.size();
      for (Index next = range.begin; next < range.end; next += rows ? 1 : length) {
        const Index first = rows ? rows[next] * length : next;
        const T* gradient = call.in<T>(1) + (rows ? next * length : next);
        if (rows && next + table_rows_ahead < range.end)
          prefetch(weights, slots, rows[next + table_rows_ahead] * length, length);
        for (Index i = first; i < first + length; i += V::width) {
          const Index left = first + length - i;
          const V old_weight = V::load(weights + i, left);
          V old_values[most_slots];
          V values[most_slots];
          for (int j = 0; j < most_slots; ++j)
            values[j] = old_values[j] = slots[j] ? V::load(slots[j] + i, left) : V(0);
          V weight = old_weight;
          update(weight, V::load(gradient + (i - first), left), values);
          // Finite gradients can still overflow, or divide by an epsilon of zero. Such an element stays as it is.
          V sum = weight;
          for (int j = 0; j < most_slots; ++j) sum = sum + values[j];
          const auto is_finite = simd::abs(sum) < simd::infinity<T>;
          for (int j = 0; j < most_slots; ++j) {
            if (slots[j]) select(is_finite, values[j], old_values[j]).store(slots[j] + i, left);
          }
          select(is_finite, weight, old_weight).store(weights + i, left);
        }
      }
    });
  }

  template <class T>
  static void prefetch(const T* weights, T* const* slots, Index first, Index length) {
    prefetch_row(weights + first, length);
    for (int j = 0; j < most_slots && slots[j]; ++j) prefetch_row(slots[j] + first, length);
  }
};

/// Operands: the step count and the skip flag.
struct Increment {
  static constexpr Traits traits{.name = "increment", .takes = Takes::numbers, .writes = 0b1};

  template <class T>
  void run(const Call& call) const {
    if (!*call.in<bool>(1)) ++*call.inputs[0].as<T>();
  }
};

/// State is named after its variable, not by the order that optimizers were made in.
/// A second optimizer of the same kind on a variable takes `Adam_1`, and so on.
[[gnu::cold]] inline std::string state_name(std::string_view kind, std::span<const std::string_view> slots,
                                            std::span<Node* const> variables) {
  for (Index number = 0;; ++number) {
    std::string name = number == 0 ? std::string(kind) : join({kind, "_", number});
    const auto has_state = [&](const Node* variable) {
      const auto has = [&](std::string_view slot) {
        return variable->graph->named(join({variable->name, "/", name, "/", slot}));
      };
      return has("step") || (!slots.empty() && has(slots.front()));
    };
    bool taken = false;
    for (const Node* variable : variables) taken = taken || has_state(variable);
    if (!taken) return name;
  }
}

[[gnu::cold]] inline Node* add_state(const Node& owner, const std::string& name, std::string_view slot, Dtype type,
                                     bool scalar) {
  Node* node = add_variable(*owner.graph, join({owner.name, "/", name, "/", slot}), type, scalar ? Dims{} : owner.dims,
                            scalar ? Extents{} : owner.storage->shape, zeros());
  node->variable.trainable = false;
  if (slot == "step") return node;
  // A slot has its owner's history, so it is loaded only where its owner is.
  node->variable.validate_shape = owner.variable.validate_shape;
  node->variable.restore = owner.variable.restore;
  if (!node->variable.restore) owner.graph->enrol(collection::excluded_from_restore, node);
  return node;
}

struct StepRecipe {
  Kernel kernel;
  Kernel skip_flag;
  bool counts_updates;
  std::span<const std::string_view> slots;
  const LearningRate& rate;
};

/// Puts a `RowGradient`'s values in the place of each gradient that may have one, and returns the rows, or nulls.
/// `is_idle_at_zero` says that the optimizer changes nothing where the gradient is zero.
[[gnu::cold]] inline std::vector<Node*> condense_rows(std::span<Node* const> variables, std::span<Node*> gradients,
                                                      bool is_idle_at_zero, std::optional<bool> lazy_rows) {
  std::vector<Node*> rows;
  for (std::size_t i = 0; i < variables.size(); ++i) {
    const VariableSettings& settings = variables[i]->variable;
    const bool may_skip = is_idle_at_zero || lazy_rows.value_or(settings.has_lazy_rows);
    const RowGradient found =
        may_skip && settings.condense ? settings.condense(variables[i], gradients[i]) : RowGradient{};
    if (found.rows) gradients[i] = found.values;
    rows.push_back(found.rows);
  }
  return rows;
}

/// Adds the state and the writes. Each variable has its gradient, and its rows if there are any, in the same place.
[[gnu::cold]] inline Update add_steps(const StepRecipe& recipe, std::span<Node* const> variables,
                                      std::span<Node* const> gradients, std::span<Node* const> rows) {
  const std::string_view kind = recipe.kernel.traits().name;
  const Schedule& schedule = recipe.rate.schedule;
  require_range(schedule.initial >= 0 && std::isfinite(schedule.initial), kind, "learning_rate", "finite and >= 0",
                schedule.initial);
  const bool has_factor = schedule.decay == Schedule::Decay::stepped || schedule.decay == Schedule::Decay::exponential;
  require_range(schedule.parameter >= 0 && std::isfinite(schedule.parameter), kind,
                has_factor ? "learning_rate.factor" : "learning_rate.last", "finite and >= 0", schedule.parameter);
  require_range(schedule.steps >= 1, kind, "learning_rate.steps", ">= 1", schedule.steps);
  require_range(schedule.warmup >= 0, kind, "learning_rate.warmup", ">= 0", schedule.warmup);
  GraphData& graph = *variables.front()->graph;
  if (recipe.rate.scale) graph.require_own(kind, *recipe.rate.scale->node());

  const std::string name = state_name(kind, recipe.slots, variables);
  const Node* first = variables.front();
  for (const Node* variable : variables) first = variable->name < first->name ? variable : first;
  Node* step = add_state(*first, name, "step", dtype<std::int64_t>, true);
  Node* scale = recipe.rate.scale ? recipe.rate.scale->node() : Term<float>{step}.constant(1).node;

  std::vector<Node*> checked_values{scale};
  for (Node* gradient : gradients) checked_values.push_back(gradient);
  Node* skips = graph.add_op(recipe.skip_flag, dtype<bool>, {}, checked_values);
  skips->implies_training = true;

  Update update;
  update.schedules.push_back({schedule, step});
  for (std::size_t i = 0; i < variables.size(); ++i) {
    std::vector<Node*> operands{variables[i], gradients[i], step, scale, !rows.empty() && rows[i] ? rows[i] : step,
                                skips};
    for (const std::string_view slot : recipe.slots)
      operands.push_back(add_state(*variables[i], name, slot, variables[i]->dtype, false));
    if (recipe.counts_updates) {
      operands.push_back(add_state(*variables[i], name, "count", dtype<std::int64_t>, true));
      operands.back()->variable.optimizer_step = step;
    }
    update.add(graph.add_op(recipe.kernel, variables[i]->dtype, {0}, operands));
  }
  update.add(emit<std::int64_t>(Increment{}, {0}, {step, skips}).node);
  return update;
}

template <class T, Optimizer O>
Update optimizer_steps(const O& optimizer, std::span<Node* const> variables, std::span<Node* const> gradients,
                       std::span<Node* const> rows = {}) {
  using Rule = decltype(optimizer.rule());
  const OptimizerStep<Rule> op{optimizer.rule(), optimizer.learning_rate.schedule};
  op.rule.validate();
  require_non_negative(Rule::name, "weight_decay", op.rule.weight_decay);
  const StepRecipe recipe{Kernel(Primitive<OptimizerStep<Rule>, T>::table, op),
                          Kernel(Primitive<SkipFlag, T>::table, SkipFlag{Rule::stores_squares}), Rule::counts_updates,
                          std::span(Rule::slot_names.data(), op.rule.slots()), optimizer.learning_rate};
  return add_steps(recipe, variables, gradients, rows);
}

/// One step from dense gradients, which it overwrites: condenses those of tables, clips, and adds the writes.
template <class T, Optimizer O>
Update take_step(const O& optimizer, std::span<Node* const> variables, std::span<Node*> gradients,
                 std::optional<double> clip_norm, std::optional<bool> lazy_rows) {
  const bool is_idle_at_zero = optimizer.rule().slots() == 0 && optimizer.rule().weight_decay == 0;
  const std::vector<Node*> rows = condense_rows(variables, gradients, is_idle_at_zero, lazy_rows);
  if (clip_norm) clip_by_norm<T>(gradients, *clip_norm);
  return optimizer_steps<T>(optimizer, variables, gradients, rows);
}

}  // namespace tenon::detail
