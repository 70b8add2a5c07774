"""Clocks coarser than the samples, such as whole seconds on a camera's 30 frames."""

import numpy as np


def _move(points: np.ndarray, lag: int = 1) -> np.ndarray:
    return np.nan_to_num(np.linalg.norm(points[lag:] - points[:-lag], axis=1))


def take_turns(times: np.ndarray, points: np.ndarray) -> bool:
    """Whether the rows of one time are different things, each near its own row of the next time."""
    _, counts = np.unique(times, return_counts=True)
    each = int(np.median(counts))
    if each < 2 or len(points) < 3 * each:
        return False
    next_row = _move(points).mean()
    smooth = each >= 10 and _move(points, 2).mean() > 1.7 * next_row  # a motion with the clock's period
    return bool(_move(points, each).mean() < 0.5 * next_row and not smooth)


def several_paths(times: np.ndarray, points: np.ndarray) -> bool:
    """Whether the rows of one time belong to different paths, in whatever order they come."""
    _, starts, counts = np.unique(times, return_index=True, return_counts=True)
    shared = np.flatnonzero(counts[:-1] > 1)
    if len(shared) < 3:
        return False
    first = points[starts[shared]]
    apart = np.linalg.norm(points[starts[shared] + 1] - first, axis=1)
    later = [points[starts[shared + 1] + np.minimum(k, counts[shared + 1] - 1)] for k in range(3)]
    onward = np.linalg.norm(later - first, axis=2).min(axis=0)
    few = np.median(counts) < 10  # more may be a motion with the clock's period
    return bool(few and np.median(onward) < 0.25 * np.median(apart)) or take_turns(times, points)


def spread(times: np.ndarray, points: np.ndarray) -> np.ndarray | None:
    """A time for each row, or None if the rows of one time are copies or trials, rather than a path."""
    ticks, starts, counts = np.unique(times, return_index=True, return_counts=True)
    if len(ticks) < 2 or len(times) < 1.2 * len(ticks):
        return None
    moves, tied = _move(points), np.diff(times) == 0
    if moves[tied].mean() < moves[~tied].mean() / 3 or several_paths(times, points):
        return None
    steps = np.diff(ticks)
    tick = np.quantile(steps, 0.5, method="lower")
    breaks = steps > 1.5 * tick
    opens, closes = np.r_[True, breaks], np.r_[breaks, True]
    full = counts[~opens & ~closes]
    usual = full.mean() if len(full) else counts.max()
    if np.mean(np.abs(steps / tick - 1) < 0.25) < 0.8:
        return None
    steady = not len(full) or np.abs(full - usual).max() < max(1, 0.1 * usual) + 0.5 * (usual >= 4)
    drift = np.ptp(times - tick / usual * np.arange(len(times)))
    if not breaks.any() and (drift <= 1.05 * tick or (steady and usual >= 1.8 and counts.max() <= 2 * usual)):
        return tick / usual * np.arange(len(times))
    if usual < 1.8:
        return None
    room = np.where(
        opens | closes, np.maximum(counts, usual), counts
    )  # the first and last are caught in part
    late = np.where(opens & ~closes, room - counts, 0)
    place = np.arange(len(times)) - np.repeat(starts - late, counts)
    spaced = times + place * np.repeat(np.minimum(np.r_[steps, tick], tick) / room, counts)
    return spaced - spaced[0]
