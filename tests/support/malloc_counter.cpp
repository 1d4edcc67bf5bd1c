// Replaces `operator new` with one that can fail, and glibc's allocation functions with ones that count.
#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdlib>

#include "malloc_counter.hpp"

namespace {

// Relaxed, since any order between threads would hide races from ThreadSanitizer.
constexpr auto relaxed = std::memory_order_relaxed;
std::atomic<long> allocations = 0;
std::atomic<long> requests = 0;
std::atomic<long> first_refused = 0;
std::atomic<long> last_refused = -1;

void count_allocation() {
  allocations.fetch_add(1, relaxed);
}

void* allocate(std::size_t size, std::size_t alignment) {
  const long request = requests.fetch_add(1, relaxed);
  const bool is_refused = request >= first_refused.load(relaxed) && request <= last_refused.load(relaxed);
  void* memory = nullptr;
#ifdef TENON_SANITIZED
  count_allocation();  // ThreadSanitizer calls no hook for aligned memory
#endif
  if (is_refused || posix_memalign(&memory, std::max(alignment, sizeof memory), size) != 0) throw std::bad_alloc();
  return memory;
}

}  // namespace

long support::allocations_so_far() {
  return allocations;
}

support::MemoryShortage::MemoryShortage(long granted, long refused) {
  first_refused = requests + granted;
  last_refused = first_refused + refused - 1;
}

support::MemoryShortage::~MemoryShortage() {
  last_refused = -1;
}

// A sanitizer's own would also end the program where memory runs out.
void* operator new(std::size_t size) {
  return allocate(size, alignof(std::max_align_t));
}

void* operator new(std::size_t size, std::align_val_t alignment) {
  return allocate(size, static_cast<std::size_t>(alignment));
}

void operator delete(void* memory) noexcept {
  std::free(memory);
}

void operator delete(void* memory, std::size_t) noexcept {
  std::free(memory);
}

void operator delete(void* memory, std::align_val_t) noexcept {
  std::free(memory);
}

void operator delete(void* memory, std::size_t, std::align_val_t) noexcept {
  std::free(memory);
}

#ifdef TENON_SANITIZED

// The sanitizer has replaced `malloc` already, and calls this.
extern "C" void __sanitizer_malloc_hook(const volatile void*, std::size_t) {
  count_allocation();
}

#else

extern "C" {
void* __libc_malloc(std::size_t size);
void* __libc_calloc(std::size_t count, std::size_t size);
void* __libc_realloc(void* memory, std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);

void* malloc(std::size_t size) noexcept {
  count_allocation();
  return __libc_malloc(size);
}

void* calloc(std::size_t count, std::size_t size) noexcept {
  count_allocation();
  return __libc_calloc(count, size);
}

void* realloc(void* memory, std::size_t size) noexcept {
  count_allocation();
  return __libc_realloc(memory, size);
}

void* memalign(std::size_t alignment, std::size_t size) noexcept {
  count_allocation();
  return __libc_memalign(alignment, size);
}

void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return memalign(alignment, size);
}

int posix_memalign(void** memory, std::size_t alignment, std::size_t size) noexcept {
  *memory = memalign(alignment, size);
  return *memory ? 0 : ENOMEM;
}
}

#endif
