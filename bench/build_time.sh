#!/usr/bin/env bash
# Builds each source given, or those in programs/, and prints the compiler's time and memory and the stripped size.
# The time is user CPU time, in units of a file that only includes <Eigen/Core> and <boost/hana.hpp>. Each time is the
# least of RUNS runs, taken in turn with the unit's. LIBS names the libraries that a source needs.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
"$root/examples/install_packages.sh" time
(($# > 0)) || set -- "$root"/bench/programs/*.cpp
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
printf '#include <Eigen/Core>\n#include <boost/hana.hpp>\n' >"$work/unit.cpp"
read -ra eigen < <(pkg-config --cflags eigen3)
read -ra libraries <<<"${LIBS:-}"
compiler=("${CXX:-g++}" -std=c++23 -O3 -march=native -pthread "${eigen[@]}" -I"$root/include")

# Adds a line of seconds and KiB to the file $2.
measure() { command time -f '%U %M' -a -o "$2" "${compiler[@]}" -c "$1" -o "$work/out.o"; }
least() { sort -n "$1" | sed -n 1p; }

for source in "$@"; do
  rm -f "$work"/{unit,own}
  for _ in $(seq "${RUNS:-3}"); do
    measure "$work/unit.cpp" "$work/unit"
    measure "$source" "$work/own"
  done
  "${compiler[@]}" -s "$work/out.o" "${libraries[@]}" -o "$work/program"
  echo "$(least "$work/unit") $(least "$work/own") $(wc -c <"$work/program")" | awk -v name="$(basename "$source")" '{
    printf "%s: %.1f s, %.2f units of %.2f s; ", name, $3, $3 / $1, $1
    printf "%.0f MB to compile; %.0f KB stripped\n", $4 * 1024 / 1e6, $5 / 1e3
  }'
done
