"""Whether a model moves at the true frequencies in the long run."""

import numpy as np

from gil_lightning.scores.attempt import Attempt
from gil_lightning.scores.base import EQUATION, Score
from gil_lightning.scores.geometry import second_half
from gil_lightning.scores.long_run import AT_REST, is_chaotic

SEGMENT = 128  # points; longer ones resolve more, and need a longer run to agree with themselves


def spectra(paths: list[np.ndarray], rest: np.ndarray) -> np.ndarray:
    """Each frequency's share of the power, [1 + frequency, D]. The first row is that of not moving.

    That row has the power of a motion of size `rest`, so that what is left of a decay has no spectrum.
    """
    from scipy.signal import welch

    points = np.array(paths) - np.mean(paths, 1, keepdims=True)
    segment = min(SEGMENT, points.shape[1])
    power = welch(points, nperseg=segment, detrend=False, axis=1)[1].mean(0) / segment
    power = np.r_[rest[None] ** 2, power]
    return power / power.sum(0)


def measure(attempt: Attempt) -> float:
    """The Hellinger distance, averaged over the coordinates that move."""
    span = np.ptp(np.concatenate(attempt.long_truth), axis=0) / 2
    made, true = (
        spectra([second_half(path)[:, span > 0] for path in each], AT_REST * span[span > 0])
        for each in (attempt.long_paths, attempt.long_truth)
    )
    return float(np.sqrt(np.square(made**0.5 - true**0.5).sum(0) / 2).mean()) if span.any() else 0.0


SCORE = Score(
    "spectrum",
    "power-spectrum distance",
    measure,
    (EQUATION,),
    has_units=False,
    long_run=True,
    is_usual=is_chaotic,
    pairwise=False,
)
