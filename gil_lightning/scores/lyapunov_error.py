"""Whether close paths of a model part as fast as true ones do."""

import numpy as np

from gil_lightning.data.exponent import PAIRS, growth_rate, nudges, places
from gil_lightning.data.scaling import half_ranges
from gil_lightning.scores.attempt import Attempt
from gil_lightning.scores.base import EQUATION, Score
from gil_lightning.scores.long_run import is_chaotic


def largest_exponent(attempt: Attempt) -> float:
    """The model's largest exponent per unit of time, from close pairs that begin on the true attractor."""
    data = attempt.data
    long_run = np.asarray(data.long_run)
    count, points = long_run.shape[:2]
    half = half_ranges(list(long_run))[: data.dim]

    def gaps(steps: int) -> np.ndarray:
        length = data.context + steps
        given = [long_run[i, first : first + length] for i, first in places(count, points, data.context)]
        shifts = np.pad(nudges(half), [(0, 0), (0, len(data.inputs))])
        paths = attempt.follow(
            given + [path + shift for path, shift in zip(given, shifts, strict=True)], length
        )
        return (paths[PAIRS:] - paths[:PAIRS])[:, data.context - 1 :]

    return growth_rate(gaps, half, data.steps, points - data.context) / data.dt


def _true(attempt: Attempt) -> float:
    assert attempt.data.exponent is not None
    return attempt.data.exponent()


SCORE = Score(
    "lyapunov_error",
    "error in the largest Lyapunov exponent",
    lambda attempt: abs(largest_exponent(attempt) - _true(attempt)),
    (EQUATION,),
    has_units=False,
    long_run=True,
    is_usual=is_chaotic,
    of_still=lambda attempt: abs(_true(attempt)),
    pairwise=False,
)
