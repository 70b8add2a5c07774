"""Putting trajectories on an even time grid."""

from statistics import median_low

import numpy as np

from gil_lightning.data.recordings.table import Remarks
from gil_lightning.data.recordings.tracks import JITTER, MIN_POINTS, Track, dropped_samples
from gil_lightning.utils.errors import UserError

SAME_RATE = 0.01
MAX_RATE_RATIO = 12  # past it, different units are likelier than different rates
MAX_NUMBERS = 2**26  # that resampling may make: 512 MiB


def _measured_at(grid: np.ndarray, times: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Whether each time of the grid lies at a measured sample, or between two with none lost between them."""
    steps = np.diff(times)
    before = (np.searchsorted(times, grid, "right") - 1).clip(0, len(steps) - 1)
    left, right, near = measured[before], measured[before + 1], JITTER * np.median(steps)
    between = left & right & (dropped_samples(steps) == 0)[before]
    return between | (left & (grid - times[before] <= near)) | (right & (times[before + 1] - grid <= near))


def resample(track: Track, steps: int, share: float = 1.0) -> Track:
    """The first `share` of a track's duration in `steps` even steps."""
    times = np.arange(len(track.points)) if track.times is None else track.times
    grid = np.linspace(0, share * times[-1], steps + 1)
    points = np.column_stack([np.interp(grid, times, column) for column in track.points.T])
    step = track.duration and share * track.duration / steps
    return Track(track.place, points, step, None, _measured_at(grid, times, track.measured), track.name)


def evenly_timed(tracks: list[Track], steps: int | None, remarks: Remarks) -> tuple[list[Track], float]:
    """The tracks on an even grid, and the time between their points."""
    for track in tracks:
        if track.times is not None:
            remarks.repair("Trajectories with uneven times resampled", 1, track.place)
    if steps is not None:
        if len(tracks) * steps * tracks[0].points.shape[1] > MAX_NUMBERS:
            raise UserError(f"data.steps={steps} is too many for {len(tracks):,} trajectories: use fewer.")
        remarks.note(f"Each trajectory resampled to {steps:,} steps.")
        durations = [track.duration for track in tracks if track.duration is not None]
        return [resample(track, steps) for track in tracks], median_low(durations or [steps]) / steps
    rates = [track.step for track in tracks if track.step is not None]
    shared = median_low(rates) if rates else 1.0
    if rates:
        remarks.note(f"Time step: {shared:.4g}.")
    if 0 < len(rates) < len(tracks):
        remarks.warn("Only some recordings have times. The others are taken to share their time step.")
    longest = max(tracks, key=lambda track: track.duration or 0)
    made = sum(track.times[-1] / shared for track in tracks if track.times is not None)
    if made * tracks[0].points.shape[1] > MAX_NUMBERS:
        raise UserError(
            f"{longest.place}: an even time step would take {made:,.0f} points. Set data.gaps=split, "
            "or give the number of steps with data.steps."
        )
    paths = []
    for track in tracks:
        ratio = (track.step or shared) / shared
        if not 1 / MAX_RATE_RATIO <= ratio <= MAX_RATE_RATIO:
            raise UserError(
                f"{track.place}: the time step is {track.step:.4g}, and {shared:.4g} in other recordings. "
                "Use one unit of time, or give every recording the same length with data.steps."
            )
        if track.times is None and abs(ratio - 1) <= SAME_RATE:
            paths.append(track)
            continue
        if track.times is None:
            remarks.repair("Trajectories resampled to the others' time step", 1, track.place)
        exact = (len(track.points) - 1) * ratio if track.times is None else track.times[-1] / shared
        # Keep the last point where that stretches time by little; otherwise stop at the last whole step.
        fits = len(tracks) == 1 or exact < MIN_POINTS or abs(round(exact) - exact) <= SAME_RATE * exact
        count = max(round(exact), MIN_POINTS - 1) if fits else int(exact)
        paths.append(resample(track, count, 1.0 if fits else count / exact))
    alone = tracks[0].duration if len(tracks) == 1 else None  # its step was stretched to fit
    return paths, alone / (len(paths[0].points) - 1) if alone else shared
