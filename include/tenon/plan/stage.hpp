/// A program bound to sizes and memory: a flat list of kernel calls.
///
/// Fixed steps run only when the weights change, and have an arena of their own. The others share a second
/// one, which only grows, so binding to sizes no larger than earlier ones allocates nothing.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include <tenon/core/random.hpp>
#include <tenon/plan/arena.hpp>
#include <tenon/plan/program.hpp>

namespace tenon::detail {

class Stage {
 public:
  struct Task {
    void (*run)(const void* op, const Call& call) = nullptr;
    const void* op = nullptr;
    Call call{};
    Buffer* inputs = nullptr;
    MapOperand* map_operands = nullptr;
    Map* maps = nullptr;
    int step = 0;
    Index work = 0;
    Index scratch_capacity = 0;
    Index scratch_placed = 0;
    Index scratch_offset = 0;
  };

  /// `fixed` picks the steps. `values` has a buffer for every step of the program, shared by both stages.
  [[gnu::cold, gnu::noinline]] Stage(const Program& program, Buffer* values, bool fixed)
      : program_(program), values_(values), fixed_(fixed) {
    slots_.fill(program.steps.size());
    Index tasks = 0;
    Index inputs = 0;
    Index maps = 0;
    Index map_operands = 0;
    for (const Step& step : program.steps) {
      if (!step.runs() || step.is_fixed != fixed) continue;
      const int index = step.home;
      slots_[index].last_use = index;
      program.for_each_input(step, [&](int input) { slots_[program.steps[input].home].last_use = index; });
      ++tasks;
      inputs += std::ssize(step.inputs);
      maps += std::ssize(step.epilogue);
      map_operands += count_map_operands(step);
    }
    for (const int output : program.outputs) slots_[program.steps[output].home].last_use = forever;
    for (const int flag : program.skip_flags) slots_[flag].last_use = forever;
    tasks_.fill(tasks);
    inputs_.fill(inputs);
    maps_.fill(maps);
    map_operands_.fill(map_operands);
    patches_.reserve(inputs + map_operands_.size());
    lay_out_tasks();
  }

  [[gnu::cold, gnu::noinline]] ~Stage() = default;

  /// Works out every shape, checks it, and makes sure of room for it.
  [[gnu::cold, gnu::noinline]] void measure(Sizes& sizes) try {
    Index largest = 0;
    Task* task = tasks_.begin();
    for (Index index = 0; index < slots_.size(); ++index) {
      const Step& step = program_.steps[index];
      if (!owns(step)) continue;
      if (step.kernel.traits().asserts_shape) {
        sizes.match(step.dims, values_[step.inputs[0]].shape, program_.steps[step.inputs[0]].name);
      }
      // A rule explains a size that comes out negative better than `resolve` can, so it goes first.
      if (step.runs()) {
        gather_inputs(*task);
        step.kernel.check(task->call);
      }
      values_[index].shape = sizes.resolve(step.dims, step.name);
      checked_bytes(values_[index].shape, step.dtype.bytes);  // before any kernel multiplies these sizes
      if (!step.runs()) continue;
      task->call.result = values_[index];
      task->work = step.kernel.work(task->call);
      largest = std::max(largest, task->work);
      ++task;
    }
    // Sharing out middling steps pays only once a large one has spread the data over the cores.
    const int team = Threads::is_worth_sharing(largest) ? program_.threads : 1;
    for (Task& measured : tasks_) make_room(measured, team);
    if (outgrown_) place();
  } catch (...) {
    forget_growth();
    throw;
  }

  /// Points every call at its memory. Follows `measure`.
  [[gnu::cold, gnu::noinline]] void connect() {
    for (Index index = 0; index < slots_.size(); ++index) {
      const Step& step = program_.steps[index];
      if (!owns(step) || step.role != Role::computed) continue;
      values_[index].data = step.runs() ? arena_.data() + slots_[index].offset : values_[step.home].data;
    }
    patches_.truncate(0);
    for (Task& task : tasks_) connect(task);
  }

  /// Follows `connect`. Takes the addresses of the program's inputs from `values`.
  void run() {
    for (const Patch& patch : patches_) *patch.address = *patch.source;
    for (const Task& task : tasks_) task.run(task.op, task.call);
  }

  [[gnu::cold, gnu::noinline]] void reseed(std::uint64_t seed) {
    for (Task& task : tasks_)
      task.call.seed = Random::derive(seed, static_cast<std::uint64_t>(task.step - program_.update_count_steps));
  }

  /// Takes on the capacities of a stage for the same steps.
  [[gnu::cold]] void reserve_like(const Stage& other) {
    for (Index i = 0; i < slots_.size(); ++i) require(slots_[i].capacity, other.slots_[i].capacity);
    for (Index i = 0; i < tasks_.size(); ++i) require(tasks_[i].scratch_capacity, other.tasks_[i].scratch_capacity);
    if (outgrown_) place();
  }

  const BoundedList<Task>& tasks() const { return tasks_; }
  Index arena_bytes() const { return arena_.size(); }

 private:
  static constexpr int forever = -1;

  struct Slot {
    Index capacity = 0;
    Index placed = 0;  ///< the capacity that the arena has
    Index offset = 0;
    int last_use = forever;
  };

  /// A place that holds the address of one of the caller's inputs.
  struct Patch {
    void** address = nullptr;
    void* const* source = nullptr;
  };

  bool owns(const Step& step) const {
    return (step.role == Role::computed || step.role == Role::state) && !step.is_dead && step.is_fixed == fixed_;
  }

  Index count_map_operands(const Step& step) const {
    Index count = 0;
    for (const int fused : step.epilogue) count += std::ssize(program_.steps[fused].inputs);
    return count;
  }

  [[gnu::cold]] void lay_out_tasks() {
    Task* task = tasks_.begin();
    Buffer* inputs = inputs_.begin();
    MapOperand* map_operands = map_operands_.begin();
    Index maps = 0;
    for (const Step& step : program_.steps) {
      if (!step.runs() || step.is_fixed != fixed_) continue;
      task->run = step.packer ? run_packer : step.kernel.table().run;
      task->op = step.packer ? step.packer : step.kernel.op();
      task->step = step.home;
      task->inputs = inputs;
      task->maps = maps_.begin() + maps;
      task->map_operands = map_operands;
      map_operands += count_map_operands(step);
      task->call.inputs = {inputs, step.inputs.size()};
      task->call.epilogue.maps = {task->maps, step.epilogue.size()};
      inputs += std::ssize(step.inputs);
      maps += std::ssize(step.epilogue);
      ++task;
    }
  }

  static void run_packer(const void* packer, const Call& call) {
    static_cast<const Packer*>(packer)->pack(call.inputs, call.result.data);
  }

  [[gnu::noinline]] void gather_inputs(Task& task) const {
    Buffer* next = task.inputs;
    for (const int input : program_.steps[task.step].inputs) *next++ = values_[input];
  }

  void require(Index& capacity, Index bytes) {
    outgrown_ = outgrown_ || bytes > capacity;
    capacity = std::max(capacity, bytes);
  }

  void make_room(Task& task, int team) {
    const Step& step = program_.steps[task.step];
    require(slots_[task.step].capacity, step.packer ? step.packer->bytes(task.call.inputs) : task.call.result.bytes());
    task.call.threads = Threads(team, task.work);
    require(task.scratch_capacity, step.kernel.scratch(task.call));
  }

  /// Returns the size of the arena.
  [[gnu::cold]] Index assign_offsets() {
    constexpr Index mebibyte = Index{1} << 20;
    const Index least = assign_offsets(Refill::any_gap);
    if (program_.threads == 1 || least < mebibyte) return least;
    // Between cores that share no cache, taking over another's lines can cost half as much as the work itself.
    const Index roomy = assign_offsets(Refill::same_size);
    return roomy <= least + std::min(3 * least, 16 * mebibyte) ? roomy : assign_offsets(Refill::any_gap);
  }

  [[gnu::cold, gnu::noinline]] Index assign_offsets(Refill refill) {
    ArenaLayout layout(2 * tasks_.size(), refill);
    std::vector<int> placed(slots_.size(), 0);
    for (Task& task : tasks_) {
      const auto release = [&](int input) {
        const int home = program_.steps[input].home;
        if (fixed_ || placed[home] == 0 || slots_[home].last_use != task.step) return;
        layout.release(slots_[home].offset, slots_[home].capacity);
        placed[home] = 0;
      };
      slots_[task.step].offset = layout.take(slots_[task.step].capacity);
      placed[task.step] = 1;
      task.scratch_offset = layout.take(task.scratch_capacity);
      layout.release(task.scratch_offset, task.scratch_capacity);
      program_.for_each_input(program_.steps[task.step], release);
      release(task.step);
    }
    return layout.size();
  }

  [[gnu::cold, gnu::noinline]] void place() {
    arena_ = Bytes(assign_offsets());
    zero_bytes(arena_.data(), arena_.size());  // so that a real-time call meets no page fault
    for (Slot& slot : slots_) slot.placed = slot.capacity;
    for (Task& task : tasks_) task.scratch_placed = task.scratch_capacity;
    outgrown_ = false;
  }

  /// Sizes that were refused, or too large for memory, must not make the next call allocate.
  [[gnu::cold]] void forget_growth() {
    for (Slot& slot : slots_) slot.capacity = slot.placed;
    for (Task& task : tasks_) task.scratch_capacity = task.scratch_placed;
    assign_offsets();
    outgrown_ = false;
  }

  void watch(void*& address, int step) {
    const int home = program_.steps[step].home;
    if (home < program_.input_count) patches_.push_back({&address, &values_[home].data});
  }

  void connect(Task& task) {
    const Step& step = program_.steps[task.step];
    Call& call = task.call;
    call.result = values_[task.step];
    call.epilogue.result = call.result.data;
    call.scratch = arena_.data() + task.scratch_offset;
    call.packed = step.packed < 0 ? nullptr : values_[step.packed].data;
    gather_inputs(task);
    for (Index i = 0; i < std::ssize(step.inputs); ++i) watch(task.inputs[i].data, step.inputs[i]);

    Map* map = task.maps;
    MapOperand* operand = task.map_operands;
    for (const int index : step.epilogue) {
      const Step& fused = program_.steps[index];
      const KernelTable& table = fused.kernel.table();
      *map++ = {table.loop, operand, static_cast<int>(fused.inputs.size()), step.dtype.bytes, table.traits.map_role};
      for (const int input : fused.inputs) {
        const int source = input == Step::itself ? task.step : input;
        *operand = values_[source].broadcast_to(call.result.shape);
        watch(operand++->data, source);
      }
    }
    if (!step.packer) task.run = step.kernel.run_for(call);
  }

  const Program& program_;
  Buffer* values_;
  bool fixed_;
  BoundedList<Slot> slots_;  ///< by step
  BoundedList<Task> tasks_;
  BoundedList<Buffer> inputs_;
  BoundedList<Map> maps_;
  BoundedList<MapOperand> map_operands_;
  BoundedList<Patch> patches_;
  Bytes arena_;
  bool outgrown_ = false;
};

}  // namespace tenon::detail
