#!/usr/bin/env bash
# Runs Python with the packages of requirements.txt, or of TENON_REQUIREMENTS. Usage: python.sh ARGUMENTS...
# TENON_PYTHON names an interpreter that has them. Without it, they go into a virtual environment in the build folder.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
export PYTHONDONTWRITEBYTECODE=1
[[ -z ${TENON_PYTHON:-} ]] || exec "$TENON_PYTHON" "$@"

requirements=${TENON_REQUIREMENTS:-$here/requirements.txt}
environment=${TENON_BUILD:-$here/../../build}/python/$(basename "$(dirname "$requirements")")
mkdir -p "$environment"
(
  flock 9 # tests may start side by side
  if ! cmp -s "$requirements" "$environment/installed.txt"; then
    "$here/../../examples/install_packages.sh" graphviz
    python3 -m venv "$environment"
    "$environment/bin/python" -m pip install --quiet --requirement "$requirements"
    cp "$requirements" "$environment/installed.txt"
  fi
) 9>"$environment/lock"
exec "$environment/bin/python" "$@"
