"""Rules for random operators, whose numbers come from a hash of the trajectory and the step.

A call such as `torch.randn(2, 16)` does not say which trajectory and step each number is for. Short runs at
other sizes show it: an axis, or the count of calls, grows with the trajectories or with the steps.
"""

import math
import sys
from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gil_lightning.engines.base import Unsupported
from gil_lightning.engines.fused.front.proxies import Untraceable
from gil_lightning.engines.fused.front.task import Task
from gil_lightning.engines.fused.front.trace import Trace
from gil_lightning.engines.fused.front.tracer import COMPLEX_RULES, Needs, Tracer, call_site, rule
from gil_lightning.engines.operator_trace import swapped
from gil_lightning.engines.operators import OperatorMode, without_onednn
from gil_lightning.engines.sampling import SAMPLERS, drawn_shape, sample, steady

SIZES = (2, 4), (3, 4), (2, 5)  # trajectories and steps of the short runs
Shapes = dict[Hashable, list[torch.Size]]  # that are drawn at each call site


class _Observer(OperatorMode):
    def __init__(self) -> None:
        super().__init__()
        self.found: Shapes = defaultdict(list)
        self._root = sys._getframe(1)

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if (name := operator.overloadpacket.__name__) in SAMPLERS:
            self.found[call_site(self._root)[0]].append(drawn_shape(name, args, kwargs or {}))
        return operator(*args, **(kwargs or {}))


def _observed(task: Task, count: int, steps: int) -> Shapes:
    with task.eagerly(steps, count) as (model, batch, draws), without_onednn(), _Observer() as observer:
        model(batch.points[:, 1:].clone(), draws if task.objective else None)
    return observer.found


class Noise:
    """The uniform numbers of one trace."""

    def __init__(self, trace: Trace, task: Task) -> None:
        self.trace, self._shapes = trace, [_observed(task, *size) for size in SIZES]
        self._calls = Counter[Hashable]()
        self._in_loops: dict[Hashable, Tensor] = {}

    def _leaf(self, name: str, size: int, own: bool, stepwise: bool) -> Tensor:
        u = self.trace.leaf("uniform" if own else "shared uniform", size, None, own, stepwise)
        return torch.where(self.trace.number("rate", 1.0), u, steady(name))

    def uniform(self, name: str, shape: torch.Size) -> Tensor:
        """The numbers for the call that is under way."""
        trace, site = self.trace, self.trace.place()[0]
        usual, wider, longer = (shapes[site] for shapes in self._shapes)
        each_step = len(longer) - len(usual)
        step, call = divmod(self._calls[site], each_step) if each_step > 0 else (0, self._calls[site])
        self._calls[site] += 1
        if len(wider) != len(usual) or call >= len(usual) or step >= trace.steps:
            raise Untraceable("draws random numbers in no regular order")
        own, timed = (np.flatnonzero(np.not_equal(usual[call], other[call])) for other in (wider, longer))
        if len(own) > 1 or len(timed) > (not each_step):
            raise Untraceable("draws random numbers that pair steps or trajectories")
        is_own, count = bool(len(own)), trace.count if len(own) else 1
        if each_step:
            if (key := (site, call, shape)) not in self._in_loops:
                self._in_loops[key] = self._leaf(name, shape.numel() // count, is_own, True)
            u = self._in_loops[key][:, step].clone()
        else:
            steps = trace.steps if len(timed) else 1
            u = self._leaf(name, math.ceil(shape.numel() / count / steps), is_own, bool(len(timed)))
        axes = list(dict.fromkeys([*own.tolist(), *timed.tolist()]))  # one axis may run over both
        first = [shape[axis] for axis in (*axes, *(a for a in range(len(shape)) if a not in axes))]
        if u.numel() != shape.numel():
            raise Untraceable("draws random numbers for only some of its steps")
        return u.reshape(first).movedim(list(range(len(axes))), axes).contiguous() if axes else u.view(shape)


def _register(name: str) -> None:
    @rule(name)
    def draw(tracer: Tracer, *args: Any, **kwargs: Any) -> Tensor:
        if tracer.noise is None:
            raise Needs("noise")
        if name == "normal":  # in torch, no gradient reaches its mean or deviation
            args = swapped(args, Tensor, Tensor.detach)
        try:
            return sample(name, args, kwargs, lambda shape: tracer.noise.uniform(name, shape))
        except Unsupported as reason:
            raise Untraceable(str(reason).removeprefix("it ")) from None

    COMPLEX_RULES[name] = draw


for _name in SAMPLERS:
    _register(_name)
