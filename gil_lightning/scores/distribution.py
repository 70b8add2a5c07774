"""Whether a model visits the true states, as often as it should, in the long run."""

from collections.abc import Iterator

import numpy as np

from gil_lightning.scores.attempt import Attempt
from gil_lightning.scores.base import EQUATION, Score
from gil_lightning.scores.geometry import second_half
from gil_lightning.scores.memo import memoised

DIRECTIONS = 32
BLOCK = 2**16  # numbers that are sorted in one call
KEPT = 2**19  # numbers, up to which the true states stay sorted for the other runs of their seed


def _projections(states: np.ndarray) -> Iterator[np.ndarray]:
    """The states along each direction, sorted, a block of directions at a time."""
    directions = np.random.default_rng(0).normal(size=(DIRECTIONS, states.shape[1]))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    for block in np.array_split(directions, min(DIRECTIONS, 1 + DIRECTIONS * len(states) // BLOCK)):
        yield np.sort(block @ states.T)


@memoised(10)
def _kept_projections(states: np.ndarray) -> list[np.ndarray]:
    return list(_projections(states))


@memoised(100)
def distribution_distance(states: np.ndarray, true_states: np.ndarray) -> float:
    """The sliced Wasserstein distance of equally many states: the earth mover's, over fixed directions."""
    truth = (_kept_projections if DIRECTIONS * len(states) <= KEPT else _projections)(true_states)
    gaps = [np.abs(own - true).mean(1) for own, true in zip(_projections(states), truth, strict=True)]
    return float(np.concatenate(gaps).mean())


def measure(attempt: Attempt) -> float:
    both = (attempt.long_paths, attempt.long_truth)
    return distribution_distance(*(np.concatenate([second_half(path) for path in each]) for each in both))


SCORE = Score("distribution", "distribution distance", measure, (EQUATION,), long_run=True, pairwise=False)
