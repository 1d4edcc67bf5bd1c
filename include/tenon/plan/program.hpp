/// A compiled function's steps, cut loose from the graph. Every copy of the function shares them.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <tenon/core/bounded_list.hpp>
#include <tenon/graph/order.hpp>

namespace tenon::detail {

struct Step {
  /// Among the inputs of a fused op, the result so far of the step it is fused onto.
  static constexpr int itself = -1;

  Role role = Role::computed;
  std::string name;
  std::string scope;
  Dtype dtype;
  Dims dims;
  Kernel kernel;
  std::vector<int> inputs;
  std::vector<int> epilogue;         ///< dead steps that hold the elementwise ops fused onto this one
  std::shared_ptr<Storage> storage;  ///< of a constant or a variable

  const Packer* packer = nullptr;  ///< set for a step that packs its inputs
  int packed = -1;                 ///< the step that packs this one's weights
  int home = 0;                    ///< the step whose memory it uses: itself, unless it is a view
  bool is_written = false;         ///< a variable or state that the program changes
  bool is_fixed = false;           ///< changes only when the weights do
  bool is_dead = false;
  bool is_shape_only = false;  ///< a transpose whose readers all pack its operand instead

  [[gnu::cold]] Step() = default;
  [[gnu::cold, gnu::noinline]] Step(const Step&) = default;
  [[gnu::cold, gnu::noinline]] ~Step() = default;

  bool writes() const { return kernel.traits().writes != 0; }
  bool runs() const { return role == Role::computed && !is_dead && !is_shape_only && !kernel.traits().is_view; }
};

/// Numbers the copies of a function, so that each draws its own random values.
class CopyCounter {
 public:
  CopyCounter() = default;
  CopyCounter(const CopyCounter&) {}

  std::uint64_t next() const { return count_++; }

 private:
  mutable std::atomic<std::uint64_t> count_ = 0;
};

/// Steps are in the order they run: every write comes after every read of the old values.
struct Program {
  BoundedList<Step> steps;  ///< the inputs are first
  int input_count = 0;
  std::vector<int> outputs;
  std::vector<int> skip_flags;  ///< the optimizers'
  std::vector<int> sized;       ///< the variables and constants that have named dims
  int update_count_steps = 0;   ///< seeds follow from the index among the other steps, as a saved run expects
  int threads = 1;
  bool is_random = false;
  std::uint64_t seed = 0;
  std::shared_ptr<std::atomic<std::uint64_t>> change_count;  ///< that of its variables
  CopyCounter copies;

  template <class Visit>
  [[gnu::cold]] void for_each_input(const Step& step, const Visit& visit) const {
    for (const int input : step.inputs) visit(input);
    if (step.packed >= 0) visit(step.packed);
    for (const int fused : step.epilogue) {
      for (const int input : steps[fused].inputs) {
        if (input != Step::itself) visit(input);
      }
    }
  }

  /// Binds the named dims whose sizes variables and constants give.
  [[gnu::cold]] void bind_stored_sizes(Sizes& sizes) const {
    for (const int index : sized) sizes.match(steps[index].dims, steps[index].storage->shape, steps[index].name);
  }
};

}  // namespace tenon::detail
