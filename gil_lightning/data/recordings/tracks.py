"""A Table's rows as trajectories: short gaps filled, repeated times merged, long gaps as data.gaps says."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gil_lightning.data.recordings import coarse
from gil_lightning.data.recordings.columns import Roles
from gil_lightning.data.recordings.points import read_points
from gil_lightning.data.recordings.settings import RecordingConfig
from gil_lightning.data.recordings.table import Remarks, Table, shown
from gil_lightning.utils.errors import UserError

MIN_POINTS = 3
MAX_GAP = 10  # samples in a row that may be missing
JITTER = 0.05  # of a step: times this near an even grid are that grid, rounded


@dataclass(frozen=True)
class Track:
    place: str
    points: np.ndarray  # [points, D]
    step: float | None  # the usual time between points; None without times
    times: np.ndarray | None  # from 0, strictly increasing; None when evenly spaced
    measured: np.ndarray  # [points]: False where a coordinate was filled in
    name: tuple[str, ...] = ()  # what tells it from the table's other tracks

    @property
    def duration(self) -> float | None:
        if self.step is None:
            return None
        return float(self.step * (len(self.points) - 1) if self.times is None else self.times[-1])


def dropped_samples(steps: np.ndarray) -> np.ndarray:
    """How many samples each step of time lacks."""
    usual = np.sort(steps)[3 * (len(steps) - 1) // 4]  # not the median, since samples may arrive in bursts
    return np.floor(np.minimum(steps, 1e15 * usual) / usual - 0.5).clip(0)


def _is_even(times: np.ndarray) -> bool:
    step = times[-1] / (len(times) - 1)
    return bool(np.abs(times - step * np.arange(len(times))).max() <= JITTER * step)


def _in_long_run(missing: np.ndarray) -> np.ndarray:
    run = np.cumsum(~missing)
    return missing & (np.bincount(run, missing) > MAX_GAP)[run]


@dataclass(frozen=True)
class _Mender:
    """Makes tracks of rows. Their `values` are the coordinates and inputs, then time if there is one."""

    table: Table
    dim: int  # coordinates
    timed: bool
    gaps: str
    remarks: Remarks

    def count(self, what: str, count: int, row: int) -> None:
        self.remarks.repair(what, count, self.table.place(row))

    def long_gaps(self, count: int, row: int, what: str) -> None:
        if self.gaps == "refuse":
            raise UserError(
                f"{self.table.place(row)}: {what}, and at most {MAX_GAP} in a row are filled in. Set "
                "data.gaps=split to make each part a trajectory, or data.gaps=bridge to join them by a line."
            )
        self.count("Long gaps bridged by a straight line", count, row)

    def fill(self, rows: np.ndarray, values: np.ndarray, clock: np.ndarray) -> None:
        """Interpolates one column in place. Its ends are known."""
        missing = np.isnan(values)
        if not missing.any():
            return
        known = np.flatnonzero(~missing)
        gaps = np.diff(known) - 1
        if (long := gaps > MAX_GAP).any():
            self.long_gaps(
                long.sum(), rows[known[long.argmax()] + 1], f"{gaps[long][0]:,} values are missing"
            )
        values[missing] = np.interp(clock[missing], clock[known], values[known])
        self.count("Missing values interpolated", missing.sum(), rows[missing.argmax()])

    def on_clock(
        self, rows: np.ndarray, times: np.ndarray, points: np.ndarray, measured: np.ndarray
    ) -> Track:
        place, steps = self.table.place(rows[0]), np.diff(times)
        if not steps.any():
            raise UserError(
                f"{place}: time never advances. Name another column with data.time, or data.time=none."
            )
        if not steps.all() and (spaced := coarse.spread(times, points)) is not None:
            self.count("Trajectories with several samples to a tick of the clock, spaced evenly", 1, rows[0])
            times = spaced
        elif not steps.all():
            what = "Repeated times merged into their mean point"
            if coarse.take_turns(times, points):
                what += ", though they look like several things that a column for data.id should tell apart"
            self.count(what, (steps == 0).sum(), rows[steps.argmin() + 1])
            times, starts, counts = np.unique(times, return_index=True, return_counts=True)
            points, rows = np.add.reduceat(points, starts) / counts[:, None], rows[starts]
            measured = np.logical_and.reduceat(measured, starts)
        if _is_even(times):
            return Track(place, points, times[-1] / (len(times) - 1), None, measured)
        dropped = dropped_samples(steps := np.diff(times))
        if (long := dropped > MAX_GAP).any():
            what = f"time jumps by {steps[long][0]:g}, so {dropped[long][0]:,.0f} samples are missing"
            self.long_gaps(long.sum(), rows[long.argmax() + 1], what)
        if dropped.any():
            self.count("Dropped samples interpolated", dropped.sum(), rows[(dropped > 0).argmax() + 1])
        return Track(place, points, steps[dropped == 0].mean(), times, measured)

    def jumps(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Without times, blank lines may hide lost samples or the start of another recording."""
        blank = np.diff(self.table.cells.index.to_numpy()[rows]) > np.diff(rows)
        if self.table.unit != "line" or not blank.any():
            return np.zeros(len(rows) - 1, bool)
        moves = np.nan_to_num(np.linalg.norm(np.diff(points, axis=0), axis=1))
        return blank & (moves > 3 * np.quantile(moves, 0.9, method="lower")) & (np.diff(rows) == 1)

    def pieces(self, rows: np.ndarray, values: np.ndarray) -> list[np.ndarray]:
        """The stretches between long gaps, and between the places where time starts again."""
        kept = np.flatnonzero(~np.any([_in_long_run(column) for column in np.isnan(values).T], axis=0))
        cuts = np.diff(kept) > 1
        if not cuts.any() and not self.timed:
            cuts = self.jumps(rows, values)
        elif not cuts.any():
            known = np.flatnonzero(~np.isnan(values[:, -1]))
            times = np.interp(kept, known, values[known, -1] - values[0, -1])
            cuts = np.diff(times) < 0
            if not cuts.any() and times[-1] > 0:
                spaced = coarse.spread(times, values[:, :-1])
                steps = np.diff(times if spaced is None else spaced)
                cuts[steps > 0] = dropped_samples(steps[steps > 0]) > MAX_GAP
        return np.split(kept, np.flatnonzero(cuts) + 1)

    def tracks(self, rows: np.ndarray, values: np.ndarray) -> Iterator[Track]:
        whole = np.flatnonzero(~np.isnan(values).any(axis=1))
        track = None
        if len(whole) >= MIN_POINTS:
            if cut := len(rows) - (whole[-1] + 1 - whole[0]):
                self.count("Incomplete rows cut from the ends", cut, rows[0 if whole[0] else whole[-1] + 1])
            rows, values = rows[whole[0] : whole[-1] + 1], values[whole[0] : whole[-1] + 1]
            if self.gaps == "split" and len(pieces := self.pieces(rows, values)) > 1:
                self.count("Gaps at which a recording was split", len(pieces) - 1, rows[pieces[0][-1] + 1])
                for piece in pieces:
                    yield from self.tracks(rows[piece], values[piece])
                return
            track = self.track(rows, values, first=whole[0], holed=len(whole) < len(rows))
        if track is not None and len(track.points) >= MIN_POINTS:
            yield track
        else:
            self.count(f"Trajectories of fewer than {MIN_POINTS} points left out", 1, rows[0])

    def track(self, rows: np.ndarray, values: np.ndarray, first: int, holed: bool) -> Track:
        clock = np.arange(first, first + len(rows), dtype=float)
        measured = ~np.isnan(values[:, : self.dim]).any(axis=1)
        if self.timed:
            self.fill(rows, values[:, -1], clock)
            clock, values = values[:, -1] - values[0, -1], values[:, :-1]
            if (back := np.diff(clock) < 0).any():
                raise UserError(
                    f"{self.table.place(rows[back.argmax() + 1])}: time goes back. If a new recording starts "
                    "here, set data.gaps=split. Otherwise correct the time, or stop before it with data.rows."
                )
        for column in values.T if holed else ():
            self.fill(rows, column, clock)
        if self.timed:
            return self.on_clock(rows, clock, values, measured)
        if (jumps := self.jumps(rows, values)).any():
            what = "Jumps across blank lines, joined (data.gaps=split parts them)"
            self.count(what, jumps.sum(), rows[jumps.argmax() + 1])
        return Track(self.table.place(rows[0]), values, None, None, measured)


def _name(labels: list[np.ndarray], row: int) -> tuple[str, ...]:
    return tuple(shown(f"{c[row]:.15g}" if c.dtype.kind == "f" else c[row]) for c in labels)


def find_tracks(table: Table, roles: Roles, config: RecordingConfig, remarks: Remarks) -> list[Track]:
    mender = _Mender(table, len(roles.coordinates), roles.clock is not None, config.gaps, remarks)
    labels = [] if table.stacked is None else [table.stacked]
    labels += [table.cells[column].to_numpy() for column in roles.ids]
    tracks = []
    for rows, values in read_points(table, roles, config, remarks):
        parts, name = list(mender.tracks(rows, values)), _name(labels, rows[0])
        tracks += [replace(t, name=name + (f"part{i}",) * (len(parts) > 1)) for i, t in enumerate(parts, 1)]
    if not tracks:
        cause = ""
        if roles.ids:
            cause = (
                f" Its {len(roles.owner):,} rows are split into {roles.owner.max() + 1:,} recordings by "
                f"{table.listed(roles.ids)}: name the right column, or none, with data.id."
            )
        raise UserError(f"{table.source} has no trajectory of at least {MIN_POINTS} complete points.{cause}")
    return tracks
