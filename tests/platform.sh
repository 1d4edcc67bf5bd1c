#!/usr/bin/env bash
# Builds and runs the kernel tests and the core's unit tests with another toolchain, with warnings as errors.
# Usage: platform.sh [TEST_FILE...]. It needs no compiled library, so a cross compiler is enough.
#   CXX, CXXFLAGS   the compiler, and flags such as -march=native
#   EIGEN, BOOST    the folders that hold Eigen/ and boost/, if they are not the system's
#   RUNNER          what runs the programs, such as `qemu-aarch64 -L /usr/aarch64-linux-gnu`
set -euo pipefail
tests=$(cd "$(dirname "$0")" && pwd)
(($# > 0)) || set -- "$tests"/{kernels,array,core,data,graph,layers,nested,ops,plan,train,variables}/*_test.cpp
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

read -ra runner <<<"${RUNNER:-}"
read -ra compiler <<<"${CXX:-g++} ${CXXFLAGS:-}"
compiler+=(-std=c++23 -Wall -Wextra -Wpedantic -Werror -pthread -I"$tests/../include" -I"$tests"
  -isystem "${EIGEN:-$(pkg-config --variable=prefix eigen3)/include/eigen3}" ${BOOST:+-isystem "$BOOST"}
  -D_GLIBCXX_ASSERTIONS "-DTENON_REFERENCE_FOLDER=\"$tests/reference/data\"")

# Boost.Test's macros use __COUNTER__, which clang calls an extension.
[[ ${compiler[0]} != *clang* ]] || compiler+=(-Wno-c2y-extensions)

"${compiler[0]}" --version | sed -n 1p
printf '#define BOOST_TEST_MODULE tenon\n#include <boost/test/included/unit_test.hpp>\n' >"$work/main.cpp"
for source in "$work/main.cpp" "$tests"/support/{malloc_counter,reference}.cpp; do
  "${compiler[@]}" -c "$source" -o "$work/$(basename "$source").o"
done
cp "$tests/support/pch/precompiled.hpp" "$work"
"${compiler[@]}" -c -x c++-header "$work/precompiled.hpp" -o "$work/precompiled.hpp.gch"

failures=0
for source in "$@"; do
  # Only the kernels are worth the time that optimization takes.
  options=(-include "$work/precompiled.hpp")
  [[ $source != *kernels_test.cpp ]] || options=(-O2)
  if "${compiler[@]}" "${options[@]}" "$source" "$work"/*.o -o "$work/test" && "${runner[@]}" "$work/test"; then
    echo "ok: ${source#"$tests/"}"
  else
    echo "FAILED: ${source#"$tests/"}"
    failures=$((failures + 1))
  fi
done
echo "$(($# - failures)) passed, $failures failed"
((failures == 0))
