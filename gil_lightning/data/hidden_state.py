"""Whether one point of a recording determines the next, and if not, how many points a model is given."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

CONTEXT = (10, 50)  # the least and the most points, where the recordings are long enough
MOVED = 0.1  # of the variance: the mean squared change over the horizon that is predicted
ORDERS = (1, 2, 3, 5, 10, 15, 20, 30, 40, 50)  # of the linear maps that are compared
NEARLY, EXACT = 1.1, 1e-12  # times the least squared error; and an error, of the variance, that is rounding
LAGS, NEIGHBOURS, SAMPLES, FEWEST = 3, 3, 2000, 40
# The share of the change that one point may leave unexplained. Demonstrations vary by nature, while a
# single signal or a driven machine that does so almost always has a state that was not measured.
UNEXPLAINED, UNEXPLAINED_IN_DEMONSTRATIONS = 0.1, 0.4


def _horizon(paths: list[np.ndarray], dim: int) -> int:
    """The steps over which the coordinates move visibly, so that noise does not decide."""
    steps, most = 1, int(np.median([len(path) for path in paths])) // (4 * LAGS)
    while 2 * steps <= most:
        changes = np.concatenate([path[steps:, :dim] - path[:-steps, :dim] for path in paths])
        if np.square(changes).mean() >= MOVED:
            break
        steps *= 2
    return steps


def _unexplained(known: np.ndarray, change: np.ndarray, times: np.ndarray, apart: int) -> float:
    """The share of `change` that is left by a linear map of `known`, or by its neighbours at other times."""
    from scipy.spatial.distance import cdist

    design = np.c_[known, np.ones(len(known))]
    inverse = np.linalg.pinv(design, 1e-8)
    leverage = np.minimum(np.einsum("ij,ji->i", design, inverse), 0.999)[:, None]
    left = (change - design @ (inverse @ change)) / (1 - leverage)  # as if each row were left out
    distances = np.where(np.abs(times[:, None] - times) > apart, cdist(known, known), np.inf)
    near = np.argpartition(distances, NEIGHBOURS)[:, :NEIGHBOURS]
    errors = left, left - left[near].mean(1), change - change[near].mean(1)
    return min(float(np.square(error).sum()) for error in errors) / float(np.square(change).sum() or 1)


def _linear_memory(paths: list[np.ndarray], dim: int) -> int:
    """The fewest points from which a linear map predicts the next nearly as well as from any more."""
    most = min(CONTEXT[1], int(np.median([len(path) for path in paths])) // 4)
    windows = [sliding_window_view(path, most + 1, 0) for path in paths if len(path) > most]
    stride = sum(map(len, windows)) // SAMPLES + 1
    rows = np.concatenate([each[::stride] for each in windows])  # [row, C, point]
    rows = rows - rows.mean(0)
    left = {}
    for order in (n for n in ORDERS if n <= most and 4 * n * rows.shape[1] <= len(rows)):
        known, target = rows[:, :, most - order : most].reshape(len(rows), -1), rows[:, :dim, most]
        error = target - known @ np.linalg.lstsq(known, target)[0]
        left[order] = np.square(error).sum() / (len(rows) - known.shape[1]) + EXACT
    return next((order for order in left if left[order] <= NEARLY * min(left.values())), 1)


def _ambiguous_span(paths: list[np.ndarray], dim: int) -> int:
    """1, unless one point leaves much of the coming change open and so many points settle half of that."""
    h, points = _horizon(paths, dim), np.concatenate(paths)
    ends = np.cumsum([len(path) for path in paths])
    t = np.concatenate(
        [np.arange(end - len(p) + LAGS * h, end - h) for p, end in zip(paths, ends, strict=True)]
    )
    if len(t) < FEWEST:
        return 1
    t = np.sort(np.random.default_rng(0).choice(t, min(len(t), SAMPLES), replace=False))
    summed = np.r_[np.zeros_like(points[:1, dim:]), points[:, dim:].cumsum(0)]
    edges = np.unique(np.linspace(0, h, 3).astype(int))
    coming = [(summed[t + b] - summed[t + a]) / (b - a) for a, b in zip(edges, edges[1:], strict=False)]
    present, change = np.hstack([points[t, :dim], *coming]), points[t + h, :dim] - points[t, :dim]
    alone = _unexplained(present, change, t, LAGS * h)
    if alone <= (UNEXPLAINED if dim == 1 or coming[0].size else UNEXPLAINED_IN_DEMONSTRATIONS):
        return 1
    past = np.hstack([present, *(points[t - lag * h] for lag in range(1, LAGS + 1))])
    return 1 if _unexplained(past, change, t, LAGS * h) > alone / 2 else LAGS * h + 1


def needed_context(paths: list[np.ndarray], dim: int) -> int:
    """The true points that a model should be given: 1 where nothing is hidden, and otherwise within CONTEXT.

    Each path is [point, C], with `dim` coordinates and then the inputs, none of them constant.
    """
    points = np.concatenate(paths)
    mean, size = points.mean(0), points.std(0)
    paths = [(path - mean) / size for path in paths[:SAMPLES]]
    needed = _ambiguous_span(paths, dim)
    if needed > 1 or dim == 1 < points.shape[1]:  # one output of a driven machine is seldom its whole state
        needed = max(needed, _linear_memory(paths, dim))
    return 1 if needed == 1 else min(max(CONTEXT[0], needed), CONTEXT[1])
