/// Elementwise loops, with broadcasting.
///
/// A formula compiles to one small loop over whole groups of lanes. Broadcasting and ragged ends are
/// handled once, for all formulas and dtypes, by staging such operands in a buffer on the stack.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>
#include <utility>

#include <tenon/core/bytes.hpp>
#include <tenon/kernels/simd.hpp>
#include <tenon/kernels/threads.hpp>
#include <tenon/kernels/walk.hpp>

namespace tenon::detail {

/// A multiple of every vector width.
inline constexpr Index map_lanes = 16;

/// The most operands of one elementwise op, and of a fused tree of them.
inline constexpr int max_map_operands = 16;

/// Writes `count` results, a multiple of `map_lanes`. Operand `j` is read at `i & masks[j]`, so a
/// zero mask repeats its first `map_lanes` values. `out` may be one of the operands.
using MapLoop = void (*)(void* out, const void* const* operands, const Index* masks, Index count);

template <class Formula, class Positions, class Out, class... In>
struct MapLoops;

template <class Formula, std::size_t... J, class Out, class... In>
struct MapLoops<Formula, std::index_sequence<J...>, Out, In...> {
  [[gnu::flatten]] static void run(void* out, const void* const* operands, const Index* masks, Index count) {
    // Local copies, since the compiler must assume that a vector store changes anything.
    const void* const from[]{operands[J]...};
    const Index mask[]{masks[J]...};
    if constexpr (Floating<Out> && (std::same_as<In, Out> && ...)) {
      using V = simd::Vector<Out>;
      for (Index i = 0; i < count; i += V::width) {
        const V result = Formula::value(V::load(static_cast<const In*>(from[J]) + (i & mask[J]))...);
        result.store(static_cast<Out*>(out) + i);
      }
    } else {
      for (Index i = 0; i < count; i += map_lanes) {
        Out results[map_lanes];
        for (Index lane = 0; lane < map_lanes; ++lane) {
          results[lane] = static_cast<Out>(Formula::value(static_cast<const In*>(from[J])[(i & mask[J]) + lane]...));
        }
        std::memcpy(static_cast<Out*>(out) + i, results, sizeof results);
      }
    }
  }
};

/// `Formula::value` gets vectors where all the types are one floating type, and plain numbers otherwise.
template <class Formula, class Out, class... In>
inline constexpr MapLoop map_loop = MapLoops<Formula, std::index_sequence_for<In...>, Out, In...>::run;

struct MapOperand {
  void* data = nullptr;
  Index width = 0;  ///< bytes an element
  Walk walk;        ///< one position for each element of the result
};

/// The formulas that a product can apply in registers instead.
enum class MapRole : std::uint8_t { other, relu, scale_and_shift };

/// One formula, bound to its operands.
struct Map {
  MapLoop loop = nullptr;
  const MapOperand* operands = nullptr;
  int arity = 0;
  Index width = 0;  ///< bytes an element of the result
  MapRole role = MapRole::other;

  /// Computes the elements `range` of the result that starts at `result`.
  [[gnu::noinline]] void run(void* result, Range range) const {
    if (range.size() == 0) return;
    Index masks[max_map_operands];
    const void* from[max_map_operands];
    bool plain = range.size() % map_lanes == 0;
    for (int j = 0; plain && j < arity; ++j) {
      // A row that repeats, such as a bias, needs no staging if a mask can wrap its index.
      const Index mask = operands[j].walk.index_mask();
      const Index first = range.begin & mask;
      const bool wraps = mask > 0 && first + range.size() > mask + 1;
      plain = mask != 0 && (!wraps || (first == 0 && mask >= map_lanes - 1));
      masks[j] = mask;
      from[j] = element(operands[j].data, operands[j].width, first);
    }
    if (plain) {
      loop(element(result, width, range.begin), from, masks, range.size());
    } else {
      run_staged(result, range);
    }
  }

 private:
  static std::byte* element(void* data, Index width, Index position) {
    return static_cast<std::byte*>(data) + position * width;
  }

  static void pad_lanes(std::byte* stage, Index width, Index count) {
    // Copies of a real element cannot raise an error, such as a division by zero, that the real ones do not.
    repeat_element(stage + count * width, stage, width, map_lanes - count);
  }

  static constexpr Index block = 256;

  /// Where one operand is copied to, if the loop cannot read it in place.
  struct Stage {
    alignas(cache_line) std::byte bytes[2 * block * 8];
    Index repeats;  ///< the elements of a repeating operand that it holds, from the start of a row
  };

  /// The address of `count` elements of an operand, from position `at`.
  [[gnu::noinline]] static const void* stage_operand(const MapOperand& operand, Index at, Index count, Stage& stage) {
    const Index period = operand.walk.period();
    const Index first = period > 0 ? at % period : at;
    if (count >= map_lanes) {
      if (operand.walk.is_contiguous() || first + count <= period) return element(operand.data, operand.width, first);
      if (period > 0 && period <= block) {
        // A short row is written out once, often enough for any block to start within it.
        for (; stage.repeats < first + count; stage.repeats += period) {
          const Index room = std::min(period, 2 * block - stage.repeats);
          copy_bytes(stage.bytes + stage.repeats * operand.width, operand.data, room * operand.width);
        }
        return stage.bytes + first * operand.width;
      }
    }
    gather(stage.bytes, operand.data, operand.width, operand.walk, at, count);
    if (count < map_lanes) pad_lanes(stage.bytes, operand.width, count);
    return stage.bytes;
  }

  [[gnu::noinline]] void run_staged(void* result, Range range) const {
    Stage stages[max_map_operands + 1];
    const void* from[max_map_operands];
    Index masks[max_map_operands];
    Index longest = range.size();
#pragma GCC unroll 1
    for (int j = 0; j < arity; ++j) {
      const MapOperand& operand = operands[j];
      stages[j].repeats = 0;
      from[j] = stages[j].bytes;
      masks[j] = operand.walk.is_stationary() ? 0 : -1;
      if (masks[j] == 0) {
        repeat_element(stages[j].bytes, operand.data, operand.width, map_lanes);
      } else if (!operand.walk.is_contiguous()) {
        longest = block;
      }
    }
    for (Index at = range.begin; at < range.end;) {
      const Index left = range.end - at;
      const bool ragged = left < map_lanes;
      const Index count = ragged ? left : std::min(longest, left - left % map_lanes);
#pragma GCC unroll 1
      for (int j = 0; j < arity; ++j) {
        if (masks[j] != 0) from[j] = stage_operand(operands[j], at, count, stages[j]);
      }
      std::byte* to = element(result, width, at);
      loop(ragged ? stages[arity].bytes : to, from, masks, ragged ? map_lanes : count);
      if (ragged) copy_bytes(to, stages[arity].bytes, count * width);
      at += count;
    }
  }
};

/// Elementwise steps fused onto a kernel. Each rewrites the kernel's result in place, while it is still in cache.
struct Epilogue {
  std::span<const Map> maps;
  void* result = nullptr;

  /// Applies the steps to the finished elements `range` of the result.
  void finish(Range range) const {
    for (const Map& map : maps) map.run(result, range);
  }

  bool starts_with_relu() const { return !maps.empty() && maps.front().role == MapRole::relu; }

  /// Removes a leading relu, for a kernel that applies it itself.
  bool take_relu() {
    const bool has_relu = starts_with_relu();
    if (has_relu) maps = maps.subspan(1);
    return has_relu;
  }
};

/// What an elementwise pass costs an element, in the multiply-adds that `Threads` counts.
inline constexpr Index work_per_element = 12;

/// Runs `fill(range)`, then `epilogue`, over a whole result, in blocks that stay in the first-level cache.
template <class Fill>
void in_blocks(Index size, Threads threads, const Epilogue& epilogue, const Fill& fill) {
  threads.split(size, map_lanes, [&](Range range) {
    constexpr Index block = 2048;
    for (Index at = range.begin; at < range.end; at += block) {
      const Range part{at, std::min(at + block, range.end)};
      fill(part);
      epilogue.finish(part);
    }
  });
}

[[gnu::noinline]] inline void run_map(const Map& map, const Epilogue& epilogue, Index size, Threads threads) {
  in_blocks(size, threads, epilogue, [&](Range range) { map.run(epilogue.result, range); });
}

}  // namespace tenon::detail
