#!/usr/bin/env bash
# Builds and runs the quick start.
# Usage: quickstart.sh [FOLDER with Fashion-MNIST's four IDX files [RUN_FOLDER]]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
build=$root/build-quickstart

# shellcheck source=examples/toolchain.sh
source "$root/examples/toolchain.sh"
packages=(libeigen3-dev libboost-dev zlib1g-dev nlohmann-json3-dev libprotozero-dev
  libzip-dev libisal-dev libcsv-dev libfarmhash-dev libstb-dev libexif-dev)
(($# > 0)) || packages+=(dataset-fashion-mnist)
"$root/examples/install_packages.sh" "${packages[@]}"

[[ -f $build/build.ninja ]] || meson setup "$build" "$root" -Dtests=disabled -Dbenchmarks=disabled
ninja -C "$build" examples/quickstart
exec "$build/examples/quickstart" "${1:-/usr/share/datasets/fashion-mnist}" "${2:-$root/runs/quickstart}"
