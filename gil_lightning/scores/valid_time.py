"""How long a path stays with the true one."""

import numpy as np

from gil_lightning.scores.attempt import Attempt
from gil_lightning.scores.base import Score
from gil_lightning.scores.geometry import tolerance


def valid_time(path: np.ndarray, truth: np.ndarray, within: float) -> float:
    """The share of the steps that pass before the error first exceeds `within`."""
    close = np.linalg.norm(path[1:] - truth[1:], axis=1) <= within
    return float(np.logical_and.accumulate(close).mean())


def measure(attempt: Attempt) -> list[float]:
    within = tolerance(attempt.truth)
    return [valid_time(path, true, within) for path, true in attempt.pairs]


SCORE = Score("valid_time", "valid time", measure, share=True, has_units=False)
