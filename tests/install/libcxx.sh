#!/usr/bin/env bash
# Builds and runs host_macros.cpp with clang and libc++. Usage: libcxx.sh CLANG FLAG...
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# Static, since Debian's shared libc++ is older than its headers for clang 22.
"$@" -stdlib=libc++ -static-libstdc++ -Wall -Wextra -Wpedantic -Werror -pthread "$(dirname "$0")/host_macros.cpp" \
  -l:libc++abi.a -lzip -lz -lisal -lcsv -lfarmhash -o "$work/program"
"$work/program" "$work/model.safetensors"
