"""Values between samples: along a line, held until the next sample, or around a circle."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gil_lightning.data.recordings.names import is_angle, is_position

Interpolator = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]  # called as numpy.interp is
_CIRCLES = ((-np.pi, 2 * np.pi), (0, 2 * np.pi), (-180, 360), (0, 360))  # lowest value, period


def circle_of(name: str, times: np.ndarray, values: np.ndarray) -> tuple[float, float] | None:
    """The lowest value and period of an angle that wraps, or None for any other column."""
    known = ~np.isnan(values)
    values, elapsed = values[known], np.diff(times[known])
    for low, period in _CIRCLES:
        wraps = np.abs(np.diff(values)) > period / 2
        if not wraps.any() or np.abs(values - low - period / 2).max() > 0.501 * period:
            continue
        steps = np.diff(np.unwrap(values, period=period))
        if np.quantile(np.abs(steps), 0.9) > period / 4 or wraps.all():  # noise, or a chaotic map
            return None
        steps /= np.maximum(elapsed / (np.median(elapsed) or np.inf), 1)
        if is_angle(name):
            fits = np.median(np.abs(steps[wraps])) <= 3 * np.abs(steps[~wraps]).max()
        else:  # it must pass each wrap at the speed that it had
            bends, near = np.abs(np.diff(steps)), wraps[1:] | wraps[:-1]
            fits = not is_position(name) and bends[near].max() <= 1.5 * bends[~near].max(initial=0) + 1e-9
            fits = fits and np.abs(steps[wraps]).max() <= 1.5 * np.abs(steps[~wraps]).max()
        return (low, period) if fits else None
    return None


def _held(at: np.ndarray, times: np.ndarray, values: np.ndarray) -> np.ndarray:
    rounding = 0.05 * np.median(np.diff(times))
    return values[(np.searchsorted(times, at + rounding, "right") - 1).clip(0)]


def _around(low: float, period: float, at: np.ndarray, times: np.ndarray, values: np.ndarray) -> np.ndarray:
    return (np.interp(at, times, np.unwrap(values, period=period)) - low) % period + low


def for_input(name: str, times: np.ndarray, values: np.ndarray) -> Interpolator:
    """How to interpolate an input: held if it steps, around the circle if it wraps, else linearly."""
    known = values[~np.isnan(values)]
    if np.mean(np.diff(known) == 0) >= 0.45 or len(np.unique(known)) <= min(8, len(known) // 4):
        return _held
    circle = circle_of(name, times, values)
    return partial(_around, *circle) if circle else np.interp
