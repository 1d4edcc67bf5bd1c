/// Where an array keeps its elements: inline when they are few, else on the heap.
#pragma once

#include <memory>
#include <utility>

#include <tenon/core/bytes.hpp>
#include <tenon/core/shared_object.hpp>

namespace tenon::detail {

/// Expressions copy inline arrays, which up to this size costs less than a trip to the allocator.
inline constexpr Index max_inline_bytes = 4096;

struct Unset {};

template <class T, Index Size>
class InlineElements {
 public:
  InlineElements(Unset, Index) {}

  const T* data() const { return values_; }
  T* data() { return values_; }

 private:
  T values_[Size > 0 ? Size : 1];
};

/// Expressions share the block. Before the array is written, the block moves to a copy of the values
/// and the array keeps its memory, so the expressions see the old values and `data()` never changes.
class HeapBlock {
 public:
  HeapBlock() = default;
  [[gnu::noinline]] explicit HeapBlock(Index bytes) : block_(make_shared_object<Bytes>(bytes)), data_(block_->data()) {}
  HeapBlock(const HeapBlock& other) : HeapBlock(other.bytes()) { copy_bytes(data_, other.data_, other.bytes()); }
  HeapBlock(HeapBlock&& other) noexcept
      : block_(std::move(other.block_)),
        data_(std::exchange(other.data_, nullptr)),
        has_writable_view_(other.has_writable_view_) {}
  [[gnu::noinline]] ~HeapBlock() = default;

  HeapBlock& operator=(HeapBlock other) noexcept {
    block_.swap(other.block_);
    std::swap(data_, other.data_);
    std::swap(has_writable_view_, other.has_writable_view_);
    return *this;
  }

  Index bytes() const { return block_ ? block_->size() : 0; }
  /// A view writes without telling the array, so a block that has one is copied at once.
  std::shared_ptr<const Bytes> share() const { return has_writable_view_ ? copy_block() : block_; }

  void mark_writable_view() { has_writable_view_ = block_ != nullptr; }

 protected:
  const void* read() const { return data_; }

  void* write() {
    if (block_.use_count() > 1) leave_a_copy();
    return data_;
  }

 private:
  [[gnu::cold, gnu::noinline]] std::shared_ptr<Bytes> copy_block() const {
    return block_ ? make_shared_object<Bytes>(*block_) : nullptr;
  }

  [[gnu::cold, gnu::noinline]] void leave_a_copy() {
    auto own = copy_block();
    std::swap(*own, *block_);
    block_ = std::move(own);
  }

  std::shared_ptr<Bytes> block_;
  void* data_ = nullptr;
  bool has_writable_view_ = false;
};

template <class T>
class HeapElements : public HeapBlock {
 public:
  HeapElements(Unset, Index size) : HeapBlock(size * Index{sizeof(T)}) {}

  const T* data() const { return static_cast<const T*>(read()); }
  T* data() { return static_cast<T*>(write()); }
};

}  // namespace tenon::detail
