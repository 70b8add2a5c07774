"""The signals that drive an equation: `drive(times, rng, size, period)` gives a value for each time."""

import numpy as np

WAVES = 12


def sine(times: np.ndarray, rng: np.random.Generator, size: float, period: float) -> np.ndarray:
    """A sine of amplitude `size`, at a random phase."""
    return size * np.cos(2 * np.pi * (times / period + rng.uniform()))


def random(times: np.ndarray, rng: np.random.Generator, size: float, period: float) -> np.ndarray:
    """A sum of sines with the power of `sine`, at random frequencies up to twice its own."""
    rate, phase = rng.uniform(0, 2 / period, (WAVES, 1)), rng.uniform(size=(WAVES, 1))
    return size * np.cos(2 * np.pi * (rate * times + phase)).sum(0) / WAVES**0.5
