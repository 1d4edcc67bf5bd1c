/// Refuses a program whose files include Tenon with different instruction sets.
///
/// The linker keeps one copy of each inline function, so such files would run one another's kernels, on data that is
/// packed for another vector width or on a processor that lacks the instructions.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string_view>

#if defined(__x86_64__) && defined(__ELF__)

#if defined(__AVX512F__)
#define TENON_INSTRUCTION_SET "avx512"
#elif defined(__AVX2__) && defined(__FMA__)
#define TENON_INSTRUCTION_SET "avx2"
#elif defined(__AVX__)
#define TENON_INSTRUCTION_SET "avx"
#elif defined(__SSE4_1__)
#define TENON_INSTRUCTION_SET "sse4"
#else
#define TENON_INSTRUCTION_SET "sse2"
#endif

// The linker keeps one section group of each name, so two instruction sets define this symbol twice.
asm(".ifndef .Ltenon_" TENON_INSTRUCTION_SET
    "\n"
    ".pushsection .rodata.tenon_" TENON_INSTRUCTION_SET ",\"aG\",@progbits,tenon_" TENON_INSTRUCTION_SET
    ",comdat\n"
    ".globl tenon_needs_the_same_instruction_set_in_every_file\n"
    ".hidden tenon_needs_the_same_instruction_set_in_every_file\n"
    ".Ltenon_" TENON_INSTRUCTION_SET
    ":\n"
    "tenon_needs_the_same_instruction_set_in_every_file: .byte 0\n"
    ".popsection\n"
    ".endif");

namespace tenon::detail {

/// The dynamic linker binds it as it binds the kernels: to another library's copy, unless visibility is hidden.
[[gnu::weak]] const char* get_linked_instruction_set() {  // NOLINT(misc-definitions-in-headers)
  return TENON_INSTRUCTION_SET;
}

[[gnu::cold, gnu::constructor]] static void require_own_instruction_set() {
  if (get_linked_instruction_set() == std::string_view(TENON_INSTRUCTION_SET)) return;
  std::fprintf(
      stderr,
      "tenon: code that was built for " TENON_INSTRUCTION_SET
      " is linked to kernels for %s; use one instruction set, or build each shared library with -fvisibility=hidden\n",
      get_linked_instruction_set());
  std::abort();
}

}  // namespace tenon::detail

#undef TENON_INSTRUCTION_SET
#endif
