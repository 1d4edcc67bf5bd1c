#!/usr/bin/env bash
# Builds and runs the tests. Arguments go to `meson test`: a test's name, or `--suite NAME`.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
build=${TENON_BUILD:-$root/build}

# shellcheck source=examples/toolchain.sh
source "$root/examples/toolchain.sh"
"$root/examples/install_packages.sh" clang-22 libc++-22-dev libc++abi-22-dev libeigen3-dev \
  libboost-dev libboost-test-dev libbenchmark-dev zlib1g-dev nlohmann-json3-dev libprotozero-dev libzip-dev libstb-dev \
  libisal-dev libcsv-dev libfarmhash-dev libturbojpeg0-dev libexif-dev libopenmpi-dev openmpi-bin

[[ -f $build/build.ninja ]] || meson setup "$build" "$root" -Dwerror=true -Dtests=enabled
log=$build/meson-logs/testlog.json
rm -f "$log"
status=0
meson test -C "$build" --print-errorlogs "$@" || status=$?
[[ -f $log ]] || exit "$status"

count() { grep -cE "\"result\": \"($1)\"" "$log" || true; }
skipped=$(count SKIP)
((skipped == 0)) || echo "$skipped skipped"
echo "$(count OK) passed, $(count 'FAIL|TIMEOUT|ERROR|INTERRUPT') failed"
exit "$status"
