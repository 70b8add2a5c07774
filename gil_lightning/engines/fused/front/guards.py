"""A model's questions about how much a mask picks, such as `if mask.any():` or `if len(rows) == 0:`.

Each is traced as if the mask picked every row. That is right if short traces with other answers give the same
graph: for "none" with the mask emptied, and for a length also one row and very many.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gil_lightning.engines.fused.front.proxies import Untraceable, floats, has_proxies, numbers, untraced
from gil_lightning.engines.fused.front.trace import Trace
from gil_lightning.engines.operator_trace import swapped

TRIED_STEPS = 4  # of the traces that try each guard
MANY = 1 << 48  # rows: more than any limit, and than could be allocated
TRUTHS = {"eq", "ne", "lt", "le", "gt", "ge", "any", "all", "one_hot", "logical_and", "logical_or"}


class Guard(NamedTuple):
    """A mask, by where the model uses it. In a loop over the steps, it stands for that of each step."""

    stack: Hashable
    call: int  # among those from that place at one step
    has_length: bool


class Trial(NamedTuple):
    guard: Guard | None = None
    is_empty: bool = False  # its mask is taken to be all false. Otherwise all from its place are tried
    rows: int | None = None  # that the model is told it picks, unless all


class Guards:
    """Those of one trace."""

    def __init__(self, trace: Trace, trial: Trial) -> None:
        self.trace, self.trial = trace, trial
        self.asked: dict[Guard, str] = {}  # with what to say if the answer matters
        self._calls = Counter[Hashable]()
        self._emptied: list[np.ndarray] = []  # the numbers of the tried masks' proxies
        self._truths: list[np.ndarray] = []  # the numbers of proxies that are 1 or 0
        self._counts: dict[int, Tensor] = {}  # masks, by the number of their sum's proxy

    def new(self, mask: Tensor, has_length: bool) -> Guard:
        site = self.trace.place()[0], int(self.trace.proxies.open(mask).step.max())
        self._calls[site] += 1
        guard = Guard(site[0], self._calls[site], has_length)
        if guard == self.trial.guard and self.trial.is_empty:
            self._emptied.append(numbers(mask).flatten())
        return guard

    def rows(self, guard: Guard, words: str) -> int | None:
        """How many rows the model is told that the mask picks. None for all."""
        self.asked.setdefault(guard, words + self.trace.place()[1])
        tried, is_empty, rows = self.trial
        return rows if tried and (guard == tried if is_empty else guard.stack == tried.stack) else None

    def any(self, mask: Tensor) -> Tensor:
        with untraced():
            return torch.tensor(self.rows(self.new(mask, False), "branches on its data") != 0)

    def note(self, name: str, args: Any, result: Any) -> None:
        """Is told what each of the model's operators gave, so that it knows a mask's `sum`."""
        if name in TRUTHS and has_proxies(result):
            self._truths.append(numbers(result).flatten())
        elif name == "sum" and len(args) == 1 and _is_among(args[0], self._truths):
            with untraced():
                if self.trace.spans_batch(args[0]):
                    self._counts[int(numbers(result))] = args[0].clone()

    def known(self, name: str, args: Any) -> Tensor | None:
        """The result of `mask.sum() > 0` and its like, or of a choice by an emptied mask. Otherwise None."""
        if name == "where" and self._emptied and len(args) == 3 and not floats(args[0]).any():
            with untraced():
                return torch.where(args[0] != 0, args[1], args[2])
        is_with_zero = name in ("gt", "ne", "eq") and not torch.is_tensor(args[1]) and args[1] == 0
        if not is_with_zero or args[0].ndim or (mask := self._counts.get(int(numbers(args[0])))) is None:
            return None
        with untraced():
            return self.any(mask) != (name == "eq")

    def with_empty_mask(self, name: str, args: Any) -> Any:
        """An operator's arguments, once a mask is known to be empty. A product with zeros is then zero."""
        if not self._emptied:
            return args

        def emptied(x: Tensor) -> Tensor:
            return torch.zeros(x.shape, dtype=torch.bool) if _is_among(x, self._emptied) else x

        with untraced():
            args = swapped(args, Tensor, emptied)
            is_zero = name == "mul" and any(isinstance(x, Tensor) and not floats(x).any() for x in args)
            return swapped(args, Tensor, torch.zeros_like) if is_zero else args


def _is_among(x: Tensor, known: list[np.ndarray]) -> bool:
    return bool(known and has_proxies(x) and np.isin(numbers(x), np.concatenate(known)).all())


def require_idle(asked: Mapping[Guard, str], traced: Callable[[Trial], Any]) -> None:
    """Raises Untraceable if the answer to one of those guards matters. `traced` captures a short run.

    Of the masks that one line of a loop over experts asks about, the first and the last are emptied.
    """
    short, lines = traced(Trial()).guards, defaultdict[Any, list[Guard]](list)
    for guard, words in {**asked, **short}.items():
        lines[guard.stack, words].append(guard)
    for (_, words), guards in lines.items():
        pairs = [(Trial(guard, True), Trial(guard, True, 0)) for guard in (guards[0], guards[-1])]
        pairs += [(Trial(), Trial(guards[0], False, rows)) for rows in (1, MANY) if guards[0].has_length]
        with suppress(Exception):  # the model's own code may raise anything in a branch that it seldom takes
            if short.keys() >= set(guards) and all(traced(a).equals(traced(b)) for a, b in pairs):
                continue
        raise Untraceable(words)
