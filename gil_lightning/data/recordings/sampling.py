"""Noticing a time grid that is too fine to learn from, or too coarse to hold the motion."""

from statistics import median_low

import numpy as np

from gil_lightning.data.recordings.table import Remarks
from gil_lightning.data.recordings.timing import durations, equally_long, resample
from gil_lightning.data.recordings.tracks import Track
from gil_lightning.utils.rules import MAX_STEPS

GOOD_STEP = 0.03  # of a trajectory's extent: a letter in about 100 steps
OVERSAMPLED = 4  # times finer than GOOD_STEP
ALIASED = 0.2  # of a coordinate's spread, lost in resampling: a circle in 4 steps
FAITHFUL = 0.05  # a circle in 9 steps


def _stride(path: np.ndarray) -> float:
    """How many steps it takes to move by GOOD_STEP. Measured across steps, so that noise does not count."""
    goal = GOOD_STEP * np.ptp(path, axis=0).max()
    stride = 1
    while goal > 0 and stride < len(path):
        moved = np.linalg.norm(np.diff(path[::stride], axis=0), axis=1).mean()
        if moved >= goal:
            return stride * goal / moved
        stride *= 2
    return 1.0


def _loss(track: Track, steps: int) -> float:
    """How far the recorded points lie from the resampled path, beyond their noise, at worst."""
    if steps >= len(track.points) - 1:
        return 0.0
    times = np.arange(len(track.points)) if track.times is None else track.times
    grid, worst = np.linspace(0, times[-1], steps + 1), 0.0
    for recorded, kept in zip(track.points.T, resample(track, steps).points.T, strict=True):
        noise, spread = np.mean(np.diff(recorded, 2) ** 2) / 6, recorded.var()
        if noise < spread / 2 and np.ptp(recorded) > 1e-9 * np.abs(recorded).max():
            error = np.mean((recorded - np.interp(times, grid, kept)) ** 2)
            worst = max(worst, (error - 2 * noise) / spread)
    return float(np.sqrt(worst))


def _advice(tracks: list[Track], steps: int) -> str:
    """Doubles the steps until they hold the motion."""
    most = max(len(track.points) - 1 for track in tracks)
    while steps <= MAX_STEPS and max(_loss(track, steps) for track in tracks) > FAITHFUL:
        steps = min(2 * steps, most)
    return f"data.steps={steps}" if steps <= MAX_STEPS else "data.steps, on a part chosen with data.rows"


def _sample(tracks: list[Track]) -> list[Track]:
    return [*tracks[:: len(tracks) // 20 + 1], max(tracks, key=lambda track: len(track.points))][
        : len(tracks)
    ]


def too_coarse(tracks: list[Track], even: list[Track], by_steps: bool) -> str | None:
    """A warning if the resampled tracks, `even`, have lost the motion."""
    pairs = [*zip(tracks, even, strict=True)]
    pairs = [*pairs[:: len(pairs) // 20 + 1], max(pairs, key=lambda pair: len(pair[0].points))]
    loss, steps = max((_loss(track, len(made.points) - 1), len(made.points) - 1) for track, made in pairs)
    if loss < ALIASED:
        return None
    advice = _advice(_sample(tracks), steps) if by_steps else "a shorter time step for data.resample"
    return (
        f"Aliased: {steps:,} steps are too few for this motion, and miss it by {min(loss, 1):.0%} of its "
        f"spread. Try {advice}."
    )


def check_not_too_fine(tracks: list[Track], paths: list[np.ndarray], remarks: Remarks) -> None:
    some = paths[:: len(paths) // 100 + 1]
    stride = float(np.median([_stride(path) for path in some]))
    if stride >= OVERSAMPLED:
        steps = median_low(len(path) - 1 for path in some)
        better = max(int(float(f"{steps / stride:.1g}")), 20)
        while better <= MAX_STEPS and max(_loss(track, better) for track in _sample(tracks)) >= ALIASED:
            better *= 2  # a small coordinate may be a fast one
        if 2 * better <= steps:
            advice = f"data.steps={better}" if better <= MAX_STEPS else _advice(tracks[:1], better)
            if not equally_long(tracks):
                advice = f"data.resample={float(f'{median_low(durations(tracks)) / better:.2g}'):g}"
            remarks.warn(
                f"Oversampled: {steps:,} steps move so little each that a model will learn to stand still. "
                f"Try {advice}. If a column drives the system, keep every sample and name it in data.inputs."
            )
