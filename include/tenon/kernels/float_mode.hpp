/// The floating-point mode that kernels run in. Denormals are flushed to zero, since they are 100 times slower and
/// decaying state is full of them. Traps are off, since vector code also computes lanes and branches that it discards.
#pragma once

#include <cstdint>

#if defined(__SSE2__)
#include <xmmintrin.h>
#endif

namespace tenon::detail {

/// Sets this thread's floating-point control word, and restores it on exit.
class FloatMode {
 public:
  using Word = std::uint64_t;

#if defined(__SSE2__)
  static constexpr Word flush_denormals = 0x8040;  // flush-to-zero and denormals-are-zero
  static constexpr Word trap_masks = 0x1f80;
  static Word disable_traps(Word word) { return word | trap_masks; }
  static Word current() { return _mm_getcsr(); }
  static void set(Word word) { _mm_setcsr(static_cast<unsigned>(word)); }
#elif defined(__aarch64__)
  static constexpr Word flush_denormals = Word{1} << 24;
  static constexpr Word trap_enables = 0x9f00;
  static Word disable_traps(Word word) { return word & ~trap_enables; }
  static Word current() {
    Word word = 0;
    asm volatile("mrs %0, fpcr" : "=r"(word));
    return word;
  }
  static void set(Word word) { asm volatile("msr fpcr, %0" : : "r"(word)); }
#else
  static constexpr Word flush_denormals = 0;
  static Word disable_traps(Word word) { return word; }
  static Word current() { return 0; }
  static void set(Word) {}
#endif

  static bool has_traps() {
    const Word word = current();
    return word != disable_traps(word);
  }

  /// Elementwise ops on arrays keep denormals, as C++ arithmetic does: a small one cannot afford to change the mode.
  explicit FloatMode(bool flushes = true) { enter(disable_traps(saved_) | (flushes ? flush_denormals : 0)); }
  explicit FloatMode(Word word) { enter(word); }
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;

  ~FloatMode() {
    if (changed_) set(saved_);
  }

 private:
  // Writing the word is slow enough to show in a small plan, and audio hosts have usually set it already.
  void enter(Word word) {
    changed_ = word != saved_;
    if (changed_) set(word);
  }

  Word saved_ = current();
  bool changed_ = false;
};

}  // namespace tenon::detail
