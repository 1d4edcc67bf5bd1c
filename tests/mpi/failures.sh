#!/usr/bin/env bash
# Checks that a failure on one rank ends the whole job with an error, and that its checkpoint resumes on other ranks.
# Usage: failures.sh MPIRUN_HERE PROGRAM
set -euo pipefail
mpirun=$1
program=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Usage: job RANKS HOW FOLDER
job() { timeout -k 5 60 "$mpirun" "$1" "$program" job "$2" "$work/$3" >"$work/log" 2>&1; }
complain() { cat "$work/log" && echo "FAILED: $1" && exit 1; }
says() { grep -qF -- "$1" "$work/log" || complain "the job did not say: $1"; }

fails() {
  local status=0 started=$SECONDS
  job "$@" || status=$?
  ((status != 0)) || complain "$2 ended without an error"
  ((SECONDS - started < 60)) || complain "$2 hung"
}

# Usage: resumes RANKS HOW FOLDER FIRST_STEP. A rank that throws saves step 7; after a kill, step 6 is the last saved.
resumes() {
  job "$@" || complain "$3 did not resume"
  [[ $(grep -c "from step $4: matches" "$work/log") == "$1" ]] || complain "$3 did not go on from step $4 on every rank"
}

fails 3 differ different
says 'the variable extra is missing on rank 0 but float [2] on rank 2'
[[ ! -e $work/different ]] || complain 'ranks that differ began to train'

fails 2 throw thrown
says 'job: the disk is on fire'
resumes 3 finish thrown 8

fails 3 kill killed
resumes 2 finish_in_host killed 7

fails 3 throw_in_host caught
says 'job: the disk is on fire'
says 'rank 2 has left while rank 0 still needs it'
resumes 1 finish caught 8

# The limit is the smaller of OMP_NUM_THREADS and the rank's cores.
if (($(nproc) > 1)); then
  fails 1 thread_level_single unused
  says 'MPI_THREAD_SINGLE, but a rank has several cores'
fi
fails 1 thread_level_funneled unused
says 'MPI_THREAD_FUNNELED, so only the thread that initialized MPI may call it'
