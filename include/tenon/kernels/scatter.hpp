/// The inverse of `gather`: copies a contiguous run to the positions of a walk.
#pragma once

#include <algorithm>

#include <tenon/kernels/threads.hpp>
#include <tenon/kernels/walk.hpp>

namespace tenon::detail {

/// Copies the elements `range` of `from` to the same positions of the walk over `to`.
template <class T>
[[gnu::noinline]] void scatter(T* to, const Walk& walk, const T* from, Range range) {
  const Index stride = walk.innermost().stride;
  walk.for_each_run(range.begin, range.size(), [&](Index done, Index offset, Index run) {
    const T* source = from + range.begin + done;
    if (stride == 1) {
      std::copy_n(source, run, to + offset);
    } else {
      for (Index i = 0; i < run; ++i) to[offset + i * stride] = source[i];
    }
  });
}

}  // namespace tenon::detail
