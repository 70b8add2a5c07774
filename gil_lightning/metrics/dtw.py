"""Dynamic time warping, by tslearn."""

import math
import sys
from functools import cache
from pathlib import Path

import numpy as np
import tslearn.metrics
from numba.core.dispatcher import Dispatcher
from scipy.spatial.distance import cdist

from gil_lightning.compile_cache import cached_by_source


@cache
def _cache_tslearn() -> None:
    """Without this, tslearn compiles for many seconds in every process."""
    modules = [module for name, module in sys.modules.items() if name.startswith("tslearn.metrics")]
    functions = {
        value for module in modules for value in vars(module).values() if isinstance(value, Dispatcher)
    }
    with cached_by_source((Path(tslearn.__file__),)) as can_cache:
        for function in functions if can_cache else ():
            function.enable_caching()


def dtw(path: np.ndarray, truth: np.ndarray) -> float:
    """The sum of Euclidean distances along the best alignment. NaN for a path that is not finite."""
    distances = cdist(path, truth)
    if not np.isfinite(distances).all():  # tslearn would drop trailing NaN rows, and score what is left
        return math.nan
    _cache_tslearn()
    return float(tslearn.metrics.dtw_path_from_metric(distances, metric="precomputed")[1])
