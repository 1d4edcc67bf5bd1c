/// A list whose capacity is fixed when it is made, so its elements never move.
///
/// Each `std::vector` of a new type adds about 1% to every program's build, and a plan needs ten types.
#pragma once

#include <new>

#include <tenon/core/bytes.hpp>

namespace tenon::detail {

template <class T>
class BoundedList {
 public:
  BoundedList() = default;
  explicit BoundedList(Index capacity) { reserve(capacity); }
  BoundedList(const BoundedList& other) : BoundedList(other.size_) {
    for (const T& item : other) push_back(item);
  }
  BoundedList& operator=(const BoundedList&) = delete;

  ~BoundedList() {
    for (T& item : *this) item.~T();
  }

  /// Sets the capacity of a list that is still empty.
  // NOLINTNEXTLINE(bugprone-sizeof-expression): the elements may well be pointers.
  void reserve(Index capacity) { memory_ = Bytes(capacity * Index{sizeof(T)}); }

  /// Fills an empty list with `count` default elements.
  [[gnu::cold, gnu::noinline]] void fill(Index count) {
    reserve(count);
    while (size_ < count) emplace_back();
  }

  T& emplace_back() { return *new (begin() + size_++) T(); }
  void push_back(const T& item) {
    new (static_cast<void*>(end())) T(item);
    ++size_;
  }

  /// Forgets the elements from `size` on, which must need no destructor.
  void truncate(Index size) { size_ = size; }

  bool is_full() const { return static_cast<void*>(end()) == memory_.data() + memory_.size(); }
  Index size() const { return size_; }
  T* begin() const { return reinterpret_cast<T*>(memory_.data()); }
  T* end() const { return begin() + size_; }
  T& operator[](Index position) const { return begin()[position]; }

 private:
  Bytes memory_;
  Index size_ = 0;
};

}  // namespace tenon::detail
