#!/usr/bin/env bash
# Checks that two shared libraries, built for different instruction sets, do not disturb each other in one process.
# Usage: plugins.sh COMPILER FLAG...
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
compiler=("$@" -Wall -Wextra -Wpedantic -Werror -pthread)
export OMP_NUM_THREADS=3

"${compiler[@]}" "$here/host.cpp" -ldl -o host
for visibility in default hidden; do
  library=("${compiler[@]}" -shared -fPIC -fvisibility="$visibility" "$here/plugin.cpp")
  "${library[@]}" -DWIDTH=50 -o narrow.so
  "${library[@]}" -DWIDTH=90 -march=native -o wide.so
  narrow=$(./host ./narrow.so)
  wide=$(./host ./wide.so)
  ./host ./narrow.so ./wide.so "$narrow" "$wide"
  ./host ./wide.so ./narrow.so "$wide" "$narrow"
  echo "With $visibility visibility, each gives the loss that it gives alone: $narrow and $wide"
done
