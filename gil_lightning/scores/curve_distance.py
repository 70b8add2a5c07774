"""Whether paths from random starts settle on a single drawing."""

import numpy as np

from gil_lightning.scores.attempt import Attempt
from gil_lightning.scores.base import DRAWING, Score
from gil_lightning.scores.geometry import curve_distance, second_half


def measure(attempt: Attempt) -> float:
    unit = attempt.data.scaling.size[: attempt.data.dim]
    drawing, *paths = (path / unit for path in [attempt.truth[0], *attempt.long_paths])
    return float(np.mean([curve_distance(second_half(path), drawing) for path in paths]))


SCORE = Score(
    "curve_distance",
    "curve distance",
    measure,
    (DRAWING,),
    against_still=False,
    long_run=True,
    pairwise=False,
)
