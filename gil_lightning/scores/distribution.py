"""Whether a model visits the true states, as often as it should, in the long run."""

import numpy as np

from gil_lightning.scores.attempt import Attempt
from gil_lightning.scores.base import EQUATION, Score
from gil_lightning.scores.geometry import second_half

DIRECTIONS = 32


def distribution_distance(states: np.ndarray, true_states: np.ndarray) -> float:
    """The sliced Wasserstein distance of equally many states: the earth mover's, over fixed directions."""
    directions = np.random.default_rng(0).normal(size=(DIRECTIONS, states.shape[1]))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return float(np.mean([np.abs(np.sort(states @ d) - np.sort(true_states @ d)).mean() for d in directions]))


def measure(attempt: Attempt) -> float:
    both = (attempt.long_paths, attempt.long_truth)
    return distribution_distance(*(np.concatenate([second_half(path) for path in each]) for each in both))


SCORE = Score("distribution", "distribution distance", measure, (EQUATION,), long_run=True, pairwise=False)
