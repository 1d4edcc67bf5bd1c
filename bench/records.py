"""Reads and parses Criteo-like Examples with Tenon and with TensorFlow, in turns on one file.

Usage: records.py PROGRAM [--records N] [--rounds N], where PROGRAM is the build of `records.cpp`.
Each record has 13 floats, 26 integers and a label. Every pass must find the same records and sum of labels.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf

FLOATS = [f"I{i}" for i in range(1, 14)]
INTEGERS = [f"C{i}" for i in range(1, 27)] + ["label"]
SPEC = {name: tf.io.FixedLenFeature([], tf.float32 if name in FLOATS else tf.int64) for name in FLOATS + INTEGERS}
Totals = tuple[int, int]


def write_records(path: Path, count: int) -> Totals:
    random = np.random.default_rng(0)
    floats = np.log1p(random.exponential(20, (count, 13)))
    vocabularies = np.append(np.logspace(1, 7, 26).round(), 2).astype(np.int64)
    integers = random.integers(0, vocabularies, (count, 27))
    example = tf.train.Example()
    lists = [example.features.feature[name].float_list.value for name in FLOATS]
    lists += [example.features.feature[name].int64_list.value for name in INTEGERS]
    with tf.io.TFRecordWriter(str(path)) as writer:
        for some, more in zip(floats, integers, strict=True):
            for values, value in zip(lists, some.tolist() + more.tolist(), strict=True):
                values[:] = [value]
            writer.write(example.SerializeToString(deterministic=True))
    return count, int(integers[:, -1].sum())


def tensorflow_pass(path: Path, calls: int, tunes: bool) -> Callable[[], Totals]:
    """A pass that stays inside TensorFlow, with `calls` batches parsed at a time."""
    records = tf.data.TFRecordDataset(str(path), buffer_size=8 << 20).batch(1024)
    parsed = records.map(lambda batch: tf.io.parse_example(batch, SPEC), calls, deterministic=False).prefetch(calls)
    options = tf.data.Options()
    options.autotune.enabled = tunes

    def add(totals: tuple[tf.Tensor, tf.Tensor], batch: dict[str, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        return totals[0] + tf.size(batch["label"], tf.int64), totals[1] + tf.reduce_sum(batch["label"])

    reduce = tf.function(lambda: parsed.with_options(options).reduce((np.int64(0), np.int64(0)), add))

    def run() -> Totals:
        count, labels = reduce()
        return int(count), int(labels)

    run()
    return run


def tenon_passes(program: str, path: Path, expected: Totals) -> Iterator[tuple[str, float, int]]:
    """Each pipeline's name and seconds, and the peak memory so far in KiB."""
    for line in subprocess.check_output([program, path], text=True).splitlines():
        name, seconds, count, labels, peak = line.split(",")
        assert (int(count), int(labels)) == expected, line
        yield name, float(seconds), int(peak)


def compare_speed(program: str, path: Path, expected: Totals, rounds: int) -> None:
    cores = len(os.sched_getaffinity(0))
    peers = {
        "autotuned": tensorflow_pass(path, tf.data.AUTOTUNE, True),
        f"{cores} calls": tensorflow_pass(path, cores, False),
        f"{2 * cores} calls": tensorflow_pass(path, 2 * cores, False),
    }
    rates = defaultdict(list)
    for _ in range(rounds):
        for name, run in peers.items():
            start = time.perf_counter()
            assert run() == expected
            rates[f"TensorFlow {tf.__version__}, {name}"].append(expected[0] / (time.perf_counter() - start))
        for name, seconds, _ in tenon_passes(program, path, expected):
            rates[f"Tenon, {name}"].append(expected[0] / seconds)
    medians = {name: statistics.median(each) for name, each in rates.items()}
    best_peer = max(rate for name, rate in medians.items() if name.startswith("TensorFlow"))
    for name, rate in medians.items():
        print(f"{name:36} {rate:12,.0f} records/s {rate / best_peer:5.1f}x")


def compare_memory(program: str, path: Path, expected: Totals) -> None:
    larger = path.with_name("larger")
    with larger.open("wb") as joined:
        for _ in range(10):
            with path.open("rb") as part:
                shutil.copyfileobj(part, joined)
    for file, totals in [(path, expected), (larger, (10 * expected[0], 10 * expected[1]))]:
        peak = max(peak for _, _, peak in tenon_passes(program, file, totals))
        print(f"Tenon's peak memory on {file.stat().st_size / 1e6:,.0f} MB: {peak / 1024:.1f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--records", type=int, default=200_000)
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "records"
        expected = write_records(path, arguments.records)
        compare_speed(arguments.program, path, expected, arguments.rounds)
        compare_memory(arguments.program, path, expected)


if __name__ == "__main__":
    main()
