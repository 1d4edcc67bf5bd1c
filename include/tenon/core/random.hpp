/// Seeded random numbers that are the same with every compiler and standard library.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <string_view>

namespace tenon {

/// SplitMix64. Draw `n` is a function of the seed and `n`, so threads can each take a part of one stream.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(scramble(seed)) {}

  /// The seed of an unrelated stream.
  static std::uint64_t derive(std::uint64_t seed, std::uint64_t key) { return scramble(scramble(seed + step) ^ key); }

  static std::uint64_t derive(std::uint64_t seed, std::string_view name) {
    for (const char letter : name) seed = derive(seed, static_cast<unsigned char>(letter));
    return seed;
  }

  void skip(std::uint64_t draws) { state_ += draws * step; }

  std::uint64_t bits() { return scramble(state_ += step); }

  /// Uniform on [0, 1), from one draw.
  double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }

  /// Standard normal, from two draws.
  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  static constexpr std::uint64_t step = 0x9e3779b97f4a7c15;

  static std::uint64_t scramble(std::uint64_t value) {
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
    value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
    return value ^ (value >> 31);
  }

  std::uint64_t state_;
};

}  // namespace tenon
