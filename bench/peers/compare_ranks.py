"""Puts two ranks beside one, and beside PyTorch's two: `compare_ranks.py PROGRAM [ROUNDS]`.

The contenders take turns, and a ratio is the median of the rounds' own ratios, so a slow spell spoils one round only.
"""

import statistics
import subprocess
import sys
from pathlib import Path

BATCHES = ["64", "128"]
HERE = Path(__file__).resolve().parent
MPIRUN = str(HERE.parents[1] / "examples/mpirun_here.sh")


def times_of(command: list[str]) -> list[float]:
    output = subprocess.run([*command, *BATCHES], check=True, stdout=subprocess.PIPE, text=True, timeout=300).stdout
    return [float(line) for line in output.split()]


def ratio(slower: tuple[float, ...], faster: tuple[float, ...]) -> str:
    ratios = [a / b for a, b in zip(slower, faster, strict=True)]
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def main(program: str, rounds: str = "7") -> None:
    commands = [[MPIRUN, "1", program], [MPIRUN, "2", program], [sys.executable, "-B", str(HERE / "ddp.py")]]
    results = [[times_of(command) for command in commands] for _ in range(int(rounds))]
    print("| Global batch | One rank | Two ranks | PyTorch, two ranks | Over one rank | Over PyTorch |")
    print("|--:|--:|--:|--:|--:|--:|")
    for place, batch in enumerate(BATCHES):
        one, two, peer = zip(*([times[place] for times in result] for result in results), strict=True)
        medians = " | ".join(f"{statistics.median(times):,.0f}" for times in (one, two, peer))
        print(f"| {batch} | {medians} | {ratio(one, two)} | {ratio(peer, two)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
