/// What an op's kernel is given, whether it runs on arrays, in a `Runtime` or in a plan.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <tenon/core/dtype.hpp>
#include <tenon/core/extents.hpp>
#include <tenon/kernels/map.hpp>
#include <tenon/kernels/threads.hpp>

namespace tenon::detail {

/// Row-major elements, at any address that suits their type.
struct Buffer {
  void* data = nullptr;
  Extents shape;
  Dtype dtype;

  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }

  Index bytes() const { return shape.size() * dtype.bytes; }

  /// Element `position` of a buffer of any integer dtype.
  [[gnu::noinline]] Index index_at(Index position) const {
    return with_element_type(dtype, [&]<class T>(T) { return static_cast<Index>(as<T>()[position]); });
  }

  MapOperand broadcast_to(const Extents& result) const {
    return {data, dtype.bytes, Walk::broadcasting(shape, result)};
  }
};

/// The result overlaps no input. A kernel writes all of it and allocates nothing.
struct Call {
  std::span<const Buffer> inputs{};
  Buffer result{};
  Threads threads{};
  Epilogue epilogue{};           ///< empty unless the op says it `fuses`
  std::byte* scratch = nullptr;  ///< as many bytes as the op's `scratch` asked for
  const void* packed = nullptr;  ///< what the op's `packer` made of its weights, if they are fixed
  std::uint64_t seed = 0;        ///< fresh on every call, for an op that says it `is_random`

  template <class T>
  const T* in(int operand) const {
    return inputs[operand].as<T>();
  }

  template <class T>
  T* out() const {
    return result.as<T>();
  }

  const Extents& shape(int operand) const { return inputs[operand].shape; }
};

/// Has `fill(range)` write the result a block at a time, on the call's threads, and runs the epilogue on each block.
template <class Fill>
void fill_blocks(const Call& call, const Fill& fill) {
  in_blocks(call.result.shape.size(), call.threads, call.epilogue, fill);
}

/// Writes the result by reading `from` along `walk`.
template <class T>
void copy_along(const Call& call, const T* from, const Walk& walk) {
  fill_blocks(call, [&](Range range) {
    gather(call.out<T>() + range.begin, from, sizeof(T), walk, range.begin, range.size());
  });
}

/// Rearranges `count` operands ahead of time, from `operand` on. A plan runs it again whenever those weights change.
struct Packer {
  int operand;
  int count;
  Index (*bytes)(std::span<const Buffer> weights);
  void (*pack)(std::span<const Buffer> weights, void* packed);
  const Packer* transposed = nullptr;  ///< gives the same panels from the transpose, for a kernel that reads only those
};

/// The call's packed weights. If it has none, they are packed into `room`.
template <class T>
const T* packed_or_pack(const Call& call, const Packer& packer, T* room) {
  if (call.packed) return static_cast<const T*>(call.packed);
  packer.pack(call.inputs.subspan(packer.operand, packer.count), room);
  return room;
}

}  // namespace tenon::detail
