/// Where the sizes of an op over arrays come from. Matching names as the program runs would take longer than a small
/// array's arithmetic, so the compiler does it, wherever no dim is derived from others.
#pragma once

#include <initializer_list>
#include <span>

#include <tenon/core/dims.hpp>
#include <tenon/kernels/call.hpp>

namespace tenon::detail {

/// An axis of an operand; for a static dim, of none.
struct SizeSource {
  int operand = -1;
  int axis = 0;
};

struct SizeSources {
  Axes<SizeSource> by_axis;
  bool are_known = true;

  /// For each dynamic dim of `dims`, the first axis among `operands` that has it.
  constexpr SizeSources(const Dims& dims, std::initializer_list<Dims> operands) {
    for (const Dim& dim : dims) {
      by_axis.push_back(dim.is_static() ? SizeSource{} : first_with(dim, operands));
      are_known = are_known && (dim.is_static() || (is_plain_name(dim.name()) && by_axis[-1].operand >= 0));
    }
  }

  Index size(int axis, std::span<const Buffer> operands, Index otherwise) const {
    const SizeSource source = by_axis.sizes[axis];
    return source.operand < 0 ? otherwise : operands[source.operand].shape.sizes[source.axis];
  }

  bool agree_with(const Extents& shape, std::span<const Buffer> operands) const {
    bool agree = true;
    for (int axis = 0; axis < by_axis.rank; ++axis)
      agree = agree && size(axis, operands, shape.sizes[axis]) == shape.sizes[axis];
    return agree;
  }

  /// `extents`, with its dynamic sizes filled in.
  Extents complete(Extents extents, std::span<const Buffer> operands) const {
    for (int axis = 0; axis < by_axis.rank; ++axis) extents.sizes[axis] = size(axis, operands, extents.sizes[axis]);
    return extents;
  }

 private:
  static constexpr SizeSource first_with(const Dim& dim, std::initializer_list<Dims> operands) {
    int operand = 0;
    for (const Dims& dims : operands) {
      for (int axis = 0; axis < dims.rank; ++axis) {
        if (dims[axis] == dim) return {operand, axis};
      }
      ++operand;
    }
    return {};
  }
};

template <class Own, class... Operand>
inline constexpr SizeSources size_sources(Own::dims, {Operand::dims...});

}  // namespace tenon::detail
