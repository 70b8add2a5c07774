"""Whether a model visits the true states, as often as it should, in the long run."""

import numpy as np

from gil_lightning.scores.attempt import Attempt
from gil_lightning.scores.base import EQUATION, Score
from gil_lightning.scores.geometry import second_half
from gil_lightning.scores.memo import memoised

DIRECTIONS = 32
BLOCK = 2**16  # numbers that are sorted in one call


@memoised(100)
def distribution_distance(states: np.ndarray, true_states: np.ndarray) -> float:
    """The sliced Wasserstein distance of equally many states: the earth mover's, over fixed directions."""
    directions = np.random.default_rng(0).normal(size=(DIRECTIONS, states.shape[1]))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    blocks = np.array_split(directions, min(DIRECTIONS, 1 + DIRECTIONS * len(states) // BLOCK))
    gaps = [np.abs(np.sort(block @ states.T) - np.sort(block @ true_states.T)).mean(1) for block in blocks]
    return float(np.concatenate(gaps).mean())


def measure(attempt: Attempt) -> float:
    both = (attempt.long_paths, attempt.long_truth)
    return distribution_distance(*(np.concatenate([second_half(path) for path in each]) for each in both))


SCORE = Score("distribution", "distribution distance", measure, (EQUATION,), long_run=True, pairwise=False)
