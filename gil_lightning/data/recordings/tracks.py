"""A Table's rows as trajectories: short gaps filled, repeated times merged, long gaps as data.gaps says."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gil_lightning.data.recordings import coarse, interpolation
from gil_lightning.data.recordings.columns import Roles
from gil_lightning.data.recordings.points import read_points
from gil_lightning.data.recordings.settings import RecordingConfig
from gil_lightning.data.recordings.strokes import stroke_starts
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
    interpolators: list[interpolation.Interpolator]  # one for each column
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
    names: list[str]  # of the coordinates and inputs
    dim: int  # coordinates
    timed: bool
    step: float | None  # the time between rows, where they have no times
    gaps: str
    removed: list[str]  # why values that the file has are missing
    remarks: Remarks

    def count(self, what: str, count: int, row: int) -> None:
        self.remarks.repair(what, count, self.table.place(row))

    def long_gaps(self, count: int, row: int, what: str) -> None:
        if self.gaps == "refuse":
            raise UserError(
                f"{self.table.place(row)}: {what}, and at most {MAX_GAP} in a row are filled in. Set "
                "data.gaps=split to make each part a trajectory, or data.gaps=bridge to join them by a line."
                + "".join(f" {text}." for text in self.removed)
            )
        self.count("Long gaps bridged by a straight line", count, row)

    def fill(
        self,
        rows: np.ndarray,
        values: np.ndarray,
        clock: np.ndarray,
        between: interpolation.Interpolator = np.interp,
    ) -> None:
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
        values[missing] = between(clock[missing], clock[known], values[known])
        self.count("Missing values interpolated", missing.sum(), rows[missing.argmax()])

    def on_clock(self, rows: np.ndarray, times: np.ndarray, track: Track) -> Track:
        place, points, steps = track.place, track.points, np.diff(times)
        if not steps.any():
            raise UserError(
                f"{place}: time never advances. Name another column with data.time, or data.time=none."
            )
        if not steps.all() and (spaced := coarse.spread(times, points)) is not None:
            self.count("Trajectories with several samples to a tick of the clock, spaced evenly", 1, rows[0])
            times = spaced
        elif not steps.all():
            if coarse.several_paths(times, points[:, : self.dim]):
                raise UserError(
                    f"{self.table.place(rows[steps.argmin() + 1])}: points far apart share a time, as "
                    "if several paths took turns. Name a column that tells them apart with data.id."
                )
            self.count(
                "Repeated times merged into their mean point", (steps == 0).sum(), rows[steps.argmin() + 1]
            )
            times, starts, counts = np.unique(times, return_index=True, return_counts=True)
            merged, rows = np.add.reduceat(points, starts) / counts[:, None], rows[starts]
            curved = [between is not np.interp for between in track.interpolators]
            merged[:, curved] = points[starts + counts - 1][:, curved]
            track = replace(track, points=merged, measured=np.logical_and.reduceat(track.measured, starts))
        if _is_even(times):
            return replace(track, step=times[-1] / (len(times) - 1))
        dropped = dropped_samples(steps := np.diff(times))
        if (long := dropped > MAX_GAP).any():
            what = f"time jumps by {steps[long][0]:g}, so {dropped[long][0]:,.0f} samples are missing"
            self.long_gaps(long.sum(), rows[long.argmax() + 1], what)
        if dropped.any():
            self.count("Dropped samples interpolated", dropped.sum(), rows[(dropped > 0).argmax() + 1])
        return replace(track, step=steps[dropped == 0].mean(), times=times)

    def pieces(self, rows: np.ndarray, values: np.ndarray) -> list[np.ndarray]:
        """The stretches between long gaps, and between the places where time starts again."""
        kept = np.flatnonzero(~np.any([_in_long_run(column) for column in np.isnan(values).T], axis=0))
        cuts = np.diff(kept) > 1
        if not cuts.any() and self.timed:
            known = np.flatnonzero(~np.isnan(values[:, -1]))
            times = np.interp(kept, known, values[known, -1] - values[0, -1])
            cuts = np.diff(times) < 0
            if not cuts.any() and times[-1] > 0:
                spaced = coarse.spread(times, values[:, :-1])
                steps = np.diff(times if spaced is None else spaced)
                cuts[steps > 0] = dropped_samples(steps[steps > 0]) > MAX_GAP
        return np.split(kept, np.flatnonzero(cuts) + 1)

    def strokes(self, rows: np.ndarray, values: np.ndarray) -> Iterator[Track]:
        times = values[:, -1] if self.timed else None
        starts, joined = stroke_starts(self.table, rows, values[:, : self.dim], times)
        if self.gaps != "refuse":
            both = np.union1d(starts, joined)
            starts, joined = (both, both[:0]) if self.gaps == "split" else (both[:0], both)
        if len(joined):
            self.count(
                "Jumps across empty rows, joined (data.gaps=split parts them)", len(joined), rows[joined[0]]
            )
        if len(starts):
            what = "Jumps across empty rows, each taken to start a recording (data.gaps=bridge joins them)"
            self.count(what, len(starts), rows[starts[0]])
        for own, part in zip(np.split(rows, starts), np.split(values, starts), strict=True):
            yield from self.tracks(own, part)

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
        between: list[interpolation.Interpolator] = []
        for index, (name, column) in enumerate(zip(self.names, values.T, strict=True)):
            between.append(np.interp if index < self.dim else interpolation.for_input(name, clock, column))
            if index < self.dim and (circle := interpolation.circle_of(name, clock, column)):
                known = ~np.isnan(column)
                column[known] = np.unwrap(column[known], period=circle[1])
                self.count(
                    f"Trajectories in which the angle {shown(name) or index} was unwrapped", 1, rows[0]
                )
            if holed:
                self.fill(rows, column, clock, between[-1])
        track = Track(self.table.place(rows[0]), values, self.step, None, measured, between)
        return self.on_clock(rows, clock, track) if self.timed else track


def _name(labels: list[np.ndarray], row: int) -> tuple[str, ...]:
    return tuple(shown(f"{c[row]:.15g}" if c.dtype.kind == "f" else c[row]) for c in labels)


def find_tracks(table: Table, roles: Roles, config: RecordingConfig, remarks: Remarks) -> list[Track]:
    before = remarks.counts.copy()
    found = read_points(table, roles, config, remarks)
    removed = [what for what in remarks.counts - before if "taken as missing" in what]
    names = [table.heading(column).name for column in roles.coordinates + roles.inputs]
    step = table.step if config.time is None else None
    mender = _Mender(
        table, names, len(roles.coordinates), bool(roles.clock), step, config.gaps, removed, remarks
    )
    labels = [] if table.stacked is None else [table.stacked]
    labels += [table.cells[column].to_numpy() for column in roles.ids]
    tracks = []
    for rows, values in found:
        if config.shift_inputs:
            inputs = values[:, mender.dim : len(names)]
            inputs[:-1] = inputs[1:]
        parts, name = list(mender.strokes(rows, values)), _name(labels, rows[0])
        tracks += [replace(t, name=name + (f"part{i}",) * (len(parts) > 1)) for i, t in enumerate(parts, 1)]
    if not tracks:
        cause = "".join(f" {text}." for text in removed)
        if len(table.cells) < MIN_POINTS:
            cause = f" It has {('one point', 'two points')[len(table.cells) - 1]}."
        elif roles.ids and len(roles.owner) < MIN_POINTS * (roles.owner.max() + 1):
            cause = (
                f" Its {len(roles.owner):,} rows are split into {roles.owner.max() + 1:,} recordings by "
                f"{table.listed(roles.ids)}: name the right column, or none, with data.id."
            )
        raise UserError(f"{table.source} has no trajectory of at least {MIN_POINTS} complete points.{cause}")
    return tracks
