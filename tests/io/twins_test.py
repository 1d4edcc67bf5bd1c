"""Weights go from PyTorch to Tenon, on to ONNX Runtime, and back after training. Usage: twins_test.py PROGRAM"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from checks import onnx_session, require_close
from safetensors.torch import load_file, save_file
from torch_models import MODELS


def unsettle(model):
    """Norms and biases start as ones and zeros, which would hide two of them being swapped."""
    for name, values in model.state_dict().items():
        if values.dim() == 1:
            values.mul_(torch.empty_like(values).uniform_(0.8, 1.2))
            if not name.endswith("running_var"):
                values.add_(0.05 * torch.randn_like(values))


@torch.no_grad()
def check(program, name, model, x, folder):
    unsettle(model.eval())
    channels_last = np.ascontiguousarray(x.permute(0, 2, 3, 1) if x.dim() == 4 else x)
    np.save(folder / "x.npy", channels_last)
    save_file(model.state_dict(), folder / "theirs.safetensors")
    subprocess.run([program, name, folder], check=True)

    expected = model(x).numpy()
    loaded = require_close(f"{name} loaded", np.load(folder / "y.npy"), expected)
    session = onnx_session(folder / "model.onnx")
    assert session.get_inputs()[0].shape[0] == session.get_outputs()[0].shape[0] == "batch"
    exported = require_close(f"{name} exported", session.run(None, {"x": channels_last})[0], expected)
    require_close(f"{name} exported, one example", session.run(None, {"x": channels_last[:1]})[0], expected[:1])

    model.load_state_dict(load_file(folder / "ours.safetensors"), strict=True)
    after = model(x).numpy()
    assert np.abs(after - expected).max() > 1e-3 * np.abs(expected).max(), f"{name} did not train"
    trained = require_close(f"{name} trained", np.load(folder / "trained_y.npy"), after)
    print(f"{name:13} loaded {loaded:.1e}  exported {exported:.1e}  trained {trained:.1e}")


def check_the_advice_on_pickles(program, folder):
    make_model, make_input = MODELS["policy"]
    np.save(folder / "x.npy", make_input())
    torch.save(make_model().state_dict(), folder / "model.pt")
    shutil.copy(folder / "model.pt", folder / "theirs.safetensors")
    refusal = subprocess.run([program, "policy", folder], check=False, capture_output=True, text=True).stderr
    subprocess.run([sys.executable, "-c", refusal.splitlines()[-1].strip()], cwd=folder, check=True)
    shutil.move(folder / "model.safetensors", folder / "theirs.safetensors")
    subprocess.run([program, "policy", folder], check=True)


def main(program):
    with tempfile.TemporaryDirectory() as folder:
        check_the_advice_on_pickles(program, Path(folder))
    for name, (make_model, make_input) in MODELS.items():
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as folder:
            check(program, name, make_model(), make_input(), Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
