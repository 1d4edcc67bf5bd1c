#!/usr/bin/env bash
# Checks what Tenon needs of the program around it. Usage: host_program.sh COMPILER FLAG...
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
compiler=("$@" -Wall -Wextra -Wpedantic -Werror -pthread)

# A plug-in with hidden visibility unloads.
"${compiler[@]}" -shared -fPIC -fvisibility=hidden "$here/plugin.cpp" -o plugin.so
"${compiler[@]}" "$here/unloading_host.cpp" -o unloading_host
./unloading_host ./plugin.so

[[ $(uname -m) == x86_64 ]] || exit 0

# Files with different instruction sets neither link into one program, nor load into one that shares their symbols.
echo '#include <tenon/kernels/instruction_set.hpp>' >part.cpp
echo 'int main() {}' | cat part.cpp - >main.cpp
"${compiler[@]}" main.cpp part.cpp -o same
./same
"${compiler[@]}" -march=x86-64-v3 -fPIC -c part.cpp
if "${compiler[@]}" main.cpp part.o -o mixed 2>error.log; then exit 1; fi
grep -q tenon_needs_the_same_instruction_set_in_every_file error.log

"${compiler[@]}" -march=x86-64-v2 -fPIC -shared part.cpp -o libpart.so
"${compiler[@]}" main.cpp -Wl,--no-as-needed ./libpart.so -o linked
if ./linked 2>error.log; then exit 1; fi
grep -q 'built for sse4 is linked to kernels for sse2' error.log
