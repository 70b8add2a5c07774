"""Scores that tell a learned attractor from a memorised path. Paths are finite, and [point, D]."""

from collections.abc import Iterable

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import wasserstein_distance

TOLERANCE = 0.1  # of the true paths' extent
DIRECTIONS = 32


def second_half(path: np.ndarray) -> np.ndarray:
    return path[len(path) // 2 :]


def tolerance(truth: Iterable[np.ndarray]) -> float:
    """A tenth of half the diagonal of the box that holds the true paths."""
    return TOLERANCE * float(np.linalg.norm(np.ptp(np.concatenate(list(truth)), axis=0))) / 2


def curve_distance(path: np.ndarray, curve: np.ndarray) -> float:
    """The mean distance to the other's nearest point, averaged over both directions."""
    return float(KDTree(curve).query(path)[0].mean() + KDTree(path).query(curve)[0].mean()) / 2


def valid_time(path: np.ndarray, truth: np.ndarray, within: float) -> float:
    """The share of the steps that pass before the error first exceeds `within`."""
    close = np.linalg.norm(path[1:] - truth[1:], axis=1) <= within
    return float(np.logical_and.accumulate(close).mean())


def distribution_distance(states: np.ndarray, true_states: np.ndarray) -> float:
    """The sliced Wasserstein distance: the earth mover's, averaged over fixed directions."""
    directions = np.random.default_rng(0).normal(size=(DIRECTIONS, states.shape[1]))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return float(np.mean([wasserstein_distance(states @ d, true_states @ d) for d in directions]))


def ends_on_attractor(path: np.ndarray, truth: np.ndarray, within: float) -> bool:
    """Whether both second halves trace the same set, in whatever phase."""
    return curve_distance(second_half(path), second_half(truth)) <= within
