#!/usr/bin/env bash
# Fuzzes the file readers under AddressSanitizer and UBSan. Usage: run.sh [TARGET...], or all of them.
#   FUZZ_SECONDS   for each target (600)
#   FUZZ_JOBS      targets at once (one a core)
# The corpus, each target's log and any input that fails stay in build/fuzz.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work=${TENON_BUILD:-$root/build}/fuzz
all=(example csv run_checkpoint safetensors checkpoint npz tfrecord npy idx)
(($# > 0)) || set -- "${all[@]}"

"$root/examples/install_packages.sh" clang-22 libclang-rt-22-dev pkg-config libeigen3-dev libboost-dev zlib1g-dev \
  nlohmann-json3-dev libprotozero-dev libzip-dev libisal-dev libcsv-dev libfarmhash-dev

mkdir -p "${all[@]/#/$work/corpus/}"
if [[ ! -x $work/fuzzer || -n $(find "$root/include" "$root/tests/fuzz" -name '*pp' -newer "$work/fuzzer") ]]; then
  clang++-22 -std=c++23 -O1 -gline-tables-only -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
    -D_GLIBCXX_ASSERTIONS -I"$root/include" -isystem "$(pkg-config --variable=prefix eigen3)/include/eigen3" \
    "$root/tests/fuzz/fuzzer.cpp" -o "$work/fuzzer" -lzip -lz -lisal -lcsv -lfarmhash
fi

# In memory, since a save waits for the disk.
scratch=$(mktemp -d -p /dev/shm)
trap 'rm -rf "$scratch"' EXIT
fixtures=$root/tests/io/fixtures
cp "$fixtures"/safetensors/*.safetensors "$work/corpus/safetensors"
cp "$fixtures"/safetensors/mlp.safetensors "$work/corpus/checkpoint"
cp "$fixtures"/npy/*.npy "$work/corpus/npy"
cp "$fixtures"/npy/*.npz "$work/corpus/npz"
cp "$fixtures"/tfrecord/*.tfrecord* "$work/corpus/tfrecord"
cp "$fixtures"/tfrecord/*.tfrecord "$work/corpus/example"
# The sanitizers' fixed memory map clashes with the address randomisation of recent kernels.
TMPDIR=$scratch TENON_SEEDS=$work/corpus setarch -R "$work/fuzzer"

fuzz() {
  local log=$work/$1.log verdict=ok TIMEFORMAT='%0U s user, %0S s system'
  { time TMPDIR=$scratch TENON_FUZZ=$1 setarch -R "$work/fuzzer" "$work/corpus/$1" -artifact_prefix="$work/$1-" \
    -max_total_time="${FUZZ_SECONDS:-600}" -max_len=8192 -timeout=120 -rss_limit_mb=1024 -malloc_limit_mb=64; } \
    2>"$log" || verdict="FAILED, see $log"
  echo "$1: $verdict: $(grep -aoE '^#[0-9]+.*cov: [0-9]+' "$log" | tail -1 | tr -s '\t ' ' '); $(tail -1 "$log")"
  [[ $verdict == ok ]]
}
# A long quarantine and deep traces of every allocation would cost more than the readers do.
export ASAN_OPTIONS=quarantine_size_mb=16:malloc_context_size=5 UBSAN_OPTIONS=print_stacktrace=1
export -f fuzz
export work scratch
printf '%s\n' "$@" | xargs -P "${FUZZ_JOBS:-$(nproc)}" -I{} bash -c 'fuzz {}'
