"""TensorBoard reads a resumed run, and Graphviz shows awkward names as they are. Usage: viewers_test.py VIEWED"""

import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from safetensors.numpy import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def check_events(folder, validation_losses):
    training, validation = (
        EventAccumulator(str(folder / "run" / name), {"histograms": 0}).Reload() for name in ("training", "validation")
    )
    steps = [point.step for point in training.Scalars("accuracy")]
    assert steps == [4, 8, 12, 16, 20, 24], steps
    points = validation.Scalars("loss")
    assert [point.step for point in points] == [8, 16, 24]
    np.testing.assert_allclose([point.value for point in points], validation_losses, rtol=1e-7)

    weights = load_file(folder / "model.safetensors")["hidden/W"].astype(np.float64)
    histogram = training.Histograms("hidden/W")[-1].histogram_value
    counts, edges = np.histogram(weights, 30)
    assert list(histogram.bucket) == list(counts)
    np.testing.assert_allclose(histogram.bucket_limit, edges[1:], atol=1e-12)
    np.testing.assert_allclose([histogram.sum, histogram.sum_squares], [weights.sum(), (weights**2).sum()])


def check_drawing(folder):
    drawn = subprocess.run(["dot", "-Tsvg", folder / "graph.dot"], capture_output=True, check=True)
    assert not drawn.stderr, drawn.stderr
    texts = [element.text for element in ElementTree.fromstring(drawn.stdout).findall(".//{*}text")]
    for name in ('<b>"scope"<', "b> \\G", "a -> b; &amp; {\\N|é}\\x0a\\"):
        assert name in texts, (name, texts)


with tempfile.TemporaryDirectory() as scratch:
    printed = subprocess.run([sys.argv[1], scratch], stdout=subprocess.PIPE, check=True).stdout
    check_events(Path(scratch), [float(line) for line in printed.split()])
    check_drawing(Path(scratch))
