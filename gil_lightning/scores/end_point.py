"""Whether a path ends where the true one does."""

import numpy as np

from gil_lightning.scores.attempt import Attempt
from gil_lightning.scores.base import Score, for_demonstrations


def measure(attempt: Attempt) -> list[float]:
    return [float(np.linalg.norm(path[-1] - true[-1])) for path, true in attempt.pairs]


SCORE = Score("end_point", "end-point error", measure, is_usual=for_demonstrations)
