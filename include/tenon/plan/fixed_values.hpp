/// What a program computes from its weights alone, such as packed panels. All copies of a function share it.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include <tenon/plan/stage.hpp>

namespace tenon::detail {

class FixedValues {
 public:
  [[gnu::cold, gnu::noinline]] explicit FixedValues(const std::shared_ptr<const Program>& program)
      : program_(program), values_(program->steps.size()), stage_(*program, values_.begin(), true) {
    for (const Step& step : program->steps)
      values_.push_back(step.storage ? step.storage->buffer() : Buffer{nullptr, {}, step.dtype});
    Sizes sizes("compile");
    program->bind_stored_sizes(sizes);
    stage_.measure(sizes);
    stage_.connect();
  }

  [[gnu::cold, gnu::noinline]] ~FixedValues() = default;

  /// By step. The addresses never change.
  const BoundedList<Buffer>& get_values() const { return values_; }
  Index get_arena_bytes() const { return stage_.arena_bytes(); }

  /// Computes the values for weights with this sum of versions, unless another copy has.
  [[gnu::noinline]] void refresh(std::uint64_t versions) {
    if (versions_.load(std::memory_order_acquire) == versions) return;
    while (is_locked_.exchange(1, std::memory_order_acquire) != 0) is_locked_.wait(1);
    const Unlock unlock{is_locked_};
    if (versions_ == versions) return;
    const FloatMode mode;
    stage_.run();
    versions_.store(versions, std::memory_order_release);
  }

 private:
  struct Unlock {
    std::atomic<int>& is_locked;

    ~Unlock() {
      is_locked = 0;
      is_locked.notify_all();
    }
  };

  std::shared_ptr<const Program> program_;
  BoundedList<Buffer> values_;
  Stage stage_;
  std::atomic<std::uint64_t> versions_ = 0;
  std::atomic<int> is_locked_ = 0;
};

}  // namespace tenon::detail
