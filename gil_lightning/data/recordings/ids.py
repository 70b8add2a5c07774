"""Which columns tell recordings apart, and which only look as if they did."""

import numpy as np
import pandas as pd

from gil_lightning.data.recordings import cells
from gil_lightning.data.recordings.clocks import Clock, steps_of
from gil_lightning.data.recordings.names import plain, role
from gil_lightning.data.recordings.table import Remarks, Table
from gil_lightning.utils.errors import UserError


def owners(table: Table, ids: list[int]) -> np.ndarray:
    """Each row's trajectory, numbered as they first appear."""
    owner = np.zeros(len(table.cells), int) if table.stacked is None else table.stacked
    for column in ids:
        codes, labels = pd.factorize(table.cells[column])
        if (codes < 0).any():
            raise UserError(
                f"{table.place(int(codes.argmin()))}: column {table.label(column)} tells recordings apart, "
                "and is empty here. Fill it in, or set data.id."
            )
        codes = pd.factorize(labels.map(plain))[0][codes]
        owner = pd.factorize(owner * len(labels) + codes)[0]
    return owner


def _points(table: Table, coordinates: list[int], rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    points = np.column_stack([cells.as_floats(table.cells[c].iloc[rows], table.decimal) for c in coordinates])
    return np.where(np.abs(points) <= cells.LARGEST, points, np.nan)


def _move(table: Table, coordinates: list[int], owner: np.ndarray, lag: int = 1) -> float:
    """How far a point usually is from the one `lag` rows on in its trajectory."""
    order = np.argsort(owner, kind="stable")[:20_000]
    points = _points(table, coordinates, order)
    moves = np.linalg.norm(points[lag:] - points[:-lag], axis=1)[owner[order][lag:] == owner[order][:-lag]]
    moves = moves[~np.isnan(moves)]
    return float(np.median(moves)) if len(moves) else np.inf


def _is_counter(
    table: Table, column: int, others: list[int], coordinates: list[int], timers: list[int]
) -> bool:
    """Whether the column numbers the points of one path, rather than paths that take turns."""
    without, within = owners(table, others), owners(table, [*others, column])
    if others and within.max() + 1 == len(within):
        return True
    labels = table.cells[column].nunique()
    ticks = max((table.cells[c].groupby(without).nunique().sum() for c in timers), default=len(without))
    if table.cells[column].dtype.kind not in "iuf" or labels < 8 or ticks * labels <= 2 * len(without):
        return False  # too few for the points of a path, or they share their times
    steps = steps_of(table.cells[column].to_numpy(np.float64), without)
    if not len(steps) or np.mean(steps == 1) < 0.6:
        return False
    move = _move(table, coordinates, without)
    ticking = bool(timers) and ticks > 0.9 * len(without)
    onward = ticking and _move(table, coordinates, without, lag=2) > 1.5 * move
    return onward or _move(table, coordinates, within) > 1.5 * move


def counters(table: Table, ids: list[int], coordinates: list[int], timers: list[int]) -> list[int]:
    """Those of the columns named like ids that count points."""
    found: list[int] = []
    changes = {c: table.cells[c].ne(table.cells[c].shift()).mean() for c in ids}
    for column in sorted(ids, key=lambda c: -table.cells[c].nunique()):
        others = [c for c in ids if c != column and c not in found]
        if changes[column] > 0.1 and _is_counter(table, column, others, coordinates, timers):
            found.append(column)
    return found


def check_no_id(
    table: Table,
    columns: list[int],
    coordinates: list[int],
    clock: Clock | None,
    owner: np.ndarray,
    remarks: Remarks,
) -> None:
    """Refuses, or warns, if an unused column of labels seems to tell recordings apart."""
    otherwise = "; with none for data.id, all rows are one recording."
    for column in columns:
        labels = table.cells[column]
        if labels.dtype.kind == "f" and column in coordinates and (labels.iloc[:1000] % 1).any():
            continue
        count = labels.nunique()
        if not 2 <= count <= len(labels) / 3 or labels.isna().any():
            continue
        apart, what = owners(table, [column]) + count * owner, f"column {table.label(column)}"
        advice = f"If it tells recordings apart, set data.id={column}"
        if clock is not None:
            keys = pd.DataFrame({"owner": owner, "time": clock.times})
            repeat = keys.duplicated().mean() > 0.3 and not keys.assign(owner=apart).duplicated().any()
            if repeat and role(table.heading(column).leaf) == "frame":  # it may count within a tick
                repeat = _move(table, coordinates, apart) < _move(table, coordinates, owner)
            restarts = np.sum(steps_of(clock.times, owner) < 0)
            steps = steps_of(clock.times, apart)
            restart = (
                0 < restarts <= apart.max() and (steps >= 0).all() and 2 * (steps > 0).sum() > len(steps)
            )
            if repeat or (restart and column not in coordinates):
                raise UserError(
                    f"{table.source}: times {'repeat' if repeat else 'start again'} for each value of "
                    f"{what}. {advice}{otherwise}"
                )
        if column in coordinates:
            continue
        if _move(table, coordinates, apart) < 0.2 * _move(table, coordinates, owner):
            raise UserError(f"{table.source}: the path jumps to and fro with {what}. {advice}{otherwise}")
        changes = (labels != labels.shift()).to_numpy()
        if clock is None and changes.sum() == count:
            moves = np.nan_to_num(np.linalg.norm(np.diff(_points(table, coordinates), axis=0), axis=1))
            moves[np.diff(owner) != 0] = 0
            if np.median(moves[changes[1:]]) > 3 * np.quantile(moves[~changes[1:]], 0.9):
                raise UserError(f"{table.source}: the path jumps where {what} changes. {advice}{otherwise}")
            remarks.warn(f"If {what} tells recordings apart, set data.id={column}.")
