"""How trajectories are laid in the lanes. A group is those that go through the passes together."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from gil_lightning.engines.fused.back.machine import LANES

END_TO_END = 16 * LANES  # steps. More would push what the backward pass reads out of the cache


class Group(NamedTuple):
    """What each lane holds in each block. The arrays broadcast to [blocks, lanes]."""

    trajectory: np.ndarray  # counted over all the runs
    step: np.ndarray  # negative in the padding
    is_real: np.ndarray
    spans: np.ndarray  # where the lanes are steps: the first place of each place's trajectory, and its end

    @property
    def pad(self) -> int:
        return int((self.step < 0).sum())

    @property
    def reach(self) -> int:
        """How many blocks back a trajectory may begin."""
        return int((np.arange(len(self.step)) - self.spans[0, ::LANES] // LANES).max())


def side_by_side(lengths: Sequence[int], width: int) -> Iterator[Group]:
    """A trajectory to a lane. A group runs to its longest, and its idle lanes repeat its first."""
    for first in range(0, len(lengths), width):
        lanes = first + np.arange(width)
        step, is_real = np.arange(max(lengths[first : first + width]))[:, None], lanes < len(lengths)
        yield Group(np.where(is_real, lanes, first)[None], step, is_real, np.zeros((2, 1), np.int32))


def queues(lengths: Sequence[int]) -> Iterator[list[list[int]]]:
    """For each group, each lane's trajectories. It is filled, the longest first, as far as the first lane."""
    left = sorted(range(len(lengths)), key=lambda n: (lengths[n], -n))
    while left:
        lanes, blocks = [list[int]() for _ in range(LANES)], lengths[left[-1]]
        for lane in lanes:
            room = blocks
            while fitting := bisect_right(left, room, key=lengths.__getitem__):
                lane.append(left.pop(fitting - 1))
                room -= lengths[lane[-1]]
        yield lanes


def in_queues(lengths: Sequence[int]) -> Iterator[Group]:
    """Several trajectories to a lane. Where it is idle, it repeats the first step of the group's first."""
    for lanes in queues(lengths):
        [first] = lanes[0]
        which = np.full((lengths[first], LANES), first)
        step, is_real = np.zeros_like(which), np.zeros_like(which, bool)
        for lane, queue in enumerate(lanes):
            steps = [t for n in queue for t in range(lengths[n])]
            which[: len(steps), lane] = [n for n in queue for _ in range(lengths[n])]
            step[: len(steps), lane], is_real[: len(steps), lane] = steps, True
        yield Group(which, step, is_real, np.zeros((2, 1), np.int32))


def end_to_end(lengths: Sequence[int], most: int) -> Iterator[Group]:
    """A step to a lane. A group holds up to `most` steps, or one trajectory, and is padded at its start."""
    ends, first, laid = np.cumsum([0, *lengths]), 0, cache(_one_after_another)
    while first < len(lengths):
        last = max(first + 1, int(np.searchsorted(ends, ends[first] + most, "right")) - 1)
        group = laid(tuple(lengths[first:last]))
        yield group._replace(trajectory=first + group.trajectory)
        first = last


def _one_after_another(lengths: tuple[int, ...]) -> Group:
    pad = -sum(lengths) % LANES
    ends = pad + np.cumsum([0, *lengths])
    which = np.r_[np.zeros(pad, int), np.repeat(np.arange(len(lengths)), lengths)]
    spans = np.stack([ends[which], ends[which + 1]])
    step, spans[1, :pad] = (np.arange(len(which)) - spans[0]).reshape(-1, LANES), 0
    return Group(which.reshape(-1, LANES), step, step >= 0, spans.astype(np.int32))
