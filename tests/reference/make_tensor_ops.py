"""References for products, reductions, shape ops and losses."""

import torch
from cases import Cases, random
from torch.nn import functional

OF_ONE = {
    "sum": lambda x: x.sum((0, 2)),
    "mean": lambda x: x.mean(-2, keepdim=True),
    "mean_of_all": lambda x: x.mean(),
    "max": lambda x: x.amax(1),
    "min": lambda x: x.amin((1, 2)),
    "argmax": lambda x: x.argmax(1),
    "argmin": lambda x: x.argmin(-1),
    "transpose": lambda x: x.permute(2, 0, 1),
    "reshape": lambda x: x.reshape(-1, 5),
}
PRODUCTS = {"matrices": (5, 4), "batched": (2, 5, 4), "stretched": (3, 1, 5, 2), "vector": (5,)}
LOSSES = {
    "mean_squared_error": functional.mse_loss,
    "squared_error_per_example": lambda y, t: functional.mse_loss(y, t, reduction="none").mean(1),
    "mean_absolute_error": functional.l1_loss,
    "huber_loss": lambda y, t: functional.huber_loss(y, t, delta=0.7),
    "sigmoid_cross_entropy": functional.binary_cross_entropy_with_logits,
    "binary_cross_entropy": lambda y, t: functional.binary_cross_entropy(y.sigmoid(), t),
    "soft_cross_entropy": lambda y, t: functional.cross_entropy(y, t, label_smoothing=0.1),
}
LABELLED = {
    "cross_entropy": functional.cross_entropy,
    "smoothed_cross_entropy": lambda y, t: functional.cross_entropy(y, t, reduction="none", label_smoothing=0.2),
}

cases = Cases("tensor_ops")
for name, function in OF_ONE.items():
    with cases.case(name) as case:
        x = random(2, 3, 5)
        x[0, :2, 0] = 9  # a tie
        case.output(function(case.input("x", x)))
for name, shape in PRODUCTS.items():
    with cases.case(name) as case:
        case.output(case.input("x", random(2, 3, 5)) @ case.input("w", random(*shape)))
with cases.case("dense") as case:
    linear = torch.nn.Linear(5, 4)
    case.parameter("fc/W", linear.weight, torch.t)
    case.parameter("fc/b", linear.bias)
    case.output(linear(case.input("x", random(2, 3, 5))))
for name, function in LOSSES.items():
    with cases.case(name) as case:
        case.output(function(case.input("y", 2 * random(3, 5)), case.input("truth", random(3, 5).abs() / 4)))
for name, function in LABELLED.items():
    with cases.case(name) as case:
        case.output(function(case.input("y", 2 * random(3, 5)), case.input("truth", torch.tensor([4, 0, 2]))))
