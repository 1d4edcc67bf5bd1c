/// The members of a compiled function that need none of its types.
#pragma once

#include <memory>

#include <tenon/core/shape.hpp>
#include <tenon/plan/plan.hpp>

namespace tenon::detail {

class FunctionBase {
 public:
  FunctionBase() = default;

  /// Shares the weights, packed ones too, and has its own arena and streaming state: each thread uses its own copy.
  [[gnu::cold]] FunctionBase(const FunctionBase& other)
      : plan_(other.plan_ ? std::make_unique<Plan>(other.plan_->program(), *other.plan_) : nullptr) {}
  FunctionBase(FunctionBase&&) noexcept = default;
  FunctionBase& operator=(FunctionBase&&) noexcept = default;
  FunctionBase& operator=(const FunctionBase& other) { return *this = FunctionBase(other); }
  [[gnu::noinline]] ~FunctionBase() = default;

  /// After this, `run` with `dim` at most `size` neither allocates nor locks. Reserve each named dim.
  template <auto Name>
  void reserve(Named<Name>, Index size) {
    const auto lock = plan().lock();
    plan().expect(Name.view(), size);
    plan().reserve();
  }

  /// The same, for a function whose inputs are all static.
  void reserve() {
    const auto lock = plan().lock();
    plan().reserve();
  }

  /// Returns every `stateful` layer to its state before the first call.
  void reset_state() {
    const auto lock = plan().lock();
    plan().reset_state();
  }

  /// The calls of this copy in which an optimizer changed nothing, since a gradient was not finite.
  Index get_skipped_step_count() const { return plan().get_skipped_step_count(); }

  /// The kernels that a call runs, after fusion.
  Index step_count() const { return plan().stage().tasks().size(); }

  /// Those of the latest call's products, counted by the direct method.
  Index multiply_adds() const {
    Index total = 0;
    for (const Stage::Task& task : plan().stage().tasks())
      total += plan().program()->steps[task.step].kernel.multiply_adds(task.call);
    return total;
  }

  /// The memory of the intermediate values, and of the packed weights, which copies share.
  Index arena_bytes() const { return plan().arena_bytes(); }

  Plan& plan() const {
    if (!plan_) fail({"call: the function is empty; assign it the result of compile"});
    return *plan_;
  }

 protected:
  [[gnu::cold]] void adopt(const std::shared_ptr<const Program>& program) { plan_ = std::make_unique<Plan>(program); }

  template <class = void>  // compiled only where it is used
  [[gnu::cold]] void take_private_weights() {
    plan_ = std::make_unique<Plan>(with_private_weights(*plan().program()), plan());
    plan_->refresh_weights();
  }

 private:
  std::unique_ptr<Plan> plan_;
};

}  // namespace tenon::detail
