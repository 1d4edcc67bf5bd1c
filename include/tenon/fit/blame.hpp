/// Finds the op at which a call first went non-finite, by running its steps again one op at a time.
///
/// Only values that reach the check count: a mask's minus infinity, which a softmax absorbs, is no fault.
#pragma once

#include <algorithm>
#include <limits>
#include <string>
#include <vector>

#include <tenon/fit/guard.hpp>
#include <tenon/plan/plan.hpp>

namespace tenon::detail {

class Blame {
 public:
  [[gnu::cold]] explicit Blame(const Plan& plan)
      : plan_(plan), program_(*plan.program()), origins_(program_.steps.size(), finite) {
    for (const Step& step : program_.steps) {
      const bool is_given = step.role != Role::computed && step.role != Role::constant;
      const bool is_from_weights = step.runs() && step.is_fixed && !step.packer;
      if (is_given || is_from_weights) origins_[step.home] = judge(step, plan.value(step.home), finite);
    }
  }

  /// Call it from the kernel `last`, whose first operand is the loss. Empty if nothing on this rank is to blame.
  [[gnu::cold]] std::string replay_up_to(const KernelTable& last) {
    int origin = finite;
    for (const Stage::Task& task : plan_.stage().tasks()) {
      const Step& step = program_.steps[task.step];
      if (&step.kernel.table() == &last) {
        origin = std::min(origin, origin_of(step.inputs[0]));
        break;
      }
      if (&step.kernel.table() == &Primitive<AnyNonFinite, bool>::table) origin = earliest_among(step.inputs);
      replay(task, step);
    }
    return origin == finite ? "" : described(*suspects_[origin]);
  }

 private:
  static constexpr int finite = std::numeric_limits<int>::max();

  int origin_of(int step) const { return step == Step::itself ? finite : origins_[program_.steps[step].home]; }

  int earliest_among(const std::vector<int>& inputs) const {
    int origin = finite;
    for (const int input : inputs) origin = std::min(origin, origin_of(input));
    return origin;
  }

  /// The origin of `value`, which `op` made from operands whose earliest origin is `inherited`.
  [[gnu::cold]] int judge(const Step& op, const Buffer& value, int inherited) {
    if (op.kernel.traits().is_skip_flag ? !*value.as<bool>() : are_finite(value, {0, value.shape.size()}))
      return finite;
    inherited = std::min(inherited, earliest_among(op.inputs));
    if (inherited != finite) return inherited;
    suspects_.push_back(&op);
    return static_cast<int>(suspects_.size()) - 1;
  }

  /// Runs the step with none of the ops fused onto it, then with one, and so on.
  [[gnu::cold]] void replay(const Stage::Task& task, const Step& step) {
    int origin = finite;
    for (std::size_t fused = 0; fused <= step.epilogue.size(); ++fused) {
      Call call = task.call;
      call.epilogue.maps = call.epilogue.maps.first(fused);
      step.kernel.run(call);
      origin = judge(fused == 0 ? step : program_.steps[step.epilogue[fused - 1]], call.result, origin);
    }
    origins_[task.step] = origin;
  }

  [[gnu::cold]] static std::string described(const Step& step) {
    if (step.kernel.traits().joins_ranks) return "";
    if (step.role == Role::placeholder) return join({"the input ", step.name});
    if (step.role != Role::computed) return join({"the variable ", step.name});
    return join({"the op ", step.name, " (", step.kernel.traits().name, step.scope.empty() ? "" : ", in scope ",
                 step.scope, ")"});
  }

  const Plan& plan_;
  const Program& program_;
  std::vector<int> origins_;           ///< by step: a place in `suspects_`, or `finite`
  std::vector<const Step*> suspects_;  ///< made non-finite values from finite ones, in this order
};

}  // namespace tenon::detail
