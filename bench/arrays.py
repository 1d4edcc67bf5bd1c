"""Times NumPy on the formulas of arrays.cpp, in microseconds."""

import timeit

import numpy as np

FORMULAS = {
    "fused": "2 * a + b * a",
    "broadcast_tanh": "np.tanh(a + row)",
    "column_sums": "a.sum(0)",
    "row_sums": "a.sum(1)",
    "transpose": "a.T.copy()",
    "matmul": "a @ b",
}

for name, formula in FORMULAS.items():
    for side in (7, 100, 1000):
        a, b = np.random.default_rng(1).standard_normal((2, side, side), np.float32)
        timer = timeit.Timer(formula, globals={"np": np, "a": a, "b": b, "row": b[0].copy()})
        count = timer.autorange()[0] // 4 + 1
        print(f"{name}/{side} {min(timer.repeat(3, count)) / count * 1e6:.3g}")
