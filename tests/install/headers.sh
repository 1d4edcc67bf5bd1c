#!/usr/bin/env bash
# Checks that each header compiles alone, and that two files that include them all link together.
# Usage: headers.sh CLANG FLAG...
set -euo pipefail
cd "$(dirname "$0")/../../include"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
clang=$1
flags=("${@:2}" -Wall -Wextra -Wpedantic -Werror)
for folder in $(pkg-config --cflags-only-I mpi-cxx); do flags+=(-isystem "${folder#-I}"); done
mapfile -t headers < <(find tenon -name '*.hpp' ! -name '*_macros.hpp' | sort)

# Eigen takes most of the time, so it is precompiled for the headers that bring it, directly or through others.
echo '#include <Eigen/Core>' >"$work/eigen.hpp"
"$clang" "${flags[@]}" -fpch-instantiate-templates -x c++-header "$work/eigen.hpp" -o "$work/eigen.pch"
echo '<Eigen/Core>' >"$work/with_eigen"
while grep -lFf "$work/with_eigen" "${headers[@]}" | sed 's/.*/<&>/' | grep -vxFf "$work/with_eigen" >"$work/more"; do
  cat "$work/more" >>"$work/with_eigen"
done

failures=0
for header in "${headers[@]}"; do
  precompiled=()
  if grep -qxF "<$header>" "$work/with_eigen"; then precompiled=(-include-pch "$work/eigen.pch"); fi
  "$clang" "${flags[@]}" "${precompiled[@]}" -fsyntax-only -x c++ - <<<"#include <$header>" ||
    failures=$((failures + 1))
done
echo "${#headers[@]} headers, $failures that do not compile alone"

printf '#include <%s>\n' "${headers[@]}" >"$work/all.cpp"
g++ "${flags[@]}" -fPIC -c "$work/all.cpp" -o "$work/first.o"
cp "$work/first.o" "$work/second.o"
g++ -shared "$work/first.o" "$work/second.o" -o "$work/both.so"
((failures == 0))
