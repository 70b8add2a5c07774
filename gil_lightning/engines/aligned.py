"""Arrays for compiled code, whose vector loads are slower across two cache lines."""

import math

import numpy as np

LINE = 16  # float32


def zeros(*shape: int) -> np.ndarray:
    """An array of float32 zeros, aligned to a cache line."""
    size = math.prod(shape)
    raw = np.zeros(size + LINE, np.float32)
    return raw[-raw.ctypes.data // 4 % LINE :][:size].reshape(shape)


def aligned(values: np.ndarray) -> np.ndarray:
    """An aligned copy, in float32."""
    result = zeros(*values.shape)
    result[...] = values
    return result
