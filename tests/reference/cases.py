"""Writes what PyTorch computes, in double, as the text files that `support/reference.hpp` reads.

A file is a list of cases. Each line of a case is `kind name sizes... : values...`, in Tenon's layouts.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor

Layout = Callable[[Tensor], Tensor]

torch.set_default_dtype(torch.float64)


def same(tensor: Tensor) -> Tensor:
    return tensor


def random(*shape: int) -> Tensor:
    """Normal values in 64ths: short to write, and exact in float."""
    return (torch.randn(shape) * 64).round() / 64


class Case:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.tracked: list[tuple[str, Tensor, Layout]] = []

    def write(self, kind: str, name: str, tensor: Tensor) -> None:
        values = (f"{value:.11g}" for value in tensor.detach().double().flatten().tolist())
        self.lines.append(" ".join([kind, name, *map(str, tensor.shape), ":", *values]))

    def input(self, name: str, value: Tensor, gradient: bool = True) -> Tensor:
        """A placeholder's value."""
        self.write("input", name, value)
        if gradient and value.is_floating_point():
            self.tracked.append((name, value.requires_grad_(), same))
        return value

    def variable(self, name: str, value: Tensor, layout: Layout = same) -> Tensor:
        """A variable's value. `layout` turns PyTorch's arrangement into Tenon's."""
        self.write("variable", name, layout(value))
        if value.requires_grad:
            self.tracked.append((name, value, layout))
        return value

    def parameter(self, name: str, parameter: Tensor, layout: Layout = same) -> Tensor:
        """Fills a module's parameter with short random values, and records it."""
        with torch.no_grad():
            parameter.copy_(random(*parameter.shape) / 2)
        return self.variable(name, parameter, layout)

    def output(self, value: Tensor) -> None:
        """The result, and the gradients of its sum weighted by cos(0.7 i + 0.3)."""
        self.write("output", "y", value)
        if not value.requires_grad:
            return
        weights = torch.cos(0.7 * torch.arange(value.numel()).double() + 0.3).reshape(value.shape)
        tensors = [tensor for _, tensor, _ in self.tracked]
        gradients = torch.autograd.grad((value * weights).sum(), tensors, materialize_grads=True)
        for (name, _, layout), gradient in zip(self.tracked, gradients, strict=True):
            self.write("gradient", name, layout(gradient))

    def after(self, name: str, value: Tensor) -> None:
        """What a variable holds once the function has run."""
        self.write("after", name, value)


class Cases:
    def __init__(self, name: str) -> None:
        self.path = Path(__file__).parent / "data" / f"{name}.txt"
        self.path.write_text("")

    @contextmanager
    def case(self, name: str) -> Iterator[Case]:
        torch.manual_seed(sum(name.encode()))
        case = Case()
        yield case
        with self.path.open("a") as file:
            file.write("\n".join([f"case {name}", *case.lines]) + "\n")
