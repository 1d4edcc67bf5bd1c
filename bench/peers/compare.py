"""Times Tenon and its peers on the speed suite, case by case, and prints a Markdown table of the ratios."""

import argparse
import json
import math
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

PEERS = ["pytorch", "torch.compile", "onnxruntime", "openvino", "jax"]


@dataclass
class Timing:
    us: float
    kib: int = 0
    flop: float = 0


@dataclass
class Row:
    case: str
    tenon: Timing
    peers: dict[str, Timing]

    @property
    def fastest(self) -> str:
        return min(self.peers, key=lambda peer: self.peers[peer].us)

    @property
    def ratio(self) -> float:
        return self.peers[self.fastest].us / self.tenon.us


def output_of(*command: object) -> str:
    # These two make a current OpenBLAS choose slow kernels.
    environment = {
        key: value for key, value in os.environ.items() if key not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    }
    return subprocess.run(
        [str(word) for word in command], stdout=subprocess.PIPE, text=True, check=True, env=environment
    ).stdout


def time_benchmark(suite: Path, name: str) -> Timing:
    options = [
        "--benchmark_format=json",
        "--benchmark_repetitions=5",
        "--benchmark_min_time=0.1",
        "--benchmark_min_warmup_time=1",
    ]
    runs = json.loads(output_of(suite, f"--benchmark_filter=^{name}/", *options))["benchmarks"]
    median = next(run for run in runs if run.get("aggregate_name") == "median")
    return Timing(median["real_time"], int(median.get("peak_kib", 0)), median.get("flop", 0))


def time_peer(case: str, peer: str) -> Timing | None:
    figures = json.loads(output_of(sys.executable, Path(__file__).with_name("peers.py"), case, peer).splitlines()[-1])
    return Timing(**figures) if figures else None


def cases_of(program: Path) -> list[str]:
    """Those that the peers have too: `mlp/256/real_time` is `mlp_b256`."""
    names = [line.split("/") for line in output_of(program, "--benchmark_list_tests").splitlines()]
    return [f"{name[0]}_b{name[1]}" for name in names if len(name) == 3 and not name[0].startswith("stream_")]


def measure(suite: Path, case: str, peers: list[str]) -> Row:
    """Tenon runs before and after the peers, and its time is the mean of the two."""
    name = "/".join(case.rsplit("_b", 1))
    before = time_benchmark(suite, name)
    usable = [peer for peer in peers if not case.startswith("train_") or peer not in ("onnxruntime", "openvino")]
    timings = {peer: timing for peer in usable if (timing := time_peer(case, peer))}
    if case == "policy_b1":
        timings["eigen"] = time_benchmark(suite, "policy_on_eigen")
    after = time_benchmark(suite, name)
    return Row(case, Timing((before.us + after.us) / 2, after.kib, after.flop), timings)


def figure(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}"


def table_line(row: Row, peers: list[str], peak: float) -> str:
    times = [figure(row.peers[peer].us) if peer in row.peers else "" for peer in peers]
    share = row.tenon.flop / row.tenon.us / peak
    memory = ""
    if row.case.startswith("train_") and "pytorch" in row.peers:
        memory = f"{row.tenon.kib / 1024:.1f} / {row.peers['pytorch'].kib / 1024:.1f}"
    cells = [row.case, figure(row.tenon.us), *times, f"{row.ratio:.2f}", f"{share:.0%}", memory]
    return "| " + " | ".join(cells) + " |"


def chart(rows: list[Row]) -> str:
    left, line = 170, 24
    scale = 400 / max(2, *(row.ratio for row in rows))
    height = line * len(rows) + 70
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{height}" style="font:13px sans-serif">',
        f'<rect width="760" height="{height}" fill="white"/>',
        f'<text x="{left}" y="20">Times as fast as the fastest peer</text>',
    ]
    for mark in (1, 2):
        x = left + mark * scale
        parts.append(f'<path d="M{x:.0f} 30V{height - 28}" stroke="#ccc"/>')
        parts.append(f'<text x="{x:.0f}" y="{height - 10}" text-anchor="middle">{mark}x</text>')
    for index, row in enumerate(rows):
        y, width = 36 + index * line, row.ratio * scale
        colour = "#2a6fb0" if row.ratio >= 1 else "#c0504d"
        parts.append(f'<text x="{left - 8}" y="{y + 13}" text-anchor="end">{row.case}</text>')
        parts.append(f'<rect x="{left}" y="{y}" width="{width:.0f}" height="17" fill="{colour}"/>')
        parts.append(f'<text x="{left + width + 6:.0f}" y="{y + 13}">{row.ratio:.2f}x {row.fastest}</text>')
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path, help="the program built from suite.cpp or wide.cpp")
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--peers", default=",".join(PEERS))
    parser.add_argument("--chart", type=Path, help="where to write an SVG chart")
    arguments = parser.parse_args()
    peers = arguments.peers.split(",")

    peak = time_benchmark(arguments.suite, "fma_peak")
    print(f"The FMA peak of all cores is {peak.flop / peak.us / 1000:.0f} GFLOP/s. Times are microseconds a call.\n")
    columns = [*peers, "eigen"]
    print("| " + " | ".join(["Case", "Tenon", *columns, "Ratio", "Of peak", "MiB: Tenon / PyTorch"]) + " |")
    print("|---|" + "--:|" * (len(columns) + 4))
    rows = []
    for case in arguments.cases or cases_of(arguments.suite):
        rows.append(measure(arguments.suite, case, peers))
        print(table_line(rows[-1], columns, peak.flop / peak.us), flush=True)
    print(f"\nThe geometric mean of the ratios is {math.prod(row.ratio for row in rows) ** (1 / len(rows)):.2f}.")
    if arguments.chart:
        arguments.chart.write_text(chart(rows))


if __name__ == "__main__":
    main()
