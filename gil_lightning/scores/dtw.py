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
    # Numba's cache never finds a function again that captures another compiled one.
    never_found = {
        f for f in functions if any(is_jitted(c.cell_contents) for c in f.py_func.__closure__ or ())
    }
    with cached_by_source((Path(tslearn.__file__),)) as can_cache:
        for function in functions - never_found if can_cache else ():
            function.enable_caching()
    # The one of those that DTW calls makes a mask. It takes over a second to compile, and is quick without.
    entry = tslearn.metrics.dtw_path_from_metric
    for name in entry.__code__.co_names:
        if is_jitted(called := entry.__globals__.get(name)) and called in never_found:
            entry.__globals__[name] = called.py_func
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
