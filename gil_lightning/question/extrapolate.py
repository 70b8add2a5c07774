"""How much more data would meet the goal? A power law through the end of a learning curve.

benchmarks/extrapolation.py checks it against stored curves.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

SPAN = 4  # the curve is read from a quarter of its largest amount on
FLAT = 0.15  # a slope below this gains under a tenth when the data doubles
BEND = 0.5  # real curves are no straight lines: the slope may yet change by this share
PLATEAU = 0.5  # of standing still: above this a curve has not begun to fall, and its slope says nothing
FURTHEST = 100  # times the largest amount; nothing is said beyond


@dataclass(frozen=True)
class Extrapolation:
    """The amount at which the median seed should meet the goal. Infinite: beyond FURTHEST, or never."""

    value: float
    low: float
    high: float
    levelled: bool  # the curve has stopped falling


def extrapolate(
    curves: Sequence[Mapping[int, float]], largest: int, limit: float, still: float = math.inf
) -> Extrapolation | None:
    """Where the median of the seeds' curves would reach `limit`.

    None unless they span a factor of two, and have fallen well below `still`, the error of standing still.
    """
    curves = [curve for curve in curves if len(curve) > 1]
    first = max(largest / SPAN, float(np.median([min(curve) for curve in curves] or [largest])))
    if largest < 2 * first:
        return None
    places = np.log([first, largest / 2, largest])
    logs = np.array([log_errors(curve, places) for curve in curves])  # [seed, place]
    start, half, end = np.median(logs, 0)
    if max(start, half, end) > math.log(1e100) or end > math.log(PLATEAU * still):
        return None
    slope, last = (start - end) / (places[2] - places[0]), (half - end) / math.log(2)
    slope_error = _standard_error((logs[:, 0] - logs[:, 2]) / (places[2] - places[0]))
    last_error = _standard_error((logs[:, 1] - logs[:, 2]) / math.log(2))
    gap, gap_error = max(end - math.log(limit or 1e-3), 0.0), _standard_error(logs[:, 2])

    def reached(gap: float, slope: float) -> float:
        if slope <= 0 or gap > slope * math.log(FURTHEST):
            return math.inf
        return max(largest + 1, math.ceil(largest * math.exp(gap / slope)))

    steepest = max(slope, last) * (1 + BEND) + 2 * slope_error
    shallowest = min(slope, last + last_error) * (1 - BEND) - slope_error / 2
    low, high = reached(gap - 2 * gap_error, steepest), reached(gap + 2 * gap_error, shallowest)
    levelled = bool(min(slope + slope_error, last + last_error) < FLAT)
    value = math.inf if levelled else reached(gap, slope)
    return Extrapolation(value, min(low, FURTHEST * largest), max(high, value), levelled)


def log_errors(curve: Mapping[int, float], log_amounts: np.ndarray) -> np.ndarray:
    """The logarithm of a seed's error at any amounts: straight between those run, and level beyond them."""
    amounts = sorted(curve)
    return np.interp(
        log_amounts, np.log(amounts), np.log(np.clip([curve[n] for n in amounts], 1e-300, 1e300))
    )


def _standard_error(values: np.ndarray) -> float:
    """The standard error of the median, from the quartiles. For a single value it is a guess."""
    if len(values) < 2:
        return 0.1
    low, high = np.quantile(values, [0.25, 0.75], method="closest_observation")
    return float(1.25 * (high - low) / 1.35 / math.sqrt(len(values)))
