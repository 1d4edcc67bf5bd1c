#!/usr/bin/env bash
# Builds and runs the project in tests/consumer, which gets Tenon by one route, with warnings as errors.
# Usage: routes.sh subproject|standard|wrap|archive|pkg_config|cmake|bare
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$root/tests/consumer/." "$work"
cd "$work"
mkdir subprojects
warnings=(-Wall -Wextra -Wpedantic -Werror)

runs() { [[ $("$1") == "[0, 1, 1, 0]" ]]; }
runs_on_ranks() { [[ $(timeout 60 "$root/examples/mpirun_here.sh" 2 "$1") == "2 ranks" ]]; }

# Usage: fails_naming WORDS COMMAND...
fails_naming() {
  if "${@:2}" >failure.log 2>&1; then return 1; fi
  grep -E -- "$1" failure.log || { cat failure.log && return 1; }
}

# Runs a command as on a machine that has all the libraries but libzip.
without_libzip() {
  mkdir -p modules
  for folder in $(pkg-config --variable=pc_path pkg-config | tr : ' '); do
    [[ ! -d $folder ]] || find "$folder" -name '*.pc' ! -name libzip.pc -exec ln -sf {} modules \;
  done
  PKG_CONFIG_LIBDIR=$work/modules CMAKE=false "$@"
}

# A repository of the working tree, so that what is not yet committed is checked too.
make_repository() {
  "$root/examples/install_packages.sh" git xz-utils
  mkdir repository
  git -C "$root" ls-files -z --cached --others --exclude-standard |
    tar -C "$root" --null --ignore-failed-read -T - -c | tar -C repository -x
  git -C repository init -q -b main
  git -C repository add .
  git -C repository -c user.name=test -c user.email=test@example.invalid commit -q -m Test
}

install_in() {
  meson setup tenon-build "$root" --prefix="$1"
  meson install -C tenon-build --no-rebuild --quiet
  [[ -z $(find "$1/include" -type f ! -name '*.hpp') ]]
}

route_subproject() {
  ln -s "$root" subprojects/tenon
  without_libzip meson setup build -Dcpp_std=none --force-fallback-for=tenon
  [[ $(grep -c '"file"' build/compile_commands.json) == 1 ]] # Tenon builds nothing of its own
  grep -q -- -march=native build/compile_commands.json
  ninja -C build
  runs build/consumer

  # Unless the consumer asks, its own flags stand.
  sed -i "s/, default_options: \['cpu=native'\]//" meson.build
  meson setup plain --force-fallback-for=tenon
  [[ $(grep -c -- -march plain/compile_commands.json) == 0 ]]
}

# Usage: has_standard VALUE_OF_CPLUSPLUS OVERRIDE_OPTIONS [MESON OPTION...]
has_standard() {
  echo "static_assert(__cplusplus $1);" >standard.cpp
  cat >meson.build <<END
project('standard', 'cpp')
static_library('standard', 'standard.cpp', dependencies: dependency('tenon', fallback: 'tenon'), override_options: [$2])
END
  rm -rf build
  meson setup build --force-fallback-for=tenon -Dtenon:io=disabled -Dtenon:mpi=disabled "${@:3}" >/dev/null
  ninja -C build
}

route_standard() {
  ln -s "$root" subprojects/tenon
  for CXX in g++ clang++-22; do
    export CXX
    has_standard '== 202302' ''
    has_standard '> 202302' '' -Dcpp_std=c++26
    has_standard '> 202302' "'cpp_std=c++26'"
    CXXFLAGS=-std=c++26 has_standard '> 202302' ''
  done
}

route_wrap() {
  make_repository
  printf '[wrap-git]\nurl = file://%s\nrevision = main\n\n[provide]\ndependency_names = tenon, tenon-io\n' \
    "$work/repository" >subprojects/tenon.wrap
  meson setup build -Dfiles=true --force-fallback-for=tenon
  ninja -C build -j1
  runs build/consumer
  runs build/files
  fails_naming 'not available without libzip' without_libzip meson setup lacking -Dfiles=true
  fails_naming 'ERROR.*libzip' without_libzip meson setup asking -Dfiles=true -Dtenon:io=enabled
}

route_archive() {
  make_repository
  meson setup tenon-build repository
  meson dist -C tenon-build --no-tests
  mkdir subprojects/tenon
  tar -xf tenon-build/meson-dist/tenon-*.tar.xz -C subprojects/tenon --strip-components=1
  meson setup build --buildtype=release --force-fallback-for=tenon
  ninja -C build
  runs build/consumer
}

route_pkg_config() {
  install_in "$work/prefix"
  export PKG_CONFIG_PATH=$work/prefix/share/pkgconfig
  read -ra flags < <(pkg-config --cflags --libs tenon)
  g++ -std=c++23 -O2 "${warnings[@]}" consumer.cpp "${flags[@]}" -o consumer
  runs ./consumer
  meson setup build -Dfiles=true -Dranks=true --buildtype=release
  ninja -C build -j1 files ranks
  runs build/files
  runs_on_ranks build/ranks
  without_libzip pkg-config --exists tenon
  fails_naming libzip without_libzip pkg-config --cflags tenon-io
}

route_cmake() {
  install_in "$work/first"
  mv first moved
  local configure=(cmake -G Ninja -S . -DCMAKE_PREFIX_PATH="$work/moved")
  "${configure[@]}" -B build -DFILES=ON -DRANKS=ON
  ninja -C build -j1
  runs build/consumer
  runs build/files
  runs_on_ranks build/ranks
  without_libzip "${configure[@]}" -B core
  fails_naming 'not available without libzip' without_libzip "${configure[@]}" -B lacking -DFILES=ON
  sed -i 's/tenon 0.1/tenon 99/' CMakeLists.txt
  fails_naming 'requested version "99"' "${configure[@]}" -B later
}

route_bare() {
  read -ra flags < <(pkg-config --cflags eigen3)
  flags+=(-I"$root/include" consumer.cpp)
  for compiler in g++ clang++-22; do
    "$compiler" -std=c++23 -O3 -march=native "${warnings[@]}" "${flags[@]}" -o consumer
    runs ./consumer
  done
  fails_naming 'Tenon needs C\+\+23' g++ -std=c++20 -Wfatal-errors -fsyntax-only "${flags[@]}"
  fails_naming 'without -ffast-math' g++ -std=c++23 -ffast-math -Wfatal-errors -fsyntax-only "${flags[@]}"
}

"route_$1"
