/// Owned memory that starts on a cache line.
#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <new>
#include <sys/mman.h>
#include <utility>

#include <tenon/core/error.hpp>
#include <tenon/core/extents.hpp>

namespace tenon::detail {

inline constexpr Index cache_line = 64;

/// The bytes that an array of this shape takes. Refuses negative sizes and totals that no memory could hold.
[[gnu::noinline]] inline Index checked_bytes(const Extents& extents, Index element_bytes) {
  constexpr Index most = Index{1} << (sizeof(Index) == 8 ? 48 : 30);
  Index nonzero = element_bytes;
#pragma GCC unroll 1
  for (const Index size : extents) {
    if (size < 0) fail({"shape: a size cannot be negative: ", extents});
    if (size > 0 && (__builtin_mul_overflow(nonzero, size, &nonzero) || nonzero > most)) {
      fail({"shape: too large for memory: ", extents});
    }
  }
  return extents.size() * element_bytes;
}

/// `memmove`, where an empty range may be null.
inline void copy_bytes(void* to, const void* from, Index count) {
  if (count > 0) std::memmove(to, from, static_cast<std::size_t>(count));
}

inline void zero_bytes(void* to, Index count) {
  if (count > 0) std::memset(to, 0, static_cast<std::size_t>(count));
}

inline constexpr Index huge_page = Index{2} << 20;

/// Small pages cost a fault each, miss the TLB, and stop the hardware's prefetcher. The system may say no.
inline void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] Index size) {
#ifdef MADV_HUGEPAGE
  auto room = static_cast<std::size_t>(size);
  if (std::align(huge_page, huge_page, data, room)) ::madvise(data, room / huge_page * huge_page, MADV_HUGEPAGE);
#endif
}

class Bytes {
 public:
  Bytes() = default;

  /// Leaves the memory unset.
  explicit Bytes(Index size) : data_(allocate(size)), size_(size) {}

  Bytes(const void* source, Index size) : Bytes(size) { copy_bytes(data_, source, size); }
  Bytes(const Bytes& other) : Bytes(other.data_, other.size_) {}
  Bytes(Bytes&& other) noexcept : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}

  Bytes& operator=(Bytes other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }

  ~Bytes() { ::operator delete(data_, alignment); }

  std::byte* data() const { return data_; }
  Index size() const { return size_; }

 private:
  static constexpr std::align_val_t alignment{cache_line};

  [[gnu::noinline]] static std::byte* allocate(Index size) {
    auto* memory = static_cast<std::byte*>(::operator new(static_cast<std::size_t>(size), alignment));
    prefer_huge_pages(memory, size);
    return memory;
  }

  std::byte* data_ = nullptr;
  Index size_ = 0;
};

}  // namespace tenon::detail
