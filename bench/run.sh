#!/usr/bin/env bash
# Times the speed suite beside its peers, and prints a table of ratios. The chart goes to build-bench/speed.svg.
# Arguments are `--wide` for the wider set of models, then case names, and `--peers pytorch,jax`.
# TENON_PYTHON may name a Python that already has the peers.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
build=$root/build-bench
program=suite
if [[ ${1:-} == --wide ]]; then
  program=wide
  shift
fi
# shellcheck source=examples/toolchain.sh
source "$root/examples/toolchain.sh"
"$root/examples/install_packages.sh" libeigen3-dev libboost-dev libbenchmark-dev python3-dev

[[ -f $build/build.ninja ]] || meson setup "$build" "$root" -Dtests=disabled -Dbenchmarks=enabled
ninja -C "$build" "bench/$program"

python=${TENON_PYTHON:-$build/peers/bin/python}
if [[ -z ${TENON_PYTHON:-} ]]; then
  python3 -m venv "$build/peers"
  "$python" -m pip install -q torch onnx onnxruntime openvino jax optax
fi
exec "$python" -B "$root/bench/peers/compare.py" "$build/bench/$program" "$@" --chart "$build/speed.svg"
