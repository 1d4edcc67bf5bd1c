#!/usr/bin/env bash
# Times two one-thread ranks beside one, and beside PyTorch's DistributedDataParallel. An argument sets the rounds.
# TENON_PYTHON may name a Python that already has PyTorch.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
build=$root/build-ranks
# shellcheck source=examples/toolchain.sh
source "$root/examples/toolchain.sh"
"$root/examples/install_packages.sh" libeigen3-dev libboost-dev libbenchmark-dev libopenmpi-dev openmpi-bin

[[ -f $build/build.ninja ]] || meson setup "$build" "$root" -Dtests=disabled -Dbenchmarks=enabled -Dmpi=enabled
ninja -C "$build" bench/ranks

python=${TENON_PYTHON:-$build/peers/bin/python}
if [[ -z ${TENON_PYTHON:-} ]]; then
  python3 -m venv "$build/peers"
  "$python" -m pip install -q torch numpy
fi
exec "$python" -B "$root/bench/peers/compare_ranks.py" "$build/bench/ranks" "$@"
