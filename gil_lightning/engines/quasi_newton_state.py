"""BFGS's state out of a checkpoint's arrays."""

import numpy as np

from gil_lightning.engines.aligned import LINE, aligned
from gil_lightning.engines.quasi_newton import DECAY, DIRECTION, FIRST_SCALE, UPDATES, WEIGHTS, QuasiNewton


def restored(saved: list[np.ndarray]) -> QuasiNewton:
    """A copy of the method that had these fields."""
    if len(saved) < len(QuasiNewton._fields):
        return _from_pairs(*saved)
    return QuasiNewton(*(aligned(a) if a.dtype == np.float32 else a.copy() for a in saved))


def _from_pairs(
    scalars: np.ndarray, vectors: np.ndarray, lower: np.ndarray, pairs: np.ndarray
) -> QuasiNewton:
    """The same method, from the layout in which `pairs` is [2, kept, weights].

    Under L-BFGS they are the latest s and y. Otherwise they are the s and u of the first updates
    H += s uᵀ + u sᵀ, and once they are full `lower` is H's triangle. The last two `vectors` are one more.
    """
    size, updates = vectors.shape[1], int(scalars[UPDATES])
    method = QuasiNewton.at(vectors[WEIGHTS], vectors[DECAY], 0, size if len(lower) else 0)
    method.scalars[:], method.vectors[:] = scalars, vectors[: DIRECTION + 1]
    if not len(lower):
        method.rows[:-2, :size] = pairs.reshape(-1, size)
    elif updates:
        half, full = np.outer(*vectors[-2:]), np.zeros((method.rows.shape[1],) * 2)
        if updates > pairs.shape[1]:
            full[np.tril_indices(size)] = lower
            full[np.diag_indices(size)] -= FIRST_SCALE
        else:
            half += pairs[0, :updates].T @ pairs[1, :updates]
        full[:size, :size] += np.tril(half + half.T)
        lines = np.arange(len(full)) // LINE
        method.matrix[:] = full[lines[:, None] >= lines]
        method.scalars[UPDATES] = method.band.shape[1]  # as when the steps have just joined the matrix
    return method
