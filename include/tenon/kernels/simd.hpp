/// One register of floats or doubles, at the widest width the build allows.
///
/// This is the only file that uses `Eigen::internal`. Comparisons, `select`, `minimum` and `maximum` also take
/// plain numbers, so that one formula serves integers too.
#pragma once

#if __FINITE_MATH_ONLY__ || defined(__ASSOCIATIVE_MATH__)
#error "Tenon relies on NaN, infinity and the order of additions: build this file without -ffast-math or -Ofast"
#endif

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

#include <tenon/core/dtype.hpp>
#include <tenon/kernels/eigen_core.hpp>
#include <tenon/kernels/instruction_set.hpp>

namespace tenon::detail::simd {

namespace eigen = Eigen::internal;

/// How many vector registers a kernel may count on.
#if defined(EIGEN_VECTORIZE_AVX512) || defined(__aarch64__)
inline constexpr int registers = 32;
#else
inline constexpr int registers = 16;
#endif

template <Floating T>
struct Vector {
  using Scalar = T;
  using Packet = eigen::packet_traits<T>::type;
  static constexpr Index width = eigen::packet_traits<T>::size;

  /// All bits set in each lane where a comparison holds.
  struct Mask {
    Packet lanes;
  };

  Packet lanes;

  Vector() = default;
  template <Number N>
  Vector(N number) : lanes(eigen::pset1<Packet>(static_cast<T>(number))) {}

  static Vector of(Packet packet) {
    Vector vector;
    vector.lanes = packet;
    return vector;
  }

  static Vector load(const T* from) { return of(eigen::ploadu<Packet>(from)); }
  void store(T* to) const { eigen::pstoreu(to, lanes); }

  /// Reads `count` values, or `width` if that is fewer; the other lanes hold `filler`.
  static Vector load(const T* from, Index count, T filler = 0) {
    return count >= width ? load(from) : load_part(from, count, filler);
  }

  /// Writes `count` values, or `width` if that is fewer.
  void store(T* to, Index count) const {
    if (count >= width) {
      store(to);
    } else {
      store_part(*this, to, count);
    }
  }

  /// The same value. g++ would otherwise load it again for each use, which halves a small tile's speed.
  Vector in_register() const {
    Packet held = lanes;
#if defined(EIGEN_VECTORIZE_SSE2) && !defined(__clang__)
    asm("" : "+v"(held));
#endif
    return of(held);
  }

  T sum() const { return eigen::predux(lanes); }

  /// Unspecified if a lane is NaN.
  T largest() const { return eigen::predux_max(lanes); }

  /// Applies a scalar function, where Eigen has no vector form that is accurate enough.
  Vector each_lane(T (*function)(T)) const {
    T values[width];
    store(values);
    for (T& value : values) value = function(value);
    return load(values);
  }

  friend Vector operator+(Vector a, Vector b) { return of(eigen::padd(a.lanes, b.lanes)); }
  friend Vector operator-(Vector a, Vector b) { return of(eigen::psub(a.lanes, b.lanes)); }
  friend Vector operator*(Vector a, Vector b) { return of(eigen::pmul(a.lanes, b.lanes)); }
  friend Vector operator/(Vector a, Vector b) { return of(eigen::pdiv(a.lanes, b.lanes)); }
  friend Vector operator-(Vector a) { return a * -1; }
  friend Mask operator<(Vector a, Vector b) { return {eigen::pcmp_lt(a.lanes, b.lanes)}; }
  friend Mask operator<=(Vector a, Vector b) { return {eigen::pcmp_le(a.lanes, b.lanes)}; }
  friend Mask operator>(Vector a, Vector b) { return b < a; }
  friend Mask operator>=(Vector a, Vector b) { return b <= a; }
  friend Mask equal(Vector a, Vector b) { return {eigen::pcmp_eq(a.lanes, b.lanes)}; }
  friend Vector select(Mask mask, Vector a, Vector b) { return of(eigen::pselect(mask.lanes, a.lanes, b.lanes)); }
  friend Vector multiply_add(Vector a, Vector b, Vector c) { return of(eigen::pmadd(a.lanes, b.lanes, c.lanes)); }

 private:
#ifdef EIGEN_VECTORIZE_AVX512
  static Vector load_part(const T* from, Index count, T filler) {
    const unsigned mask = (1U << count) - 1;
    if constexpr (sizeof(T) == 4) return of(_mm512_mask_loadu_ps(Vector(filler).lanes, mask, from));
    if constexpr (sizeof(T) == 8) return of(_mm512_mask_loadu_pd(Vector(filler).lanes, mask, from));
  }

  static void store_part(Vector vector, T* to, Index count) {
    const unsigned mask = (1U << count) - 1;
    if constexpr (sizeof(T) == 4) _mm512_mask_storeu_ps(to, mask, vector.lanes);
    if constexpr (sizeof(T) == 8) _mm512_mask_storeu_pd(to, mask, vector.lanes);
  }
#else
  // Out of line: inlined, these would be unrolled into every kernel for the sake of its last few values.
  [[gnu::noinline]] static Vector load_part(const T* from, Index count, T filler) {
#ifdef EIGEN_VECTORIZE_AVX
    const Mask kept = of(eigen::plset<Packet>(0)) < count;
    if constexpr (sizeof(T) == 4)
      return select(kept, of(_mm256_maskload_ps(from, _mm256_castps_si256(kept.lanes))), filler);
    if constexpr (sizeof(T) == 8)
      return select(kept, of(_mm256_maskload_pd(from, _mm256_castpd_si256(kept.lanes))), filler);
#else
    T values[width];
    for (Index i = 0; i < width; ++i) values[i] = i < count ? from[i] : filler;
    return load(values);
#endif
  }

  /// In pieces of 4, 2 and 1, since AVX's masked store is slow on AMD.
  [[gnu::noinline]] static void store_part(Vector vector, T* to, Index count) {
    T values[width];
    vector.store(values);
#pragma GCC unroll 4
    for (Index piece = width / 2; piece > 0; piece /= 2) {
      const Index done = count & ~(2 * piece - 1);
      if ((count & piece) != 0) std::memcpy(to + done, values + done, piece * sizeof(T));
    }
  }
#endif
};

template <class T>
Vector<T> abs(Vector<T> x) {
  return Vector<T>::of(eigen::pabs(x.lanes));
}

template <class T>
Vector<T> floor(Vector<T> x) {
  return Vector<T>::of(eigen::pfloor(x.lanes));
}

/// The instruction itself. On x86 Eigen refines an estimate, which is wrong for infinity and for denormals.
template <class T>
Vector<T> sqrt(Vector<T> x) {
#if defined(EIGEN_VECTORIZE_AVX512)
  if constexpr (sizeof(T) == 4) return Vector<T>::of(_mm512_sqrt_ps(x.lanes));
  if constexpr (sizeof(T) == 8) return Vector<T>::of(_mm512_sqrt_pd(x.lanes));
#elif defined(EIGEN_VECTORIZE_AVX)
  if constexpr (sizeof(T) == 4) return Vector<T>::of(_mm256_sqrt_ps(x.lanes));
  if constexpr (sizeof(T) == 8) return Vector<T>::of(_mm256_sqrt_pd(x.lanes));
#elif defined(EIGEN_VECTORIZE_SSE2)
  if constexpr (sizeof(T) == 4) return Vector<T>::of(_mm_sqrt_ps(x.lanes));
  if constexpr (sizeof(T) == 8) return Vector<T>::of(_mm_sqrt_pd(x.lanes));
#else
  return Vector<T>::of(eigen::psqrt(x.lanes));
#endif
}

/// Within [-bound, bound], or NaN if `x` is.
template <class T>
Vector<T> clamp(Vector<T> x, T bound) {
  return Vector<T>::of(eigen::pmin(eigen::pmax(x.lanes, Vector<T>(-bound).lanes), Vector<T>(bound).lanes));
}

/// exp(x) is `scale * (1 + rest * series)`, with `scale` a power of two.
struct ExpParts {
  Vector<float> scale;
  Vector<float> rest;
  Vector<float> series;
};

/// The parts of `exp(x) / 2^Halvings`, where that is a normal number. It takes half the instructions of Eigen's
/// `exp`, which takes care over denormal results.
template <int Halvings>
ExpParts exp_parts(Vector<float> x) {
  using V = Vector<float>;
  constexpr float shifter = 0x1.8p23F + 127 - Halvings;  // rounds, and leaves the biased exponent in the low bits
  const V shifted = multiply_add(x, 1.44269504, shifter);
  const V power = shifted - shifter;
  const V rest = multiply_add(power, 2.12194440e-4, multiply_add(power, -0.693359375, x));
  // A least-squares fit on [-ln(2) / 2, ln(2) / 2], with a relative error below 4e-9.
  V series = multiply_add(rest, 0.00137511503, 0.00836898723);
  series = multiply_add(multiply_add(multiply_add(series, rest, 0.0416695443), rest, 0.166665179), rest, 0.499999885);
  using Bits [[gnu::vector_size(sizeof(V))]] = std::uint32_t;
  return {__builtin_bit_cast(V, __builtin_bit_cast(Bits, shifted) << 23), rest, multiply_add(series, rest, 1)};
}

/// exp(x), for x clamped to about the range where the result is a normal number. `math.hpp` has the whole range.
template <class T>
Vector<T> clamped_exp(Vector<T> x) {
  if constexpr (std::same_as<T, double>) {
    return Vector<T>::of(eigen::pexp(x.lanes));
  } else {
    const ExpParts parts = exp_parts<0>(clamp(x, 88.0F));
    return multiply_add(parts.series, parts.rest, 1) * parts.scale;
  }
}

/// Takes a denormal for the least normal number; `math.hpp` has the form that does not.
template <class T>
Vector<T> clamped_log(Vector<T> x) {
  return Vector<T>::of(eigen::plog(x.lanes));
}

/// Eigen's vector forms for double lose their digits near a zero of the function, so only float takes them.
template <class T>
Vector<T> sin(Vector<T> x) {
  if constexpr (std::same_as<T, float> && eigen::packet_traits<T>::HasSin) {
    return Vector<T>::of(eigen::psin(x.lanes));
  } else {
    return x.each_lane([](T value) { return std::sin(value); });
  }
}

template <class T>
Vector<T> cos(Vector<T> x) {
  if constexpr (std::same_as<T, float> && eigen::packet_traits<T>::HasCos) {
    return Vector<T>::of(eigen::pcos(x.lanes));
  } else {
    return x.each_lane([](T value) { return std::cos(value); });
  }
}

/// The larger of the two, or `a` if either is NaN. One instruction on x86.
template <class T>
Vector<T> larger_or_first(Vector<T> a, Vector<T> b) {
  return Vector<T>::of(eigen::pmax(a.lanes, b.lanes));
}

template <class T>
Vector<T> smaller_or_first(Vector<T> a, Vector<T> b) {
  return Vector<T>::of(eigen::pmin(a.lanes, b.lanes));
}

/// Deduces the packet's type, since naming it as a class's argument warns about its attributes.
template <int Count, class Packet>
eigen::PacketBlock<Packet, Count> block_of(Packet);

/// Copies a square of `width` by `width` values, turning its rows into columns.
template <class T>
void transpose_square(const T* from, Index from_stride, T* to, Index to_stride) {
  constexpr int width = Vector<T>::width;
  decltype(block_of<width>(Vector<T>::load(from).lanes)) block;
  for (int i = 0; i < width; ++i) block.packet[i] = Vector<T>::load(from + i * from_stride).lanes;
  eigen::ptranspose(block);
  for (int i = 0; i < width; ++i) Vector<T>::of(block.packet[i]).store(to + i * to_stride);
}

template <Number T>
bool equal(T a, T b) {
  return a == b;
}

template <Number T>
T select(bool condition, T a, T b) {
  return condition ? a : b;
}

/// NaN if either is.
template <class V>
V maximum(V a, V b) {
  return select(equal(b, b), select(a < b, b, a), b);
}

/// NaN if either is.
template <class V>
V minimum(V a, V b) {
  return select(equal(b, b), select(b < a, b, a), b);
}

}  // namespace tenon::detail::simd
