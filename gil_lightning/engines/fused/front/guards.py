"""`if mask.any():` around work that does nothing when the mask is empty, as an expert's does.

Such a guard is traced as true. That is right if, with its mask emptied, either answer gives the same graph.
"""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gil_lightning.engines.fused.front.proxies import Untraceable, floats, has_proxies, numbers, untraced
from gil_lightning.engines.fused.front.trace import Trace
from gil_lightning.engines.operator_trace import swapped

TRIED_STEPS = 4  # of the traces that try each guard
TRUTHS = {"eq", "ne", "lt", "le", "gt", "ge", "any", "all", "one_hot", "logical_and", "logical_or"}
Place = tuple[Hashable, str]  # a call's stack, and its line


@dataclass
class Guards:
    """Those of one trace. The one numbered `tried` has its mask emptied, and gives `answer`."""

    tried: int = -1
    answer: bool = True
    places: list[Place] = field(default_factory=list)  # of each call so far
    _emptied: np.ndarray | None = None  # the numbers of that mask's proxies
    _truths: list[np.ndarray] = field(default_factory=list)  # the numbers of proxies that are 1 or 0
    _counts: dict[int, Tensor] = field(default_factory=dict)  # masks, by the number of their sum's proxy

    def _is_mask(self, x: Tensor) -> bool:
        return bool(self._truths and np.isin(numbers(x), np.concatenate(self._truths)).all())

    def note(self, trace: Trace, name: str, args: Any, result: Any) -> None:
        """Is told what each of the model's operators gave, so that it knows a mask's `sum`."""
        if name in TRUTHS and has_proxies(result):
            self._truths.append(numbers(result).flatten())
        elif name == "sum" and len(args) == 1 and self._is_mask(args[0]) and trace.spans_batch(args[0]):
            with untraced():
                self._counts[int(numbers(result))] = args[0].clone()

    def compared(self, trace: Trace, name: str, args: Any) -> Tensor | None:
        """The answer to `mask.sum() > 0` and its like. None for any other call."""
        is_with_zero = name in ("gt", "ne", "eq") and not torch.is_tensor(args[1]) and args[1] == 0
        if not is_with_zero or args[0].ndim or (mask := self._counts.get(int(numbers(args[0])))) is None:
            return None
        with untraced():
            return self.any(trace, mask) != (name == "eq")

    def any(self, trace: Trace, mask: Tensor) -> Tensor:
        is_tried = len(self.places) == self.tried
        self.places.append(trace.place())
        self._emptied = numbers(mask).copy() if is_tried else self._emptied
        with untraced():
            return torch.tensor(self.answer or not is_tried)

    def with_empty_mask(self, name: str, args: Any) -> Any:
        """An operator's arguments, once the mask is known to be empty. A product with zeros is then zero."""
        if (known := self._emptied) is None:
            return args

        def emptied(x: Tensor) -> Tensor:
            is_mask = has_proxies(x) and np.isin(numbers(x), known).all()
            return torch.zeros(x.shape, dtype=torch.bool) if is_mask else x

        with untraced():
            args = swapped(args, Tensor, emptied)
            is_zero = name == "mul" and any(isinstance(x, Tensor) and not floats(x).any() for x in args)
            return swapped(args, Tensor, torch.zeros_like) if is_zero else args


def require_idle(places: Sequence[Place], traced: Callable[[int, bool], Any]) -> None:
    """Raises Untraceable if a guard there matters. `traced(tried, answer)` captures a short run."""
    short = traced(-1, True).guards
    for place in places:
        if place not in short:
            raise Untraceable(f"branches on its data{place[1]}")
    for tried, (_, line) in enumerate(short):
        with suppress(Exception):  # the model's own code may raise anything in a branch that it seldom takes
            if traced(tried, True).equals(traced(tried, False)):
                continue
        raise Untraceable(f"branches on its data{line}")
