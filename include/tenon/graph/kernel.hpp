/// An op bound to its dtypes: what a node needs in order to run, to be differentiated and to describe itself.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <string_view>
#include <type_traits>

#include <tenon/kernels/call.hpp>

namespace tenon::detail {

enum class Takes : std::uint8_t { floats, numbers, bools, anything };

/// What an op declares about itself, so that no pass needs a list of op names. Masks have a bit an operand.
struct Traits {
  std::string_view name;
  Takes takes = Takes::floats;   ///< the dtypes its operands may share
  unsigned index_operands = 0;   ///< have any integer dtype instead
  unsigned bool_operands = 0;    ///< are bool instead
  unsigned writes = 0;           ///< are variables or state that it changes in place
  bool composes = false;         ///< has no kernel: `compose` builds it from other ops
  bool fuses = false;            ///< runs `Call::epilogue` on its result
  bool checks_sizes = false;     ///< its rule can fail on sizes that only a running program knows
  bool blocks_gradient = false;  ///< counts as a constant
  bool is_view = false;          ///< the result is its operand's memory
  bool asserts_shape = false;    ///< the result's dims are checked against the operand's sizes, and may name them
  bool is_random = false;
  MapRole map_role = MapRole::other;
  bool picks_by_mode = false;        ///< is its first operand in training and its second in inference
  bool joins_ranks = false;          ///< the result also depends on other processes
  bool reorders_elements = false;    ///< an element's index changes, even where the shape stays
  bool has_other_sequences = false;  ///< the time axis of the result is that of the first operand alone
  bool is_skip_flag = false;         ///< a bool that says that an optimizer skips this step
  bool reads_skip_flags = false;     ///< a plan appends all of its skip flags to the operands
};

struct Node;
struct Site;

/// Receives an op's attributes. Adding the same name again extends its values.
class AttributeSink {
 public:
  virtual void add(std::string_view name, std::initializer_list<Index> values) = 0;

 protected:
  ~AttributeSink() = default;
};

/// One table for each op and dtype. `op` points to the op's attributes; a null entry means "nothing to do".
struct KernelTable {
  using Run = void (*)(const void* op, const Call& call);

  Traits traits;
  MapLoop loop = nullptr;  ///< set for an elementwise op
  Run run = nullptr;
  Run (*shortcut)(const void* op, const Call& call) = nullptr;  ///< a leaner `run` for this call's sizes, or null
  Index (*work)(const void* op, const Call& call) = nullptr;
  Index (*multiply_adds)(const void* op, const Call& call) = nullptr;  ///< of a product, by the direct method
  Index (*scratch)(const void* op, const Call& call) = nullptr;
  void (*check)(const void* op, const Call& call) = nullptr;
  const Packer* (*packer)(const void* op) = nullptr;
  Node* (*gradient)(const void* op, Site& site, int operand) = nullptr;
  void (*describe)(const void* op, AttributeSink& sink) = nullptr;
  bool (*swaps_axes)(const void* op) = nullptr;  ///< whether it transposes an operand of two axes
};

/// The kernel of a view where it cannot share memory, and of a plan's copies.
inline void run_copy(const void*, const Call& call) {
  copy_bytes(call.result.data, call.inputs[0].data, call.result.bytes());
}

/// A plain value with no destructor, so that each new op costs the compiler only its own functions.
class Kernel {
 public:
  Kernel() = default;

  template <class Op>
  Kernel(const KernelTable& table, const Op& op) : table_(&table) {
    static_assert(std::is_trivially_copyable_v<Op> && sizeof(Op) <= sizeof op_);
    if constexpr (!std::is_empty_v<Op>) std::memcpy(op_, &op, sizeof op);
  }

  const KernelTable& table() const { return *table_; }
  const Traits& traits() const { return table_->traits; }
  const void* op() const { return op_; }

  void run(const Call& call) const { table_->run(op_, call); }

  /// For a call that is connected to its memory, and will be repeated.
  KernelTable::Run run_for(const Call& call) const {
    const KernelTable::Run shortcut = table_->shortcut ? table_->shortcut(op_, call) : nullptr;
    return shortcut ? shortcut : table_->run;
  }

  const Packer* packer() const { return table_->packer ? table_->packer(op_) : nullptr; }

  /// Throws if the sizes of the inputs break the op's rule.
  void check(const Call& call) const {
    if (table_->check) table_->check(op_, call);
  }

  /// In bytes, for the call's shapes and threads.
  Index scratch(const Call& call) const { return table_->scratch ? table_->scratch(op_, call) : 0; }

  /// Chooses the call's threads from all the cores, and returns its `scratch`.
  [[gnu::noinline]] Index prepare(Call& call) const {
    call.threads = Threads(work(call));
    return scratch(call);
  }

  Index multiply_adds(const Call& call) const { return table_->multiply_adds ? table_->multiply_adds(op_, call) : 0; }

  /// In multiply-adds. By default, a pass over the largest operand or the result.
  Index work(const Call& call) const {
    if (table_->work) return table_->work(op_, call);
    Index elements = call.result.shape.size();
    for (const Buffer& input : call.inputs) elements = std::max(elements, input.shape.size());
    return elements * work_per_element;
  }

 private:
  static constexpr KernelTable none{};
  const KernelTable* table_ = &none;
  alignas(Index) std::byte op_[128]{};
};

}  // namespace tenon::detail
