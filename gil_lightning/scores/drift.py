"""Whether a model stays where a demonstration ends."""

import math

import numpy as np

from gil_lightning.scores.attempt import Attempt
from gil_lightning.scores.base import RECORDINGS, Score, for_demonstrations

LENGTHS = 5
LONGEST = 1000  # steps. Longer recordings have this score on request: a Transformer pays by the square.


def measure(attempt: Attempt) -> list[float]:
    """The distance from the demonstration's last point, after five times its length."""
    data = attempt.data
    try:
        followed = attempt.follow(data.scored, LENGTHS * data.steps + 1)
    except Exception:  # a user's model may have room for no more steps than the recordings have
        if SCORE.name in data.scores:
            raise
        return [math.inf] * len(data.scored)
    paths = [path[: LENGTHS * (len(true) - 1) + 1] for path, true in zip(followed, data.scored, strict=True)]
    if any(attempt.lost(paths)):
        return [math.inf] * len(data.scored)
    ends = zip(attempt.counted(paths), attempt.truth, strict=True)
    return [float(np.linalg.norm(path[-1] - true[-1])) for path, true in ends]


def is_usual(attempt: Attempt) -> bool:
    return for_demonstrations(attempt) and attempt.data.steps <= LONGEST


SCORE = Score("drift", "drift", measure, (RECORDINGS,), is_usual=is_usual, pairwise=False)
