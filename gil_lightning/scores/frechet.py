"""The discrete Fréchet distance, by tslearn."""

import numpy as np

from gil_lightning.scores.attempt import Attempt
from gil_lightning.scores.base import Score, for_demonstrations
from gil_lightning.scores.dtw import tslearn_metrics
from gil_lightning.scores.geometry import segments
from gil_lightning.scores.memo import memoised


@memoised(10_000)
def frechet(path: np.ndarray, truth: np.ndarray) -> float:
    """The largest distance along the alignment that makes it least."""
    accumulated = tslearn_metrics().frechet_accumulated_matrix
    parts = segments(path, truth)
    squares = [accumulated(a, b, np.ones((len(a), len(b)), bool), be="numpy")[-1, -1] for a, b in parts]
    return float(np.max(squares) ** 0.5)


def measure(attempt: Attempt) -> list[float]:
    return [frechet(path, true) for path, true in attempt.pairs]


SCORE = Score("frechet", "Fréchet distance", measure, is_usual=for_demonstrations)
