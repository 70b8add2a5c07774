"""How a path moves once its start is forgotten. Paths are [point, D]."""

import numpy as np

from gil_lightning.scores.attempt import Attempt
from gil_lightning.scores.geometry import radius, second_half
from gil_lightning.scores.memo import memoised

AT_REST = 0.01  # of the true paths' radius
WANDERING = 0.02  # of a path's own radius
FEWEST_POINTS = 256  # of a long run in which chaos can be told


def mismatch(path: np.ndarray) -> float:
    """The least root-mean-square distance between a path and itself some time later: 0 for a cycle."""
    count, points = len(path), path - path.mean(0)
    lags = np.arange(2 * count // 3)
    overlap = np.fft.irfft(np.square(np.abs(np.fft.rfft(points, 2 * count, axis=0))).sum(1))[lags]
    energy = np.r_[0, np.square(points).sum(1).cumsum()]
    power = (energy[count - lags] + energy[count] - energy[lags] - 2 * overlap) / (count - lags)
    before, at, after = power[:-2], power[1:-1], power[2:]
    dips = (at < before) & (at <= after)
    # A period is no whole number of steps, so take the foot of the parabola through each dip.
    feet = at[dips] - (after - before)[dips] ** 2 / (8 * (before + after - 2 * at)[dips])
    return float(np.sqrt(max(feet.min() if dips.any() else power.max(initial=0), 0)))


def keeps_moving(true: np.ndarray, size: float) -> bool:
    """Whether a true long run's second half neither rests nor dies away. `size` is the data's radius."""
    early, late = np.array_split(second_half(true), 2)
    return len(late) > 3 and radius([late]) > max(AT_REST * size, radius([early]) / 2)


@memoised(1000)
def wander(ends: list[np.ndarray]) -> bool:
    """Whether most of these second halves never repeat themselves. Any one may follow a cycle for a while."""
    return bool(np.median([mismatch(end) / radius([end]) for end in ends]) > WANDERING)


def is_chaotic(attempt: Attempt) -> bool:
    """Whether most true paths keep moving and wander, with no input to drive them."""
    view = attempt.balanced()
    return not attempt.data.inputs and _most_wander(view.truth, view.long_truth)


@memoised(100)
def _most_wander(truth: list[np.ndarray], long_truth: list[np.ndarray]) -> bool:
    if min(map(len, long_truth), default=0) < FEWEST_POINTS:
        return False
    size = radius(truth)
    ends = [second_half(true) for true in long_truth if keeps_moving(true, size)]
    return 2 * len(ends) > len(truth) and wander(ends)
