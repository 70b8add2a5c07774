"""Dynamic time warping, by tslearn."""

import math
import sys
from functools import cache
from pathlib import Path
from types import ModuleType

import numpy as np

from gil_lightning.scores.attempt import Attempt
from gil_lightning.scores.base import Score
from gil_lightning.scores.geometry import segments
from gil_lightning.scores.memo import memoised


@cache
def tslearn_metrics() -> ModuleType:
    """`tslearn.metrics`, with Numba's cache turned on. Without it, each process compiles for seconds."""
    import tslearn.metrics
    from numba.extending import is_jitted

    from gil_lightning.utils.compile_cache import cached_by_source

    modules = [module for name, module in sys.modules.items() if name.startswith("tslearn.metrics")]
    functions = {value for module in modules for value in vars(module).values() if is_jitted(value)}
    with cached_by_source((Path(tslearn.__file__),)) as can_cache:
        for function in functions if can_cache else ():
            # One that captures another is never found again, and would only fill the cache.
            if not any(is_jitted(cell.cell_contents) for cell in function.py_func.__closure__ or ()):
                function.enable_caching()
    return tslearn.metrics


@memoised(10_000)
def dtw(path: np.ndarray, truth: np.ndarray) -> float:
    """The sum of Euclidean distances along the best alignment. NaN for a path that is not finite."""
    from scipy.spatial.distance import cdist

    total = 0.0
    for part, true in segments(path, truth):
        distances = cdist(part, true)
        if not np.isfinite(distances).all():  # tslearn would drop trailing NaN rows, and score what is left
            return math.nan
        # Unless told its backend, tslearn prints the array to find it.
        total += float(tslearn_metrics().dtw_path_from_metric(distances, metric="precomputed", be="numpy")[1])
    return total


def measure(attempt: Attempt) -> list[float]:
    return [dtw(path, true) for path, true in attempt.pairs]


SCORE = Score("dtw", "DTW", measure)
