"""Putting trajectories on an even time grid."""

from dataclasses import replace
from statistics import median_low

import numpy as np

from gil_lightning.data.recordings.settings import RecordingConfig
from gil_lightning.data.recordings.table import Remarks, hint
from gil_lightning.data.recordings.tracks import JITTER, MIN_POINTS, Track, dropped_samples
from gil_lightning.utils.errors import UserError

SAME_RATE = 0.01
SAME_DURATION = 0.05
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
    columns = zip(track.interpolators, track.points.T, strict=True)
    points = np.column_stack([between(grid, times, column) for between, column in columns])
    return replace(track, points=points, times=None, measured=_measured_at(grid, times, track.measured))


def durations(tracks: list[Track]) -> np.ndarray:
    """In the files' unit of time, or in rows where there is none."""
    step = median_low([track.step for track in tracks if track.step] or [1.0])
    return np.array([track.duration or step * (len(track.points) - 1) for track in tracks])


def equally_long(tracks: list[Track]) -> bool:
    lasting = durations(tracks)
    return bool(np.ptp(lasting) <= SAME_DURATION * lasting.max())


def _stretched(tracks: list[Track], steps: int, driven: bool, remarks: Remarks) -> tuple[list[Track], float]:
    """Each track in `steps` steps, whatever its duration."""
    if len(tracks) * steps * tracks[0].points.shape[1] > MAX_NUMBERS:
        raise UserError(f"data.steps={steps} is too many for {len(tracks):,} trajectories: use fewer.")
    lasting = durations(tracks)
    usual = median_low(lasting) / steps
    if not equally_long(tracks):
        doubt = (
            f"The recordings' durations run from {lasting.min():.4g} to {lasting.max():.4g}, so data.steps "
            "gives each another time step. That suits shapes drawn at any pace, but not a system with a pace "
            f"of its own. In its place, {hint('resample', float(f'{usual:.2g}'))} gives all one time step."
        )
        if driven:
            raise UserError(doubt)
        remarks.warn(doubt)
    remarks.note(f"Each trajectory resampled to {steps:,} steps.")
    timed = any(track.step for track in tracks)
    return [resample(track, steps) for track in tracks], usual if timed else 1.0


def _at_step(tracks: list[Track], step: float, remarks: Remarks) -> tuple[list[Track], float]:
    """Each track at the time step of `data.resample`, up to its last whole step."""
    exact = durations(tracks) / step
    if exact.sum() * tracks[0].points.shape[1] > MAX_NUMBERS:
        raise UserError(
            f"data.resample={step:g} would make {exact.sum():,.0f} points: use a longer time step."
        )
    counts = (exact + 1e-6).astype(int)
    if counts.min() < MIN_POINTS - 1:
        raise UserError(
            f"{tracks[counts.argmin()].place}: data.resample={step:g} leaves fewer than {MIN_POINTS} points "
            f"of a recording that lasts {exact.min() * step:.4g}. Use a shorter time step."
        )
    remarks.note(f"Resampled to a time step of {step:.4g}.")
    return [resample(t, n, n / e) for t, n, e in zip(tracks, counts, exact, strict=True)], step


def evenly_timed(tracks: list[Track], config: RecordingConfig, remarks: Remarks) -> tuple[list[Track], float]:
    """The tracks on an even grid, and the time between their points."""
    for track in tracks:
        if track.times is not None:
            remarks.repair("Trajectories with uneven times resampled", 1, track.place)
    if config.steps and config.resample:
        raise UserError("data.steps and data.resample both set the time step: leave one of them out.")
    if config.steps:
        return _stretched(tracks, config.steps, bool(config.inputs), remarks)
    if config.resample:
        return _at_step(tracks, config.resample, remarks)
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
            "or give a longer time step with data.resample."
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
