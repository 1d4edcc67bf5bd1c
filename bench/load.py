"""Times loading ResNet-18 here and with safetensors in Python. Usage: load.py PATH_OF_THE_LOAD_PROGRAM

Each figure is the median over fresh processes, which take turns, with the file in the page cache.
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROUNDS = 7


def time_python(weights: str) -> dict[str, float]:
    import timm
    import torch
    from safetensors.torch import load_file

    # Like a model just built in Tenon, this one has not yet written to its weights' memory.
    with torch.device("meta"):
        model = timm.create_model("resnet18")
    model.to_empty(device="cpu")

    def load() -> float:
        start = time.perf_counter()
        # Alone, load_file only maps the file. The weights are read as the model takes them.
        model.load_state_dict(load_file(weights))
        return 1000 * (time.perf_counter() - start)

    times = {"first_ms": load(), "again_ms": statistics.median(load() for _ in range(21))}
    start = time.perf_counter()
    load_file(weights)
    return times | {"map_ms": 1000 * (time.perf_counter() - start)}


def compare(program: str) -> None:
    from huggingface_hub import hf_hub_download

    weights = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    size = len(Path(weights).read_bytes())
    commands = {"tenon": [program, weights], "python": [sys.executable, __file__, "--python", weights]}
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in commands}
    for _ in range(ROUNDS):
        for name, command in commands.items():
            runs[name].append(json.loads(subprocess.check_output(command)))

    medians = {name: {key: statistics.median(run[key] for run in own) for key in own[0]} for name, own in runs.items()}
    for name, median in medians.items():
        print(f"{name:7} first load {median['first_ms']:6.1f} ms, later loads {median['again_ms']:6.1f} ms")
    print(f"Python's load_file alone, which reads no weights, takes {medians['python']['map_ms']:.1f} ms.")
    first, again = medians["tenon"]["peak_bytes"], medians["tenon"]["peak_again_bytes"]
    print(f"The file has {size / 1e6:.1f} MB. Tenon's whole process peaks at {first / size:.2f} times that,")
    print(f"and at {again / size:.2f} times when it loads over weights that it already holds.")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--python", path]:
            print(json.dumps(time_python(path)))
        case [path]:
            compare(path)
        case _:
            sys.exit(__doc__)
