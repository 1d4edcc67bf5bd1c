"""References for embedding bags, sparse products, and steps that touch only some rows of a table."""

import torch
from cases import Cases, random
from torch import optim
from torch.nn import functional

cases = Cases("sparse")
BAGS = [[3, 0, 3, 9], [], [7], [1, 9, 4]]


def sparse_input(case, name, rows, dtype=torch.int64):
    """Feeds the parts of a sparse placeholder. Returns its values and where each row starts."""
    lengths = torch.tensor([len(row) for row in rows])
    case.input(f"{name}/rows", lengths.cumsum(0))
    case.input(f"{name}/columns", torch.cat([torch.arange(length) for length in lengths]))
    case.input(f"{name}/width", lengths.max())
    values = torch.tensor([value for row in rows for value in row], dtype=dtype)
    return case.input(f"{name}/values", values, gradient=False), lengths.cumsum(0) - lengths


for mode in ["mean", "sum"]:
    with cases.case(f"bag_{mode}") as case:
        ids, starts = sparse_input(case, "ids", BAGS)
        table = case.variable("bag/W", random(11, 19).requires_grad_())
        case.output(functional.embedding_bag(ids, table, starts, mode=mode))

with cases.case("product") as case:
    ids, _ = sparse_input(case, "ids", BAGS)
    weights, _ = sparse_input(case, "weights", [random(len(bag)).tolist() for bag in BAGS], torch.float64)
    rows = torch.tensor([row for row, bag in enumerate(BAGS) for _ in bag])
    matrix = torch.sparse_coo_tensor(torch.stack([rows, ids]), weights, (4, 11), check_invariants=True)
    case.output(torch.sparse.mm(matrix, case.input("table", random(11, 5))))

# Step s reads row s of each, so rows drop out and come back. Row 10 is never read.
FIRST = [[0, 1, 1], [2, 3, 0], [4, 4, 4], [1, 5, 6], [0, 7, 2], [8, 3, 1]]
SECOND = [[9, 1, 2], [2, 2, 6], [5, 0, 4], [7, 7, 3], [9, 8, 2], [6, 5, 0]]


def six_steps(name, make_optimizer, lazy=False, sparse=False, clip_norm=None):
    """`lazy` undoes a dense step on the rows that were not read. `sparse` is PyTorch's own sparse gradient."""
    with cases.case(name) as case:
        case.variable("first", torch.tensor(FIRST))
        case.variable("second", torch.tensor(SECOND))
        table = case.variable("table", random(11, 19)).requires_grad_()
        optimizer = make_optimizer([table])
        for first, second in zip(FIRST, SECOND, strict=True):
            optimizer.zero_grad()
            a, b = (functional.embedding(torch.tensor(ids), table, sparse=sparse) for ids in (first, second))
            loss = (torch.tanh(a * b) - 0.25).square().mean()
            loss.backward()
            if clip_norm:
                torch.nn.utils.clip_grad_norm_([table], clip_norm)
            slots = optimizer.state[table]
            before = {key: value.clone() for key, value in slots.items() if torch.is_tensor(value)}
            weights = table.detach().clone()
            optimizer.step()
            idle = [row for row in range(11) if lazy and row not in first + second]
            table.data[idle] = weights[idle]
            for key in slots.keys() - {"step"}:
                slots[key][idle] = before[key][idle] if key in before else 0
        case.output(loss.detach())
        case.after("table", table)


six_steps("sparse_sgd", lambda p: optim.SGD(p, 5), sparse=True)
six_steps("sparse_adam", lambda p: optim.SparseAdam(p, 0.05, eps=1e-30), sparse=True)
six_steps("clipped_sgd", lambda p: optim.SGD(p, 5), clip_norm=0.01)
six_steps("dense_adam", lambda p: optim.Adam(p, 0.05))
six_steps("dense_decay", lambda p: optim.SGD(p, 0.5, weight_decay=0.1))
six_steps("lazy_momentum", lambda p: optim.SGD(p, 2, momentum=0.9, weight_decay=0.01), lazy=True)
six_steps("lazy_adamw", lambda p: optim.AdamW(p, 0.05, weight_decay=0.5), lazy=True)
six_steps("lazy_rmsprop", lambda p: optim.RMSprop(p, 0.01, eps=1e-4, momentum=0.5), lazy=True)
