"""The root mean squared error of a free run."""

import numpy as np

from gil_lightning.scores.attempt import Attempt
from gil_lightning.scores.base import Score


def rmse(path: np.ndarray, truth: np.ndarray) -> float:
    """Over all coordinates, and all points but the first, which the model was given."""
    return float(np.sqrt(np.square(path[1:] - truth[1:]).mean()))


def measure(attempt: Attempt) -> list[float]:
    return [rmse(path, true) for path, true in attempt.pairs]


SCORE = Score("rmse", "RMSE", measure)
