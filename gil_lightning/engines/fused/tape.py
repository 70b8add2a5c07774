"""A tape: the kernel calls of one epoch, recorded once and then replayed by the compiled loop.

A layer records its forward call and leaves a function that records its backward calls. Those functions
run in reverse, as autograd's would.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from gil_lightning.engines.fused import objective
from gil_lightning.engines.fused.kernel import CALL
from gil_lightning.engines.fused.simd import LANES


def zeros(size: int) -> np.ndarray:
    """Aligned to a cache line, with room behind it for a vector that starts at its end."""
    raw = np.zeros(size + 48, np.float32)
    return raw[(-raw.ctypes.data % 64) // 4 :]


def numbers(*values: float) -> np.ndarray:
    return np.array(values, np.float32)


class Calls:
    def __init__(self) -> None:
        self.calls: list[tuple[Any, tuple[np.ndarray, ...]]] = []  # which also keeps the arrays alive

    def add(self, kernel: Any, *arrays: np.ndarray) -> None:
        self.calls.append((kernel, arrays))

    def table(self) -> np.ndarray:
        table = np.zeros((len(self.calls) + 1, CALL), np.int64)
        for row, (kernel, arrays) in zip(table, self.calls, strict=False):
            row[: 1 + len(arrays)] = [kernel.address, *(array.ctypes.data for array in arrays)]
        return table


@dataclass
class Activation:
    value: np.ndarray
    width: int
    needs_grad: bool = True
    grad: Any = None


class Tape:
    """What all layouts share. The model's parameters become views of the flat `weights`."""

    layout: int
    group_size: int

    def __init__(self, model: nn.Module, lengths: list[int]) -> None:
        self.lengths = lengths
        self.before, self.each, self.after = Calls(), Calls(), Calls()  # `each` runs for every group
        self.backward: list[Callable[[], None]] = []
        self.count = sum(p.numel() for p in model.parameters())
        self.vectors = -(-self.count // LANES)
        self.weights, self.gradient = zeros(self.count), zeros(self.count)
        self._offsets: dict[int, int] = {}
        self._spare: dict[int, list[np.ndarray]] = defaultdict(list)
        offset = 0
        for p in model.parameters():
            view = torch.from_numpy(self.weights[offset : offset + p.numel()]).view(p.shape)
            p.data = view.copy_(p.data)
            self._offsets[id(p)] = offset
            offset += p.numel()

    def offset(self, parameter: torch.Tensor) -> int:
        return self._offsets[id(parameter)]

    def weight(self, parameter: torch.Tensor) -> np.ndarray:
        return self.weights[self.offset(parameter) :]

    def extent(self, count: int, steps: int) -> tuple[int, int]:
        """A group's steps of padding, and its size in blocks or rows."""
        raise NotImplementedError

    def allocate(self, width: int) -> np.ndarray:
        raise NotImplementedError

    def buffer(self, width: int) -> np.ndarray:
        """Reuses one that the backward pass is done with, which keeps the work in cache."""
        return self._spare[width].pop() if self._spare[width] else self.allocate(width)

    def release(self, x: Activation) -> None:
        self._spare[x.width].append(x.value)

    def inputs(self, points: np.ndarray, noise: float) -> Activation:
        dim = points.shape[1]
        x = Activation(self.buffer(dim), dim, needs_grad=False)
        self.each.add(objective.inputs(dim, self.layout, noise > 0), points, numbers(noise), x.value)
        return x

    def minimise(
        self, points: np.ndarray, x: Activation, y: Activation, predicts_change: bool, loss: np.ndarray
    ) -> None:
        """Records the mean squared error of `y`, and the whole backward pass."""
        weight = numbers(1 / (sum(self.lengths) * y.width))
        error = objective.squared_error(y.width, self.layout, predicts_change)
        self.each.add(error, points, weight, x.value, y.value, loss)
        y.grad = y.value
        for record in reversed(self.backward):
            record()
        self.backward.clear()  # they refer to the tape, and would keep its memory until a collection
