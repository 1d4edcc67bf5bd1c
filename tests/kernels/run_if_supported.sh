#!/usr/bin/env bash
# Usage: run_if_supported.sh INSTRUCTION_SET PROGRAM. Meson takes the status 77 for a skip.
case $1 in
  avx2) grep -qw avx2 /proc/cpuinfo || exit 77 ;;
  avx512) grep -qw avx512vl /proc/cpuinfo || exit 77 ;;
esac
exec "$2"
