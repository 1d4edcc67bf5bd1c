/// Large blocks of memory that are cheap to touch for the first time, which is most of what a load costs.
#pragma once

#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <sys/mman.h>

#include <tenon/core/bytes.hpp>

namespace tenon::detail {

/// Maps the pages in one call instead of one fault each. Without it they are mapped as they are touched.
inline void populate([[maybe_unused]] void* data, [[maybe_unused]] Index size) {
#ifdef MADV_POPULATE_WRITE
  static const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  auto capacity = static_cast<std::size_t>(size);
  if (std::align(page, page, data, capacity)) ::madvise(data, capacity / page * page, MADV_POPULATE_WRITE);
#endif
}

/// Memory straight from the system, and straight back to it afterwards, where `malloc` might hold on to it.
class Pages {
 public:
  explicit Pages(Index size) : size_(round_up(size, huge_page) + huge_page) {
    mapping_ = ::mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping_ == MAP_FAILED) throw std::bad_alloc();
    void* aligned = mapping_;
    std::size_t capacity = size_;
    data_ = static_cast<std::byte*>(std::align(huge_page, size, aligned, capacity));
    prefer_huge_pages(data_, size);
  }

  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() { ::munmap(mapping_, size_); }

  std::byte* data() const { return data_; }

 private:
  std::size_t size_;
  void* mapping_;
  std::byte* data_;
};

}  // namespace tenon::detail
