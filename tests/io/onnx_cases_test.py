"""Every exported op passes the checker, and gives Tenon's result in ONNX Runtime. Usage: onnx_cases_test.py PROGRAM"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from checks import onnx_session, require_close


def measure_errors(path, arrays):
    session = onnx_session(path)
    results = session.run(None, {port.name: arrays[port.name] for port in session.get_inputs()})
    return [
        require_close(f"{path.stem} {port.name}", result, arrays[port.name], tolerance=1e-5)
        for port, result in zip(session.get_outputs(), results, strict=True)
    ]


def check(path):
    arrays = dict(np.load(path.with_suffix(".npz")))
    errors = measure_errors(path, arrays)
    # Each output alone too: ONNX Runtime rewrites a node differently when it has a single consumer.
    model = onnx.load(path)
    extractor = onnx.utils.Extractor(model)
    for output in model.graph.output:
        onnx.save(extractor.extract_model([port.name for port in model.graph.input], [output.name]), path)
        errors += measure_errors(path, arrays)
    print(f"{path.stem:32} {len(model.graph.output):3} outputs, off by at most {max(errors):.1e}")


def main(program):
    with tempfile.TemporaryDirectory() as output_directory:
        subprocess.run([program, output_directory], check=True)
        paths = sorted(Path(output_directory).glob("*.onnx"))
        assert paths
        for path in paths:
            check(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
