#!/usr/bin/env bash
# Runs ranks on this machine alone with Open MPI, over shared memory, however few its cores.
# Usage: mpirun_here.sh RANKS [MPIRUN OPTION...] PROGRAM [ARGUMENT...]
set -euo pipefail
exec mpirun --allow-run-as-root --oversubscribe --bind-to none --host localhost \
  --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo -n "$@"
