"""Times cases of the suite in one process, then in two at once on the same two cores.

Usage: sharing.py SUITE_PROGRAM [CASE...]. A fair share is 0.5 of the speed alone.
"""

import json
import os
import statistics
import subprocess
import sys

ROUNDS = 3
SECONDS = 0.5


def start(program: str, case: str, seconds: float) -> subprocess.Popen:
    options = [f"--benchmark_filter=^{case}/", f"--benchmark_min_time={seconds}", "--benchmark_format=json"]
    return subprocess.Popen([program, *options], stdout=subprocess.PIPE, env=os.environ | {"OMP_NUM_THREADS": "2"})


def microseconds(process: subprocess.Popen) -> float:
    return json.loads(process.communicate()[0])["benchmarks"][0]["real_time"]


def beside_another(program: str, case: str) -> float:
    """The other outlasts the timed one, which so never has the cores to itself."""
    with start(program, case, 3600) as other:
        try:
            return microseconds(start(program, case, SECONDS))
        finally:
            other.kill()


def main() -> None:
    program, *cases = sys.argv[1:]
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    for case in cases or ["cnn/1", "train_mlp/128", "resnet18/1"]:
        times = [(microseconds(start(program, case, SECONDS)), beside_another(program, case)) for _ in range(ROUNDS)]
        alone, shared = (statistics.median(column) for column in zip(*times, strict=True))
        print(f"{case}: {alone:.0f} us alone, {shared:.0f} us beside another: {alone / shared:.2f} of the speed")


if __name__ == "__main__":
    main()
