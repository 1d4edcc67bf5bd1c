/// One copy of a compiled function, without its types: a program with its own arena and streaming state.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include <tenon/core/exclusive_use.hpp>
#include <tenon/core/shared_object.hpp>
#include <tenon/kernels/float_mode.hpp>
#include <tenon/plan/fixed_values.hpp>
#include <tenon/plan/fuse.hpp>
#include <tenon/plan/lower.hpp>
#include <tenon/plan/stage.hpp>

namespace tenon::detail {

[[gnu::cold]] inline std::shared_ptr<const Program> build_program(std::span<Node* const> inputs,
                                                                  std::span<Node* const> outputs,
                                                                  std::span<Node* const> updates,
                                                                  std::optional<Mode> mode, int threads) {
  if (outputs.empty() && updates.empty()) fail({"compile: a function needs an output or an update"});
  if (threads < 0 || threads > max_threads)
    fail({"compile: threads must be from 1 to ", max_threads, ", or 0 for all cores, not ", threads});
  GraphData& graph = *(outputs.empty() ? updates : outputs).front()->graph;
  auto program = make_shared_object<Program>();
  bool trains = false;
  for (const auto roots : {outputs, updates}) {
    for (const Node* root : roots) trains = trains || root->implies_training;
  }
  Lowering(graph, mode.value_or(trains ? Mode::training : Mode::inference), *program).run(inputs, outputs, updates);
  fuse(*program);
  program->change_count = graph.change_count;
  program->threads = threads == 0 ? available_threads() : threads;
  for (const Step& step : program->steps) program->is_random = program->is_random || step.kernel.traits().is_random;
  if (program->is_random) program->seed = Random::derive(graph.seed, graph.streams++);
  return program;
}

class Plan {
 public:
  struct State {
    int step = 0;
    Bytes bytes;
    Extents shape;
  };

  [[gnu::cold, gnu::noinline]] explicit Plan(const std::shared_ptr<const Program>& program,
                                             const std::shared_ptr<FixedValues>& fixed = nullptr)
      : program_(program),
        fixed_(fixed ? fixed : make_shared_object<FixedValues>(program)),
        values_(fixed_->get_values()),
        steps_(*program, values_.begin(), false),
        watched_(program->steps.size()),
        written_(program->steps.size()),
        stream_(Random::derive(program->seed, program->copies.next())) {
    reserved_.fill(program->input_count);
    states_.reserve(program->steps.size());
    for (const Step& step : program->steps) {
      if (step.role == Role::variable) (step.is_written ? written_ : watched_).push_back(step.storage.get());
      if (step.role == Role::state) states_.emplace_back().step = step.home;
    }
    for (int input = 0; input < program->input_count; ++input)
      values_[input].shape = extents_of(program->steps[input].dims);
  }

  /// A plan for `program`, which has the steps of `other`'s, with `other`'s capacity and streaming state.
  [[gnu::cold, gnu::noinline]] Plan(const std::shared_ptr<const Program>& program, const Plan& other)
      : Plan(program, program == other.program_ ? other.fixed_ : nullptr) {
    if (other.is_in_use_) fail({in_use_message});
    std::copy(other.reserved_.begin(), other.reserved_.end(), reserved_.begin());
    reserve_pending_ = other.reserve_pending_;
    has_run_ = other.has_run_;
    state_is_live_ = other.state_is_live_;
    std::copy(other.states_.begin(), other.states_.end(), states_.begin());
    for (int input = 0; input < program->input_count; ++input) values_[input].shape = other.values_[input].shape;
    steps_.reserve_like(other.steps_);
  }

  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  [[gnu::cold, gnu::noinline]] ~Plan() = default;

  /// Held for the length of a call.
  ExclusiveUse lock() { return {is_in_use_, in_use_message}; }

  const std::shared_ptr<const Program>& program() const { return program_; }
  const Stage& stage() const { return steps_; }
  Index arena_bytes() const { return steps_.arena_bytes() + fixed_->get_arena_bytes(); }
  Index get_skipped_step_count() const { return skipped_step_count_; }

  /// The input's size on an axis that either side has as dynamic.
  void set_size(int input, int axis, Index size) {
    Index& known = values_[input].shape.sizes[axis];
    is_bound_ = is_bound_ && known == size;
    known = size;
  }

  void set_data(int input, const void* data) { values_[input].data = const_cast<void*>(data); }

  /// Checks the inputs' sizes against one another, and fixes the outputs' shapes.
  void bind() {
    if (!is_bound_) rebind();
  }

  const Buffer& output(int index) const { return values_[program_->outputs[index]]; }

  /// The memory of a step's result, which later steps may reuse.
  const Buffer& value(int step) const { return values_[step]; }

  /// A call's random values follow from this and from the number of calls before it.
  std::uint64_t random_stream() const { return stream_; }

  void set_random_state(std::uint64_t stream, std::uint64_t calls) {
    stream_ = stream;
    calls_ = calls;
  }

  /// Follows `bind`.
  [[gnu::noinline]] void run() {
    const FloatMode flushed;
    refresh_weights();
    if (program_->is_random) steps_.reseed(Random::derive(stream_, calls_++));
    written_.size() == 0 ? steps_.run() : run_and_write();
    state_is_live_ = true;
    if (*change_count_ != seen_change_count_ && sum_versions() != weights_version_) Storage::throw_concurrent_write();
  }

  /// Redoes what was computed from the weights alone, if any of them has changed.
  void refresh_weights() {
    if (const std::uint64_t change_count = *change_count_; change_count != seen_change_count_)
      run_weights(change_count);
  }

  /// Notes the largest size that a named dim will have.
  [[gnu::cold]] void expect(std::string_view name, Index size) {
    if (size < 0) fail({"reserve: a size cannot be negative: ", name, " is ", size});
    bool found = false;
    for (int input = 0; input < program_->input_count; ++input) {
      const Dims& dims = program_->steps[input].dims;
      for (int axis = 0; axis < dims.rank; ++axis) {
        if (dims[axis].name() != name) continue;
        reserved_[input].shape.sizes[axis] = std::max(reserved_[input].shape.sizes[axis], size);
        found = true;
      }
    }
    if (!found) fail({"reserve: no input has the dim ", name});
  }

  /// Does all that a call would do only once. A dim that is neither expected nor seen yet leaves that to the first
  /// call.
  [[gnu::cold]] void reserve() {
    reserve_pending_ = true;
    is_bound_ = false;
    refresh_weights();
    if (!measure_reserved(has_run_)) return;
    for (const Stage::Task& task : steps_.tasks()) WorkerPool::prepare(task.call.threads.parts());
  }

  void reset_state() {
    for (const State& state : states_) zero_bytes(state.bytes.data(), state.bytes.size());
    state_is_live_ = false;
  }

  const BoundedList<State>& states() const { return states_; }

  /// The next call goes on from this value of streaming state `index`.
  [[gnu::cold]] void set_state(Index index, const Buffer& value) {
    State& state = states_[index];
    if (value.bytes() > state.bytes.size()) grow(state.bytes, value.bytes());
    copy_bytes(state.bytes.data(), value.data, value.bytes());
    state.shape = value.shape;
    state_is_live_ = true;
    is_bound_ = false;
  }

 private:
  static constexpr const char* in_use_message =
      "call: the function is running on another thread; give each thread its own copy";

  std::uint64_t sum_versions() const {
    std::uint64_t versions = 1;
    for (const Storage* variable : watched_) versions += variable->load_version();
    return versions;
  }

  [[gnu::noinline]] void run_weights(std::uint64_t change_count) {
    const std::uint64_t versions = sum_versions();
    if (versions >= Storage::is_being_written) Storage::throw_concurrent_write();
    fixed_->refresh(versions);
    weights_version_ = versions;
    seen_change_count_ = change_count;
  }

  [[gnu::noinline]] void run_and_write() {
    const ScopedWrites writes({written_.begin(), written_.end()});
    steps_.run();
    const auto is_set = [&](int flag) { return *values_[flag].as<bool>(); };
    if (std::any_of(program_->skip_flags.begin(), program_->skip_flags.end(), is_set)) ++skipped_step_count_;
  }

  [[gnu::cold, gnu::noinline]] void measure(std::string_view context) {
    Sizes sizes(context);
    program_->bind_stored_sizes(sizes);
    for (int input = 0; input < program_->input_count; ++input) {
      checked_bytes(values_[input].shape, values_[input].dtype.bytes);
      sizes.match(program_->steps[input].dims, values_[input].shape, program_->steps[input].name);
    }
    steps_.measure(sizes);
    for (State& state : states_) {
      const Index bytes = values_[state.step].bytes();
      if (bytes > state.bytes.size()) grow(state.bytes, bytes);
    }
  }

  [[gnu::cold]] static void grow(Bytes& memory, Index bytes) {
    Bytes larger(bytes);
    zero_bytes(larger.data(), bytes);
    copy_bytes(larger.data(), memory.data(), memory.size());
    memory = std::move(larger);
  }

  /// Makes room for the expected sizes, taking the others from the inputs if those are `known`.
  [[gnu::cold, gnu::noinline]] bool measure_reserved(bool known) try {
    BoundedList<Buffer> actual;
    BoundedList<Buffer> largest;
    actual.fill(reserved_.size());
    largest.fill(reserved_.size());
    Sizes stored("reserve");
    program_->bind_stored_sizes(stored);
    // Names first, so that the sizes derived from them follow.
    for (int input = 0; input < program_->input_count; ++input) {
      const Step& step = program_->steps[input];
      for (int axis = 0; axis < step.dims.rank; ++axis) {
        const std::string_view name = step.dims[axis].name();
        const Index expected = reserved_[input].shape.sizes[axis];
        if (!is_plain_name(name) || stored.find(name) >= 0 || (expected == 0 && !known)) continue;
        stored.bind({name, expected > 0 ? expected : values_[input].shape[axis], step.name, &values_[input].shape});
      }
    }
    for (int input = 0; input < program_->input_count; ++input) {
      const Dims& dims = program_->steps[input].dims;
      actual[input] = values_[input];
      for (int axis = 0; axis < dims.rank; ++axis) {
        const Index expected = std::max(stored.size_of(dims[axis]), reserved_[input].shape.sizes[axis]);
        if (expected == 0 && !known && !dims[axis].is_static()) return false;
        largest[input].shape.push_back(expected > 0 || !known ? expected : actual[input].shape[axis]);
      }
    }
    reserve_pending_ = false;
    const auto set_shapes = [&](const BoundedList<Buffer>& from) {
      for (Index input = 0; input < from.size(); ++input) values_[input].shape = from[input].shape;
    };
    set_shapes(largest);
    try {
      measure("reserve");
    } catch (...) {
      set_shapes(actual);
      throw;
    }
    set_shapes(actual);
    return true;
  } catch (...) {
    for (Buffer& refused : reserved_) refused = {};
    throw;
  }

  [[gnu::cold, gnu::noinline]] void rebind() {
    if (reserve_pending_) {
      measure("call");
      measure_reserved(true);
    }
    measure("call");
    for (State& state : states_) {
      const int index = state.step;
      if (state_is_live_ && state.shape != values_[index].shape) {
        fail({"call: the streaming state of ", program_->steps[index].name, " is ", state.shape,
              " but this call needs ", values_[index].shape, "; call reset_state() first"});
      }
      state.shape = values_[index].shape;
      values_[index].data = state.bytes.data();
    }
    steps_.connect();
    is_bound_ = true;
    has_run_ = true;
  }

  std::shared_ptr<const Program> program_;
  std::shared_ptr<FixedValues> fixed_;
  BoundedList<Buffer> values_;  ///< by step
  BoundedList<State> states_;
  BoundedList<Buffer> reserved_;  ///< by input: the expected size on each axis, or 0
  Stage steps_;
  BoundedList<Storage*> watched_;
  BoundedList<Storage*> written_;
  const std::atomic<std::uint64_t>* change_count_ = program_->change_count.get();
  std::uint64_t seen_change_count_ = 0;
  std::uint64_t weights_version_ = 0;
  std::uint64_t stream_;
  std::uint64_t calls_ = 0;
  Index skipped_step_count_ = 0;
  std::atomic<bool> is_in_use_ = false;
  bool is_bound_ = false;
  bool has_run_ = false;
  bool reserve_pending_ = false;
  bool state_is_live_ = false;
};

/// The same steps over private copies of the variables.
template <class = void>  // compiled only where it is used
[[gnu::cold]] std::shared_ptr<const Program> with_private_weights(const Program& program) {
  auto copy = make_shared_object<Program>(program);
  copy->seed = Random::derive(program.seed, program.copies.next());
  copy->change_count = make_shared_object<std::atomic<std::uint64_t>>(1);
  for (Step& step : copy->steps) {
    if (step.role != Role::variable) continue;
    step.storage = make_shared_object<Storage>(*step.storage);
    step.storage->change_count = copy->change_count;
  }
  // Each copy has the version that it began with, and a training step marks all of its variables before it writes one.
  for (Index i = 0; i < program.steps.size(); ++i) {
    if (program.steps[i].role == Role::variable)
      program.steps[i].storage->require_unchanged(copy->steps[i].storage->version);
  }
  return copy;
}

}  // namespace tenon::detail
