#!/usr/bin/env bash
# Runs tests/platform.sh on Eigen 5 and the latest Boost, from conda-forge. Needs micromamba.
# Usage: latest_libraries.sh DIRECTORY [TEST_FILE...]. The libraries are installed in DIRECTORY.
set -euo pipefail
prefix=$1
[[ -d $prefix/include/eigen3 ]] || micromamba create -q -y -p "$prefix" -c conda-forge 'eigen>=5' libboost-headers
grep -h '^#define \(EIGEN_VERSION_STRING\|BOOST_LIB_VERSION\)' "$prefix"/include/{eigen3/Eigen/Version,boost/version.hpp}
EIGEN=$prefix/include/eigen3 BOOST=$prefix/include CXXFLAGS=-march=native exec "$(dirname "$0")/../platform.sh" "${@:2}"
