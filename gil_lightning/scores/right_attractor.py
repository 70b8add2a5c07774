"""Whether a path ends where the true one does, and moves there as it does."""

from dataclasses import dataclass, replace

import numpy as np

from gil_lightning.scores.attempt import Attempt
from gil_lightning.scores.base import EQUATION, Score
from gil_lightning.scores.geometry import TOLERANCE, curve_distance, nearest, radius, second_half
from gil_lightning.scores.long_run import keeps_moving, mismatch, wander
from gil_lightning.scores.memo import memoised

MOST = 0.9  # the share of a path that must lie on a wandering attractor
REPEATING = 0.2  # of the true paths' mismatch
LEEWAY = 1.15
POOLED = 10  # true paths that outline an attractor


@dataclass(frozen=True)
class Attractor:
    """Where one true path ends."""

    own: np.ndarray  # its second half
    within: float  # the largest curve distance to that
    states: np.ndarray | None = None  # where it wanders: those of all the true paths that end there
    reach: float = 0.0  # how far from them most of a path may lie
    least_mismatch: float = 0.0  # below this, a path is a cycle
    spreads: tuple[float, float] = (0.0, 0.0)  # the least and the most that a path may have

    def holds(self, path: np.ndarray) -> bool:
        if curve_distance(end := second_half(path), self.own) > self.within:
            return False
        if self.states is None:
            return True
        covers = self.spreads[0] <= _spread(end) <= self.spreads[1]
        return covers and _stray(end, self.states) <= self.reach and mismatch(end) >= self.least_mismatch


def _spread(path: np.ndarray) -> float:
    return float(np.linalg.norm(path.std(0)))


def _stray(path: np.ndarray, states: np.ndarray) -> float:
    return float(np.quantile(nearest(path, states), MOST))


def _wandering(group: list[Attractor]) -> list[Attractor]:
    """The attractors of true paths that wander together, with limits from how far those stray by chance."""
    ends = [each.own for each in group[:POOLED]]
    strays = [_stray(end, np.concatenate(ends[:i] + ends[i + 1 :])) for i, end in enumerate(ends) if ends[1:]]
    reach = 2 * float(np.median(strays)) if strays else TOLERANCE * radius(ends)
    usual = float(np.median([mismatch(end) for end in ends]))
    spreads = [_spread(each.own) for each in group]
    return [
        replace(
            each,
            states=np.concatenate([*ends, each.own]),
            reach=max(reach, each.within / 4),
            least_mismatch=min(REPEATING * usual, mismatch(each.own) / 2),
            spreads=(min(spreads) / LEEWAY, max(spreads) * LEEWAY),
        )
        for each in group
    ]


def attractors(attempt: Attempt) -> list[Attractor]:
    """The true attractor of each start."""
    return _attractors(attempt.truth, attempt.long_truth)


@memoised(36)
def _attractors(truth: list[np.ndarray], long_truth: list[np.ndarray]) -> list[Attractor]:
    size = radius(truth)
    found: dict[int, Attractor] = {}
    moving: list[list[int]] = []  # the starts whose paths keep moving, by their attractor
    for i, true in enumerate(long_truth):
        own, within = second_half(true), TOLERANCE * size
        if keeps_moving(true, size):
            within = min(within, 2 * TOLERANCE * radius([own]))  # distant starts must not widen it
            near = (group for group in moving if np.median(nearest(own, found[group[0]].own)) <= 2 * within)
            if (group := next(near, None)) is None:
                moving.append(group := [])
            group.append(i)
        found[i] = Attractor(own, within)
    for group in moving:
        if wander([found[i].own for i in group]):
            found.update(zip(group, _wandering([found[i] for i in group]), strict=True))
    return list(found.values())


def measure(attempt: Attempt) -> list[float]:
    each = zip(attractors(attempt), attempt.long_paths, attempt.lost(attempt.long_generated), strict=True)
    return [float(not lost and attractor.holds(path)) for attractor, path, lost in each]


SCORE = Score(
    "right_attractor",
    "right-attractor share",
    measure,
    (EQUATION,),
    share=True,
    has_units=False,
    pairwise=False,
)
