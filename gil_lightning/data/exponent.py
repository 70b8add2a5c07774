"""The largest Lyapunov exponent of anything that makes paths, from how fast close pairs of them part."""

from collections.abc import Callable

import numpy as np

PAIRS = 64
LONGEST = 2000  # steps
NUDGE, APART, MERGED = 1e-4, 0.1, 1e-6  # of each coordinate's half range; float32 rounds at 1e-7


def places(count: int, points: int, context: int) -> list[tuple[int, int]]:
    """Where each pair's context begins, in `count` long runs: which one, and at which point."""
    firsts = np.linspace(0.5, 0.75, PAIRS) * (points - context)
    return [(i % count, int(first)) for i, first in enumerate(firsts)]


def nudges(half: np.ndarray) -> np.ndarray:
    """A small offset in a random direction for each pair: [pair, D]."""
    directions = np.random.default_rng(0).normal(size=(PAIRS, len(half)))
    return NUDGE * half * directions / np.linalg.norm(directions, axis=1, keepdims=True)


def growth_rate(gaps: Callable[[int], np.ndarray], half: np.ndarray, steps: int, most: int) -> float:
    """The exponent per step. `gaps(steps)` is each pair's difference, [pair, steps + 1, D].

    The slope of the mean log distance, until a tenth of the pairs are far apart or lost in rounding.
    The first quarter of that time is left out: the pairs are still turning to the fastest direction.
    """
    most = min(most, LONGEST)
    steps = min(steps, most)
    while True:
        with np.errstate(all="ignore"):
            distances = np.linalg.norm(gaps(steps) / np.where(half > 0, half, np.inf), axis=2)
        over = (~((distances > MERGED) & (distances < APART))).mean(0)[1:] > 0.1
        if over.any() or steps >= most:
            break
        steps = min(3 * steps, most)
    end = 2 + (int(over.argmax()) if over.any() else steps - 1)
    logs = np.log(np.maximum(distances[:, end // 4 : end], MERGED / 10)).mean(0)
    return float(np.polyfit(np.arange(len(logs)), logs, 1)[0]) if np.isfinite(logs).all() else np.inf
