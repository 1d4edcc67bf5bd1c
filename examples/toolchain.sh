# shellcheck shell=bash
# Sourced by the scripts that build. Checks the g++ on the PATH, and puts the latest Meson from PyPI before the system's.

require_gcc() {
  local version
  version=$(g++ -dumpversion 2>/dev/null) || version=none
  [[ $version != none ]] && ((${version%%.*} >= 16)) && return
  echo "Tenon needs GCC 16 or later, but the version of the g++ on the PATH is: $version" >&2
  exit 1
}

install_meson() {
  local root environment
  root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
  environment=$root/build-tools
  if [[ ! -x $environment/meson/bin/meson ]]; then
    "$root/examples/install_packages.sh" python3-venv ninja-build pkg-config
    python3 -m venv "$environment/meson"
    "$environment/meson/bin/pip" install --quiet --disable-pip-version-check 'meson>=1.13'
  fi
  # Only Meson goes on the PATH, so that `python3` stays the system's.
  mkdir -p "$environment/bin"
  [[ -L $environment/bin/meson ]] || ln -s ../meson/bin/meson "$environment/bin/meson"
  export PATH=$environment/bin:$PATH
}

require_gcc
install_meson
export CXX=${CXX:-g++}
