"""Cutting trajectories into the windows that are trained on. Each begins with `context` given points."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from gil_lightning.engines.base import Learner
from gil_lightning.models.draws import Draws

Paths = list[np.ndarray]
BRIEF, SHORT, LONG = 5, 16, 256  # predicted steps
BRIEF_STEPS = 3000  # that the brief windows hold in all
LONG_COUNT, MANY = 16, 256
CHUNK_STEPS = 2**16  # that autograd holds at once
SAMPLED = 6  # windows on which compiled code is checked


def steps_of(paths: Paths, context: int) -> int:
    """How many points are predicted."""
    return sum(len(path) - context for path in paths)


def cut(paths: Paths, context: int, length: int, stride: int) -> Paths:
    """Windows that predict up to `length` points, one every `stride`. Together they hold every point."""
    return [
        path[first : first + context + length]
        for path in paths
        for first in range(0, len(path) - context, stride)
        if not first or first + context + min(stride, length - stride) < len(path)
    ]


def overlapping(paths: Paths, context: int, length: int) -> Paths:
    """They overlap by half, unless there are many without that."""
    is_plenty = steps_of(paths, context) >= MANY * length
    return cut(paths, context, length, length if is_plenty else length // 2)


def for_memory(paths: Paths, context: int) -> Paths:
    """Short windows, so that a memory meets many starts, and long ones, so that it holds over a long run."""
    short, steps = max(SHORT, context), steps_of(paths, context)
    long = max(LONG, 2 * context)
    stride = min(long, max(short // 2, math.ceil(steps / LONG_COUNT)))
    longer = [each for each in cut(paths, context, long, stride) if len(each) > context + short]
    apart = math.ceil(steps * (context + BRIEF) / BRIEF_STEPS)
    if apart >= short // 2:
        return longer + overlapping(paths, context, short)
    brief = [p[i : i + context + BRIEF] for p in paths for i in range(0, len(p) - context, apart)]
    return longer + cut(paths, context, short, short) + brief


def every_eighth(paths: Paths, context: int) -> Paths:
    """For each point, whether it is one of every eighth that is predicted, counted over all the paths."""
    firsts = np.cumsum([0, *(len(path) - context for path in paths)])
    return [(np.arange(len(p)) - context + first) % 8 == 4 for p, first in zip(paths, firsts, strict=False)]


def without_a_fifth(paths: Paths, context: int, measured: list[int]) -> Paths:
    """Without every fifth path or, of fewer than five, without the last fifth of each.

    The first paths begin with `measured` points of the data. All other points were added, and are kept.
    """
    own, added = paths[: len(measured)], paths[len(measured) :]
    if len(own) >= 5:
        return [path for i, path in enumerate(own) if i % 5 != 4] + added
    parts = [(path[: n - (n - context) // 5], path[n:]) for path, n in zip(own, measured, strict=True)]
    return [part for pair in parts for part in pair if len(part) > context] + added


class WindowLearner(Learner):
    """A learner on windows, the longest first. None has weights or draws of its own, so they can be split."""

    @property
    def parameters(self) -> dict[str, torch.nn.Parameter]:
        unused = [f"network.{name}" for name in getattr(self.predictor.network, "per_trajectory", ())]
        return {name: p for name, p in super().parameters.items() if name not in unused}

    def losses(self) -> Iterator[Tensor]:
        """Windows of about one length are taken together, and never more than fit in memory."""
        batch, first, terms = self.batch.like(self.predictor.like), 0, self.terms
        rereads = self.objective.feeds_back and not self.predictor.has_step  # the whole past, at each step
        while first < len(batch.lengths):
            steps = int(batch.lengths[first])
            alike = int((batch.lengths[first:] * 4 > steps).sum())
            end = first + max(1, min(alike, CHUNK_STEPS // (steps * (1 + rereads * steps // 8))))
            part = batch.part(slice(first, end))
            draws = Draws.of(self.seed, 0, torch.arange(first, end, device=part.points.device))
            yield self.objective(self.predictor, part, draws).sum() / terms
            first = end

    def sample(self) -> Learner:
        chosen = np.unique(np.linspace(0, len(self.batch.lengths) - 1, SAMPLED).astype(int))
        sample = replace(self, batch=self.batch.part(chosen.tolist()))
        return sample if sample.terms else self
