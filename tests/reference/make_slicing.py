"""References for the ops that cut, join and repeat."""

import torch
from cases import Cases, random
from torch.nn import functional

UNARY = {
    "slice": lambda x: x[:, 1:-1],
    "slice_step": lambda x: x[:, :, 0::2],
    "slice_dynamic": lambda x: x[1::2],
    "slice_tail": lambda x: x[-3:-1],
    "slice_at": lambda x: x[-1],
    "split_equal": lambda x: x.chunk(2)[0] * x.chunk(2)[1],
    "split_sizes": lambda x: torch.cat(x.split([1, 2, 1])[::-1]),
    "pad": lambda x: functional.pad(x, (0, 0, 2, 1), value=1.5),
    "tile": lambda x: x.tile(2, 1, 2),
    "broadcast_to": lambda x: x[:, :1].broadcast_to(2, 4, 2, 3),
    "stack": lambda x: torch.stack([x, x * x, x], -2),
}

cases = Cases("slicing")
for name, function in UNARY.items():
    with cases.case(name) as case:
        case.output(function(case.input("x", random(4, 4, 3))))
with cases.case("concat") as case:
    a, b, c = case.input("a", random(2, 3, 2)), case.input("b", random(2, 1, 2)), case.input("c", random(2, 2, 2))
    case.output(torch.cat([a, b, c, a], 1))
