"""Fixed points and Lyapunov exponents of any map z' = f(z), by finite differences in float64.

A map takes rows [N, M] to rows [N, M]. Imports no torch.
"""

from collections.abc import Callable, Sequence

import numpy as np

Map = Callable[[np.ndarray], np.ndarray]

NUDGE = 1e-6  # of a coordinate's size
ITERATIONS, CONVERGED, DISTINCT, ESCAPED = 60, 1e-6, 1e-3, 10.0  # the last three in those sizes
NEUTRAL = 1e-6  # a multiplier this close to 1 attracts nothing
ROWS = 4096  # given to a map at once


def derivatives(f: Map, z: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """f(z) and, for `directions` [N, K, M] or [K, M], how f changes along each: [N, K, M]."""
    rows = np.concatenate([z[:, None], z[:, None] + NUDGE * directions], 1)
    flat = rows.reshape(-1, z.shape[1])
    values = np.concatenate([f(flat[i : i + ROWS]) for i in range(0, len(flat), ROWS)]).reshape(rows.shape)
    return values[:, 0], (values[:, 1:] - values[:, :1]) / NUDGE


def roots(f: Map, starts: np.ndarray, size: np.ndarray, iterations: int = ITERATIONS) -> np.ndarray:
    """The zeros of f that Levenberg-Marquardt reaches from `starts`, in order. `size` [M] gives units."""
    z, found, eye = starts, [], np.eye(starts.shape[1])
    centre = starts.mean(0) if len(starts) else 0
    for _ in range(iterations):
        if not len(z):
            break
        with np.errstate(all="ignore"):
            value, slopes = (each / size for each in derivatives(f, z, eye * size))
            usable = (np.abs(slopes).max((1, 2)) < 1e100) & (np.abs((z - centre) / size).max(1) < ESCAPED)
        z, value, slopes = z[usable], value[usable], slopes[usable]  # slopes is the Jacobian, transposed
        error, steepest = np.linalg.norm(value, axis=1), np.abs(slopes).max((1, 2))
        damping = (error**2 + 1e-14 * steepest**2 + 1e-300)[:, None, None] * eye
        step = np.linalg.solve(slopes @ slopes.mT + damping, slopes @ value[..., None])[..., 0]
        z, stopped = z - step * size, np.abs(step).max(1) < CONVERGED
        # A start may also stop where f is merely small, or flat.
        found += list(z[stopped & (error < 10 * CONVERGED * np.minimum(steepest, 1))])
        z = _distinct(z[~stopped], size * DISTINCT / 10)
    z = _distinct(np.array(found).reshape(-1, len(size)), size * DISTINCT)
    return z[np.lexsort((z / size).round(3).T[::-1])]


def _distinct(z: np.ndarray, within: np.ndarray) -> np.ndarray:
    kept: list[int] = []
    for i, row in enumerate(z):
        if not (np.abs(z[kept] - row) < within).all(1).any():
            kept.append(i)
    return z[kept]


def eigenvalues(f: Map, z: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The eigenvalues of the Jacobian at each row, by central differences: [N, M]."""
    if not len(z):
        return z
    ahead, behind = (derivatives(f, z, sign * np.diag(size))[1] for sign in (1, -1))
    return np.linalg.eigvals((ahead - behind) / 2 / size)


def attracts(multipliers: np.ndarray) -> np.ndarray:
    return (np.abs(multipliers) < 1 - NEUTRAL).all(1)


def exponents(maps: Sequence[Map], z: np.ndarray, size: np.ndarray, count: int, skipped: int) -> np.ndarray:
    """The largest Lyapunov exponents per step of each row's path, under one map after another.

    By Benettin's method, which keeps nudges orthonormal. NaN for a path that runs away.
    """
    first = np.linalg.qr(np.random.default_rng(0).normal(size=(z.shape[1], count))).Q.T
    frames, total = np.tile(first, (len(z), 1, 1)), np.zeros((len(z), count))
    with np.errstate(all="ignore"):
        for t, f in enumerate(maps):
            z, moved = derivatives(f, z, frames * size)
            # Far out, a nudge is lost in rounding.
            lost = ~(np.abs(z / size).max(1) < 1e6) | ~np.isfinite(moved).all((1, 2))
            total[lost], z[lost], moved[lost] = np.nan, 0, 0
            q, r = np.linalg.qr((moved / size).mT)
            frames = q.mT
            if t >= skipped:
                total += np.log(np.abs(np.diagonal(r, axis1=1, axis2=2)))
            if np.isnan(total).all():
                break
    return total / (len(maps) - skipped)
