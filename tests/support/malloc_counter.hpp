/// Counts heap allocations on all threads: `malloc` and its kin, and so `operator new` and Eigen too.
/// Can also make `operator new` fail. A program that uses it links `malloc_counter.cpp`.
#pragma once

#include <climits>
#include <initializer_list>
#include <new>

namespace support {

long allocations_so_far();

template <class Action>
long allocations_in(const Action& action) {
  const long before = allocations_so_far();
  action();
  return allocations_so_far() - before;
}

/// While it lives, `operator new` succeeds `granted` times, then fails `refused` times.
struct MemoryShortage {
  MemoryShortage(long granted, long refused);
  ~MemoryShortage();
};

/// Has each `operator new` in `action` fail in turn: alone, and then with all that follow it. Each trial takes a fresh
/// `State`, which goes to `check` if `std::bad_alloc` came out. Returns how often it did.
template <class State, class Action, class Check>
long with_each_allocation_failing(const Action& action, const Check& check) {
  long failures = 0;
  for (const long refused : {1L, LONG_MAX / 2}) {
    for (long granted = 0;; ++granted, ++failures) {
      State state;
      try {
        const MemoryShortage shortage(granted, refused);
        action(state);
        break;
      } catch (const std::bad_alloc&) {
        check(state);
      }
    }
  }
  return failures;
}

}  // namespace support
