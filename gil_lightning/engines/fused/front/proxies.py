"""Proxies: floats that stand for a number not yet known.

A traced tensor is an ordinary float tensor whose elements are proxies, mixed with any true constants. So
torch itself slices, pads, stacks and overwrites them, and only arithmetic needs our help. A proxy is a float
between 2**64 and 2**68, whose bits count the proxies made so far.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils._mode_utils import no_dispatch as untraced

FIRST = (127 + 64) << 23
MOST = 1 << 25
PAIRS = 1 << 27  # so many more, above those, stand for attention's scores
INDICES = 0x5EED << 40  # an int64 tensor holds a proxy as this plus its number
NEVER = 1 << 30  # the step of a value that we cannot compute, plus the index of the reason
CARRIERS = (torch.float32, torch.float64, torch.complex64, torch.complex128, torch.int64)  # hold proxies


class Untraceable(Exception):
    """What a model does that cannot be compiled, in words that follow "it"."""


class Origins(NamedTuple):
    """What each element of a tensor is. -1 means none, or the same for all."""

    wire: np.ndarray  # one feature of one operation
    step: np.ndarray
    trajectory: np.ndarray
    value: np.ndarray  # of a constant, which has no wire

    def each(self, change: Any) -> "Origins":
        return Origins(*map(change, self))


def among(args: Any, kind: type = Tensor) -> Iterator[Any]:
    """Those of one kind among a call's arguments, however they are nested."""
    for arg in args:
        if isinstance(arg, kind):
            yield arg
        elif isinstance(arg, list | tuple):
            yield from among(arg, kind)


def floats(x: Any) -> np.ndarray:
    """Its elements as float32, proxies included. A complex tensor gains an axis for the two parts."""
    if not isinstance(x, Tensor):
        return np.asarray(x, np.float32)
    if x.layout != torch.strided:
        raise Untraceable("computes with sparse tensors")
    with untraced(), torch._C.DisableTorchFunction():
        x = torch.zeros(x.shape, dtype=x.dtype) if x._is_zerotensor() else x
        if x.dtype == torch.int64:
            found = x.numpy(force=True)
            proxies = np.asarray(found - INDICES + FIRST).astype(np.int32).view(np.float32)
            return np.where((found >= INDICES) & (found < INDICES + MOST), proxies, found.astype(np.float32))
        x = torch.view_as_real(x.resolve_conj()) if x.is_complex() else x
        return (x if x.dtype == torch.float32 else x.float()).numpy(force=True)


def numbers(x: Any) -> np.ndarray:
    """Each proxy's number. That of a constant is MOST + PAIRS or more."""
    return (floats(x).view(np.int32) - np.int32(FIRST)).view(np.uint32)


def has_proxies(x: Any) -> bool:
    if not (isinstance(x, Tensor) and x.dtype in CARRIERS and x.numel()) or x.is_meta or x._is_zerotensor():
        return False
    return bool(numbers(x).min() < MOST + PAIRS)


def as_indices(x: Tensor) -> Tensor:
    """The same whole numbers, as int64."""
    found, values = numbers(x).astype(np.int64), floats(x)
    with untraced():
        constants = np.where(found < MOST, 0, values).astype(np.int64)
        return torch.from_numpy(np.array(np.where(found < MOST, found + INDICES, constants), order="C"))


def as_proxies(numbers: np.ndarray) -> Tensor:
    with untraced():
        return torch.from_numpy(np.array(numbers + FIRST, np.int32, order="C").view(np.float32))


class Proxies:
    def __init__(self) -> None:
        self._known = np.empty((3, 1 << 16), np.int32)
        self._known[:, 0] = -1  # what is known of a constant
        self._count = 1

    def make(self, wire: np.ndarray, step: Any, trajectory: Any) -> np.ndarray:
        """The numbers of new proxies. The arguments are broadcast."""
        shape = np.broadcast(wire, step, trajectory).shape
        first, self._count = self._count, self._count + int(np.prod(shape))
        if self._count > MOST:
            raise Untraceable(f"computes more than {MOST:,} numbers for two trajectories")
        if self._count > self._known.shape[1]:
            known, self._known = self._known, np.empty((3, 2 * self._count), np.int32)
            self._known[:, :first] = known[:, :first]
        for row, values in zip(self._known, (wire, step, trajectory), strict=True):
            row[first : self._count].reshape(shape)[...] = values
        return np.arange(first, self._count, dtype=np.int32).reshape(shape)

    def open(self, x: Any) -> Origins:
        values = floats(x)
        number = numbers(values)
        number = np.where(number < self._count, number, 0)
        wire, step, trajectory = (row.take(number) for row in self._known)
        return Origins(wire, step, trajectory, np.where(number == 0, values, np.float32(0)))
