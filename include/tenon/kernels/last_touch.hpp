/// The start of an epilogue that a product applies to its sums in registers: batch norm's multiply-add, then relu.
#pragma once

#include <tenon/kernels/map.hpp>
#include <tenon/kernels/math.hpp>

namespace tenon::detail {

template <class T>
struct LastTouch {
  using V = simd::Vector<T>;

  const T* scale = nullptr;  ///< for each column, or null
  const T* shift = nullptr;
  T floor = -simd::infinity<T>;

  /// Removes those steps from `epilogue`, for the columns that start at `c`. The scales are read a vector at a time, so
  /// they are left to the epilogue unless the columns are `whole` vectors.
  [[gnu::noinline]] static LastTouch take(Epilogue& epilogue, const T* c, bool whole) {
    LastTouch touch;
    if (whole && !epilogue.maps.empty() && epilogue.maps[0].role == MapRole::scale_and_shift) {
      const MapOperand* operands = epilogue.maps[0].operands;
      const Index period = operands[1].walk.period();
      if (period > 0 && operands[2].walk.period() == period && operands[0].data == epilogue.result) {
        const Index column = (c - static_cast<const T*>(epilogue.result)) % period;
        touch = {static_cast<const T*>(operands[1].data) + column, static_cast<const T*>(operands[2].data) + column};
        epilogue.maps = epilogue.maps.subspan(1);
      }
    }
    if (epilogue.take_relu()) touch.floor = 0;
    return touch;
  }

  /// For the columns from `column` on.
  LastTouch from(Index column) const { return scale ? LastTouch{scale + column, shift + column, floor} : *this; }

  V scaled(V sum, Index column) const { return multiply_add(sum, V::load(scale + column), V::load(shift + column)); }
  V operator()(V sum, Index column) const { return simd::larger_or_first(scale ? scaled(sum, column) : sum, V(floor)); }
};

}  // namespace tenon::detail
