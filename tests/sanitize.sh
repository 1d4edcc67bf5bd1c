#!/usr/bin/env bash
# Runs the library's test programs under sanitizers. Usage: sanitize.sh [address|thread [TEST...]], or both in turn.
# `address` brings UBSan with it.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
if (($# == 0)); then
  "$0" address && exec "$0" thread
  exit
fi
"$root/examples/install_packages.sh" clang-22 libclang-rt-22-dev llvm-22

# The tests bring their own `operator new`, to which the runtime's must give way.
case $1 in
  address)
    sanitizers="-fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all"
    runtime=-fno-sanitize-link-c++-runtime
    ;;
  thread)
    sanitizers=-fsanitize=thread
    runtime="-shared-libsan -Wl,-rpath,$(clang++-22 -print-resource-dir)/lib/linux"
    ;;
  *) echo "sanitize.sh: $1 is neither address nor thread" >&2 && exit 2 ;;
esac
export TENON_BUILD=${TENON_BUILD:-$root/build}/sanitize-$1
shift

# Without optimization, since building takes far longer than running.
export CXX=clang++-22 CXXFLAGS="-O0 -gline-tables-only -DTENON_SANITIZED $sanitizers"
export LDFLAGS="$sanitizers $runtime"
# Some tests ask for more memory than there is, and some fork while the workers run.
export ASAN_OPTIONS=allocator_may_return_null=1:detect_stack_use_after_return=1 UBSAN_OPTIONS=print_stacktrace=1
export TSAN_OPTIONS=allocator_may_return_null=1:die_after_fork=0:halt_on_error=1

if (($# == 0)); then
  # Not those that only run a compiler, the examples, or the one that always has ThreadSanitizer.
  mapfile -t tests < <("$root/tests/run.sh" --list --no-rebuild | sed -nE 's|^tenon:(\w+/\w+)$|\1|p' |
    grep -vE '^(install|examples)/|two_threads')
  set -- "${tests[@]:?no test was listed}"
fi
# The sanitizers' fixed memory map clashes with the address randomisation of recent kernels.
exec setarch -R "$root/tests/run.sh" --timeout-multiplier 4 "$@"
