"""What the opt-in checks share."""

import numpy as np
import onnx
import onnxruntime


def require_close(what, actual, expected, tolerance=1e-4):
    """Within `tolerance` of the largest finite expected value. Anything but finite floats must be equal."""
    assert actual.shape == expected.shape, f"{what}: shape {actual.shape}, not {expected.shape}"
    assert actual.dtype == expected.dtype, f"{what}: dtype {actual.dtype}, not {expected.dtype}"
    inexact = np.isfinite(expected) & (expected.dtype.kind == "f")
    np.testing.assert_array_equal(actual[~inexact], expected[~inexact], err_msg=what)
    if not inexact.any():
        return 0.0
    error = np.abs(actual[inexact] - expected[inexact]).max() / max(np.abs(expected[inexact]).max(), 1e-30)
    assert error <= tolerance, f"{what}: off by {error:.1e} of the largest value"
    return float(error)


def onnx_session(path):
    """A session for a model that has passed the checker, shape inference included."""
    onnx.checker.check_model(str(path), full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
