"""Operators on the weights alone that have no rule, such as `eigh`: compiled code calls PyTorch for them."""

import ctypes
import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gil_lightning.engines.fused.back.machine import LANES
from gil_lightning.engines.fused.graph import Node
from gil_lightning.engines.operator_trace import listed, swapped

SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p)


@dataclass(frozen=True)
class Operand:
    """A tensor that is packed into a vector of floats."""

    first: int
    shape: tuple[int, ...]
    dtype: torch.dtype

    @property
    def end(self) -> int:
        return self.first + math.prod(self.shape) * (1 + self.dtype.is_complex)

    def unpacked(self, packed: np.ndarray) -> Tensor:
        """A copy of its part."""
        values = (
            packed[self.first : self.end].copy().view(np.complex64 if self.dtype.is_complex else np.float32)
        )
        return torch.from_numpy(values.reshape(self.shape)).to(self.dtype)


@dataclass(frozen=True, eq=False)
class Call:
    """An operator, with an Operand in place of each tensor among its arguments."""

    operator: Any
    args: Any
    kwargs: Any
    operands: list[Operand]
    results: list[Operand]


def _packed(x: Tensor) -> np.ndarray:
    values = x.numpy(force=True).reshape(-1)
    return values.astype(np.complex64).view(np.float32) if x.is_complex() else values


def _vectors(address: int, size: int) -> np.ndarray:
    memory: Any = (ctypes.c_float * (size * LANES)).from_address(address)
    return np.frombuffer(memory, np.float32).reshape(size, LANES)


class Callbacks:
    """Serves a program's `call` and `call_back` nodes, by their places in `nodes`."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = nodes
        self._latest: dict[
            Node, tuple[dict[Operand, Tensor], dict[Operand, Tensor]]
        ] = {}  # operands and results
        self._function = SIGNATURE(self._serve) if nodes else None
        self.address = ctypes.cast(self._function, ctypes.c_void_p).value if self._function else 0

    def _serve(self, place: int, source: int, target: int) -> None:
        """Computes one node. Where PyTorch refuses the numbers, as it does a NaN, the result is NaN."""
        node = self.nodes[place]
        x, y = _vectors(source, node.args[0].node.size), _vectors(target, node.size)
        try:
            with torch.inference_mode(False), torch.enable_grad():
                (self._forward if node.op == "call" else self._backward)(node, x, y)
        except RuntimeError:
            y[...] = np.nan

    def _forward(self, node: Node, x: np.ndarray, y: np.ndarray) -> None:
        call, self._latest[node] = node.detail, ({}, {})
        given = {each: each.unpacked(x[:, 0]) for each in call.operands}
        moving = {
            each: z.requires_grad_() for each, z in given.items() if z.is_floating_point() or z.is_complex()
        }
        args, kwargs = swapped([call.args, call.kwargs], Operand, given.get)
        results = dict(zip(call.results, listed(call.operator(*args, **kwargs)), strict=True))
        for each, z in results.items():
            y[each.first : each.end] = _packed(z)[:, None]
        self._latest[node] = moving, {each: z for each, z in results.items() if z.requires_grad}

    def _backward(self, node: Node, d: np.ndarray, y: np.ndarray) -> None:
        """Computes the operands' gradient for all lanes together, and puts it in the first."""
        (given, results), total, y[...] = self._latest[node.args[1].node], d.sum(1), 0
        if results:
            ends, leaves = list(results.values()), list(given.values())
            found = torch.autograd.grad(
                ends, leaves, [each.unpacked(total) for each in results], True, allow_unused=True
            )
            for each, gradient in zip(given, found, strict=True):
                y[each.first : each.end, 0] = 0 if gradient is None else _packed(gradient)

    @contextmanager
    def raising(self) -> Iterator[None]:
        """Re-raises after a native call what ctypes only printed inside it, such as a KeyboardInterrupt."""
        caught, hook = list[Any](), sys.unraisablehook
        if self.nodes:
            sys.unraisablehook = lambda event: caught.append(event.exc_value)
        try:
            yield
        finally:
            sys.unraisablehook = hook
        for error in caught:
            raise error
