/// Transposes in squares of vectors. Channels first to channels last is one of these, and so is the way back.
#pragma once

#include <algorithm>

#include <tenon/kernels/call.hpp>

namespace tenon::detail {

/// Writes the call's operand in the order of `walk`, if that transposes each of a run of matrices that are at least a
/// vector each way. Returns whether it does.
template <class T>
bool transpose_matrices(const Walk& walk, const Call& call) {
  constexpr Index width = simd::Vector<T>::width;
  const auto loops = walk.loops();
  if (loops.size() < 2 || loops.size() > 3 || loops[loops.size() - 2].stride != 1) return false;
  const Index rows = loops[loops.size() - 2].count;  // of the result
  const Index columns = walk.innermost().count;
  if (rows < width || columns < width || walk.innermost().stride != rows) return false;

  // A strip reads whole cache lines. The last takes the rows left over, and its last square steps back to fit.
  constexpr Index strip = 2 * cache_line / Index{sizeof(T)};
  const Index strips = std::max<Index>(1, rows / strip);
  call.threads.split(walk.size() / (rows * columns) * strips, 1, [&](Range tasks) {
    for (Index task = tasks.begin; task < tasks.end; ++task) {
      const Index matrix = task / strips * rows * columns;
      const Index begin = task % strips * strip;
      const Index end = task % strips + 1 == strips ? rows : begin + strip;
      for (Index across = 0; across < columns; across += width) {
        const Index column = std::min(across, columns - width);
        for (Index down = begin; down < end; down += width) {
          const Index row = std::min(down, end - width);
          simd::transpose_square(call.in<T>(0) + matrix + column * rows + row, rows,
                                 call.out<T>() + matrix + row * columns + column, columns);
        }
      }
      call.epilogue.finish({matrix + begin * columns, matrix + end * columns});
    }
  });
  return true;
}

}  // namespace tenon::detail
