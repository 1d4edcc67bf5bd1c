"""References for the ops that take indices, and for softmax and its kin over any axis."""

import torch
from cases import Cases, random
from torch.nn import functional

UNARY = {
    "softmax": lambda x: x.softmax(1),
    "log_softmax": lambda x: x.log_softmax(0),
    "logsumexp_last": lambda x: x.logsumexp(-1),
    "logsumexp_apart": lambda x: x.logsumexp((0, 2), keepdim=True),
    "logsumexp_all": lambda x: x.logsumexp((0, 1, 2)),
}
INDICES = torch.tensor([[3, 0, 3], [1, 3, 0]])

cases = Cases("indexing")
for name, function in UNARY.items():
    with cases.case(name) as case:
        case.output(function(case.input("x", 3 * random(2, 4, 3))))
with cases.case("gather") as case:
    case.output(case.input("x", random(2, 4, 3))[:, case.input("i", INDICES)])
with cases.case("scatter_add") as case:
    x, i, updates = case.input("x", random(2, 4, 3)), case.input("i", INDICES), case.input("u", random(2, 2, 3, 3))
    case.output(x.index_add(1, i.flatten(), updates.flatten(1, 2)))
with cases.case("pick") as case:
    case.output(case.input("x", random(2, 3, 4)).gather(2, case.input("i", INDICES)[..., None])[..., 0])
with cases.case("one_hot") as case:
    case.output(functional.one_hot(case.input("i", INDICES), 5))
