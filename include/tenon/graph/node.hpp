/// One op in a graph, and the memory of a value that the graph holds.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <tenon/core/bytes.hpp>
#include <tenon/core/dims.hpp>
#include <tenon/graph/kernel.hpp>

namespace tenon {

/// Training turns on dropout and batch statistics.
enum class Mode : std::uint8_t { training, inference };

namespace detail {

/// Plans share it, so they outlive their graph.
struct Storage {
  /// Far above any count of changes, so that it also shows in a sum of versions.
  static constexpr std::uint64_t is_being_written = std::uint64_t{1} << 46;
  /// Grows with every change, and has `is_being_written` added during one. It is first, so that a copy reads it first.
  std::uint64_t version = 0;
  Extents shape;
  Dtype dtype;
  Bytes bytes;
  bool has_value = false;
  /// Of all the variables of a graph, so that a call finds in one load that none has changed. Null for other values.
  std::shared_ptr<std::atomic<std::uint64_t>> change_count;
  std::function<void(const Buffer&)> initialize;  ///< a variable's first value, made when it is first read

  Buffer buffer() const { return {bytes.data(), shape, dtype}; }

  /// Makes room for a new value. Memory of the right size is kept, since plans point into it.
  [[gnu::noinline]] Buffer resize(const Extents& extents) {
    const Index size = checked_bytes(extents, dtype.bytes);
    if (size != bytes.size() || !bytes.data()) bytes = Bytes(size);
    shape = extents;
    return buffer();
  }

  /// Any thread may read it, to find that another has written the value meanwhile.
  std::uint64_t load_version() const {
    return std::atomic_ref(const_cast<std::uint64_t&>(version)).load(std::memory_order_acquire);
  }

  /// False if another thread is writing.
  bool try_begin_write() {
    std::uint64_t expected = load_version();
    return expected < is_being_written &&
           std::atomic_ref(version).compare_exchange_strong(expected, expected + is_being_written);
  }

  void end_write() { std::atomic_ref(version).store(load_version() % is_being_written + 1, std::memory_order_release); }

  void mark_changed() {
    has_value = true;
    end_write();
    count_change();
  }

  void count_change() const {
    if (change_count) ++*change_count;
  }

  [[gnu::noinline]] void store(const Buffer& value) {
    const Buffer target = resize(value.shape);
    if (!try_begin_write()) throw_concurrent_write();
    count_change();
    copy_bytes(target.data, value.data, value.bytes());
    mark_changed();
  }

  /// Throws unless the value is what it was when `load_version` gave `earlier_version`.
  void require_unchanged(std::uint64_t earlier_version) const {
    if (earlier_version >= is_being_written || load_version() != earlier_version) throw_concurrent_write();
  }

  [[noreturn, gnu::cold, gnu::noinline]] static void throw_concurrent_write() {
    fail(
        {"a variable is in use while another thread writes it; give the other thread a snapshot() of the function, "
         "taken between two training steps"});
  }

  [[gnu::noinline]] Buffer read() {
    if (!has_value) {
      initialize(resize(shape));
      mark_changed();
    }
    return buffer();
  }
};

/// Marks values as being written, so that another thread that uses them meanwhile gets an error.
class [[nodiscard]] ScopedWrites {
 public:
  explicit ScopedWrites(std::span<Storage* const> storages) : ScopedWrites() {
    for (Storage* storage : storages) {
      if (!storage->try_begin_write()) Storage::throw_concurrent_write();
      marked_ = storages.first(marked_.size() + 1);
    }
    count_changes();
  }
  ScopedWrites(const ScopedWrites&) = delete;
  ScopedWrites& operator=(const ScopedWrites&) = delete;
  ~ScopedWrites() {
    for (Storage* storage : marked_) storage->end_write();
  }

 private:
  ScopedWrites() = default;  // the public constructor delegates to it, so that the destructor runs if that throws

  void count_changes() const {
    const void* counted = nullptr;
    for (const Storage* storage : marked_) {
      if (std::exchange(counted, storage->change_count.get()) != storage->change_count.get()) storage->count_change();
    }
  }

  std::span<Storage* const> marked_;
};

enum class Role : std::uint8_t {
  placeholder,
  constant,
  variable,
  state,  ///< starts at zero, and each copy of a compiled function has its own
  computed,
};

/// A table's gradient as the `[2, n]` result of `list_distinct_rows`, and `[n, width]` values for those rows.
struct RowGradient {
  Node* rows = nullptr;
  Node* values = nullptr;
};

struct VariableSettings {
  bool trainable = true;
  bool restore = true;
  bool validate_shape = true;
  std::string device;
  std::string caching_device;
  std::string_view layer_kind{};     ///< of the layer that made it, which fixes what its axes mean
  Node* optimizer_step = nullptr;    ///< of an update count: the step count of its optimizer
  Node* penalty = nullptr;           ///< its regularization loss
  bool has_default_epsilon = false;  ///< an `rms_norm` uses it with no epsilon stated

  // Set by a lookup's gradient rule, so that only programs with lookups compile the means.
  RowGradient (*condense)(Node* table, Node* gradient) = nullptr;
  bool has_lazy_rows = false;  ///< by default, a step leaves alone the rows that it did not read
};

struct GraphData;

struct Node {
  GraphData* graph = nullptr;
  int id = 0;
  Role role = Role::computed;
  Dtype dtype;
  std::vector<Node*> inputs;
  Kernel kernel;  // passes read little but the fields up to its table, which share a cache line
  Dims dims;

  std::string type;
  std::string name;
  Index number = 0;  ///< in its generated name
  bool has_given_name = false;
  bool follows_assertion = false;      ///< it, or something it is computed from, `asserts_shape`
  bool is_gradient = false;            ///< `backpropagate` added it
  bool implies_training = false;       ///< it follows from an optimizer's step or a trainable variable's gradient
  bool has_ambiguous_lengths = false;  ///< it follows from padded sequences whose lengths no longer apply
  Node* sequence_lengths = nullptr;    ///< those of the recurrent layer that it follows from
  std::atomic<int> handle_count = 0;
  bool is_pinned = false;  ///< something that is not a handle refers to it
  std::string scope;
  std::vector<Node*> effects;  ///< writes that a compiled function makes whenever it computes this node

  std::shared_ptr<Storage> storage;  ///< the value of a constant or a variable, or what the `Runtime` holds
  std::uint64_t computed_from = 0;   ///< the sum of the inputs' versions when the `Runtime` computed it
  VariableSettings variable;
};

}  // namespace detail
}  // namespace tenon
