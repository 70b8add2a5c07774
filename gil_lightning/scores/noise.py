"""An estimate of the white noise in recordings, which no model can predict."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

ORDERS = (3, 6, 9)  # of the differences: all remove smooth motion, and each next one removes more
WHITE = 0.8  # the least ratio of two successive estimates at which what is left counts as white
INPUT_LAGS = 6
FEWEST = 60  # differences


def _deviation(paths: Sequence[np.ndarray], dim: int, order: int) -> np.ndarray | None:
    """[D]: that of white noise with such differences, less what the inputs' differences explain."""
    lags = INPUT_LAGS * (paths[0].shape[1] > dim)
    rough = [np.diff(path, order, axis=0) for path in paths if len(path) > order + lags]
    if sum(len(each) - lags for each in rough) < FEWEST * (1 + lags):
        return None
    left = np.concatenate([each[lags:, :dim] for each in rough])
    if lags:
        shifted = [np.hstack([d[k : len(d) - lags + k, dim:] for k in range(lags + 1)]) for d in rough]
        inputs = np.concatenate(shifted)
        left = left - inputs @ np.linalg.lstsq(inputs, left, rcond=None)[0]
    typical = np.median(np.abs(left), axis=0) / 0.6745  # a few corners or jumps are no noise
    return np.minimum(typical, left.std(0)) / math.comb(2 * order, order) ** 0.5


def noise_deviation(paths: Sequence[np.ndarray], dim: int) -> np.ndarray | None:
    """[D]: the noise's standard deviation, zero where none shows. None where no coordinate shows any."""
    estimates = [one for order in ORDERS if (one := _deviation(paths, dim, order)) is not None]
    spread, found = np.concatenate(paths)[:, :dim].std(0), np.zeros(dim)
    for coarse, fine in pairwise(estimates):
        is_white = (found == 0) & (fine > WHITE * coarse) & (fine < spread / 2)
        found = np.where(is_white, np.minimum(fine, coarse), found)
    return found if found.any() else None
