"""References for the norm layers, the embedding and PReLU."""

import torch
from cases import Case, Cases, random
from torch import Tensor, nn


def channels_last(module: nn.Module, x: Tensor) -> Tensor:
    return module(x.movedim(-1, 1)).movedim(1, -1)


def prepare(case: Case, module: nn.Module) -> Tensor:
    """Gives a norm its weights, and returns an input."""
    case.parameter("norm/gamma", module.weight)
    if hasattr(module, "bias"):
        case.parameter("norm/beta", module.bias)
    return case.input("x", 2 * random(2, 3, 6) + 1)


cases = Cases("norms")
for name, module in {"layer_norm": nn.LayerNorm(6), "rms_norm": nn.RMSNorm(6, eps=0.01)}.items():
    with cases.case(name) as case:
        case.output(module(prepare(case, module)))
with cases.case("group_norm") as case:
    module = nn.GroupNorm(2, 6)
    case.output(channels_last(module, prepare(case, module)))
for mode in ["training", "inference"]:
    with cases.case(f"batch_norm_{mode}") as case:
        module = nn.BatchNorm1d(6, eps=0.01, momentum=0.25).train(mode == "training")
        x = prepare(case, module)
        case.variable("norm/moving_mean", module.running_mean.copy_(random(6)))
        case.variable("norm/moving_variance", module.running_var.copy_(random(6).abs() + 0.5))
        channels_last(module, x)  # the test calls its function twice
        case.output(channels_last(module, x))
        case.after("norm/moving_mean", module.running_mean)
        case.after("norm/moving_variance", module.running_var)
for name, module in {"prelu": nn.PReLU(6), "prelu_shared": nn.PReLU(1)}.items():
    with cases.case(name) as case:
        case.parameter("act/alpha", module.weight)
        case.output(channels_last(module, case.input("x", random(2, 3, 6))))
with cases.case("embedding") as case:
    module = nn.Embedding(5, 3)
    case.parameter("words/W", module.weight)
    case.output(module(case.input("i", torch.tensor([[4, 0, 4], [1, 4, 0]]))))
