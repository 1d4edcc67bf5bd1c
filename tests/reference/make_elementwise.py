"""References for the elementwise ops and the activations."""

import torch
from cases import Cases, random
from torch.nn import functional

UNARY = {
    "negate": torch.neg,
    "sign": torch.sign,
    "abs": torch.abs,
    "square": torch.square,
    "exp": torch.exp,
    "expm1": torch.expm1,
    "sin": torch.sin,
    "cos": torch.cos,
    "atan": torch.atan,
    "erf": torch.erf,
    "floor": torch.floor,
    "ceil": torch.ceil,
    "round": torch.round,
    "relu": torch.relu,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "gelu": functional.gelu,
    "silu": functional.silu,
    "softplus": functional.softplus,
    "leaky_relu": functional.leaky_relu,
    "elu": lambda x: functional.elu(x, 0.5),
    "clip": lambda x: torch.clamp(x, -0.7, 0.9),
    "softmax": lambda x: x.softmax(-1),
    "log_softmax": lambda x: x.log_softmax(-1),
}
POSITIVE = {
    "reciprocal": torch.reciprocal,
    "sqrt": torch.sqrt,
    "rsqrt": torch.rsqrt,
    "log": torch.log,
    "log1p": torch.log1p,
    "tan": torch.tan,
}
BINARY = {
    "add": torch.add,
    "subtract": torch.sub,
    "multiply": torch.mul,
    "divide": torch.div,
    "pow": lambda a, b: torch.pow(b, a),
    "maximum": torch.maximum,
    "minimum": torch.minimum,
    "where": lambda a, b: torch.where(a > b, a * a, b),
    "less": torch.lt,
    "less_equal": torch.le,
    "greater": torch.gt,
    "greater_equal": torch.ge,
    "equal": torch.eq,
    "not_equal": torch.ne,
}

cases = Cases("elementwise")
for name, function in UNARY.items():
    with cases.case(name) as case:
        x = 2 * random(2, 7)
        x[0, :4] = torch.tensor([0, 1, -0.5, 2.5])  # kinks and halves
        case.output(function(case.input("x", x)))
for name, function in POSITIVE.items():
    with cases.case(name) as case:
        case.output(function(case.input("x", random(2, 7).abs() / 4 + 0.125)))
for name, function in BINARY.items():
    with cases.case(name) as case:
        a, b = random(2, 1, 5), random(3, 5).abs() + 0.5
        a[0, 0, 0] = b[0, 0]  # a tie
        case.output(function(case.input("a", a), case.input("b", b)))
