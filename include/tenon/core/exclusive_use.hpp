/// Turns the use of one object by two threads at once into an error, at the cost of one atomic exchange.
#pragma once

#include <atomic>

#include <tenon/core/error.hpp>

namespace tenon::detail {

class [[nodiscard]] ExclusiveUse {
 public:
  ExclusiveUse(std::atomic<bool>& is_in_use, const char* error_message) : is_in_use_(is_in_use) {
    if (is_in_use.exchange(true, std::memory_order_acquire)) fail({error_message});
  }
  ExclusiveUse(const ExclusiveUse&) = delete;
  ExclusiveUse& operator=(const ExclusiveUse&) = delete;
  ~ExclusiveUse() { is_in_use_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool>& is_in_use_;
};

}  // namespace tenon::detail
