/// Random values as a function of a seed and a position, so that they do not depend on the number of threads.
///
/// Each group of positions takes a 64-bit key from the seed. Within it a position is hashed in 32 bits, since
/// every vector unit can multiply those. All loops have a fixed length, which compilers vectorise at -O2.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numbers>

#include <tenon/core/random.hpp>
#include <tenon/kernels/call.hpp>
#include <tenon/kernels/math.hpp>

namespace tenon::detail {

template <class T>
class Noise {
 public:
  using V = simd::Vector<T>;

  /// Enough positions that deriving the key costs little beside them.
  static constexpr Index group = 1024;

  /// The positions that one draw covers.
  static constexpr Index lanes = map_lanes;

  Noise(std::uint64_t seed, Index group_index) : key_(Random::derive(seed, static_cast<std::uint64_t>(group_index))) {}

  /// Uniform on [0, 1), with every bit of the mantissa.
  void uniform(T* values) {
    std::uint32_t high[lanes];
    next_bits(high);
    if constexpr (std::same_as<T, float>) {
      for (Index i = 0; i < lanes; ++i) values[i] = top_bits<24>(high[i]) * 0x1p-24F;
    } else {
      std::uint32_t low[lanes];
      next_bits(low);
      for (Index i = 0; i < lanes; ++i) values[i] = top_bits<26>(high[i]) * 0x1p-26 + top_bits<27>(low[i]) * 0x1p-53;
    }
  }

  /// Standard normal, by the method of Box and Muller.
  void normal(T* values) {
    T turns[lanes];
    uniform(values);
    uniform(turns);
    for (Index i = 0; i < lanes; i += V::width) {
      const V radius = simd::sqrt(-2 * simd::clamped_log(1 - V::load(values + i)));
      (radius * simd::cos(V::load(turns + i) * (2 * std::numbers::pi))).store(values + i);
    }
  }

  /// 0 with probability `rate`, and else `kept`.
  void mask(double rate, T kept, T* values) {
    const auto threshold = static_cast<std::uint32_t>(std::min(rate * 0x1p32, 0x1p32 - 1));
    std::uint32_t bits[lanes];
    next_bits(bits);
    for (Index i = 0; i < lanes; ++i) values[i] = bits[i] < threshold ? T{0} : kept;
  }

  /// Has `draw(noise, values)` give `lanes` values at a time, and `finish(vector, position, elements left)`
  /// turn them into the result. Then runs the epilogue.
  template <class Draw, class Finish>
  static void fill(const Call& call, std::uint64_t seed, const Draw& draw, const Finish& finish) {
    call.threads.split(call.result.shape.size(), group, [&](Range range) {
      T* const result = call.out<T>();
      for (Index begin = range.begin; begin < range.end; begin += group) {
        const Index end = std::min(begin + group, range.end);
        Noise noise(seed, begin / group);
        for (Index at = begin; at < end; at += lanes) {
          T values[lanes];
          draw(noise, values);
          for (Index i = at; i < std::min(at + lanes, end); i += V::width)
            finish(V::load(values + (i - at)), i, end - i).store(result + i, end - i);
        }
        call.epilogue.finish({begin, end});
      }
    });
  }

 private:
  template <int Bits>
  static T top_bits(std::uint32_t word) {
    // Through a signed integer, which converts in one instruction.
    return static_cast<T>(static_cast<std::int32_t>(word >> (32 - Bits)));
  }

  /// The finalizer of MurmurHash3.
  static std::uint32_t mix(std::uint32_t word) {
    word = (word ^ (word >> 16)) * 0x85ebca6bU;
    word = (word ^ (word >> 13)) * 0xc2b2ae35U;
    return word ^ (word >> 16);
  }

  /// Half of the key enters each round, so that no group's stream is a shift of another's.
  void next_bits(std::uint32_t* bits) {
    const std::uint32_t first = static_cast<std::uint32_t>(key_) + drawn_;
    const auto second = static_cast<std::uint32_t>(key_ >> 32);
#pragma GCC unroll 1
    for (std::uint32_t i = 0; i < lanes; ++i) bits[i] = mix(mix(first + i) ^ second);
    drawn_ += lanes;
  }

  std::uint64_t key_;
  std::uint32_t drawn_ = 0;
};

}  // namespace tenon::detail
