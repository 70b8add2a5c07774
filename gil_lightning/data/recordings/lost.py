"""Finding the lost points of a table, which it marks by numbers such as 0,0 or -9999."""

from typing import NamedTuple

import numpy as np

from gil_lightning.data.recordings import marks
from gil_lightning.data.recordings.cells import is_mark
from gil_lightning.data.recordings.names import is_angle, is_motion, is_position, subject
from gil_lightning.data.recordings.table import Table

LEAP = 3  # times a path's longer steps


class Suspect(NamedTuple):
    mark: float
    row: int  # the first that has it
    sure: bool  # no measurement would look like this


def points_of(table: Table, coordinates: list[int]) -> list[list[int]]:
    """The coordinates that are lost together, by their place in the list: a marker's, or else all."""
    points: dict[object, list[int]] = {}
    for index, name in enumerate(table.heading(column).name for column in coordinates):
        points.setdefault(
            subject(name) if is_position(name) else table.heading(coordinates[index]).group, []
        ).append(index)
    several = [point for point in points.values() if len(point) > 1]
    return several or [list(range(len(coordinates)))]


def _leapt_to(values: np.ndarray, marked: np.ndarray, owner: np.ndarray, leap: float) -> np.ndarray:
    """Of the marked rows of [rows, columns], those in runs that the path jumps to and from."""
    known = np.flatnonzero(~np.isnan(values).any(axis=1))
    found, marked, owner = np.zeros_like(marked), marked[known], owner[known]
    moves, along = np.linalg.norm(np.diff(values[known], axis=0), axis=1), np.diff(owner) == 0
    plain = moves[along & ~marked[1:] & ~marked[:-1] & (moves > 0)]
    if len(plain) < 2:
        return found
    edge = along & (marked[1:] != marked[:-1])
    run = np.cumsum(np.r_[True, edge | ~along]) - 1
    beside = np.where(marked[1:], run[1:], run[:-1])[edge]
    outer = np.pad(np.where(along & ~edge, moves, 0), 1)  # a fast start from rest is no leap
    onward = np.where(marked[1:], outer[:-2], outer[2:])[edge]
    far = moves[edge] > np.maximum(leap * np.quantile(plain, 0.9, method="lower"), 2 * onward)
    edges, leaps = (np.bincount(runs, minlength=run[-1] + 1) for runs in (beside, beside[far]))
    found[known] = marked & ((edges == leaps) & (edges > 0))[run]
    return found


def marked(values: np.ndarray, points: list[list[int]], owner: np.ndarray, mark: float) -> np.ndarray:
    """Which values the user's mark means. A path may well pass through 0 or -1 in one coordinate."""
    equal = is_mark(values, mark)
    if abs(mark) > 1:
        return equal
    lost = np.zeros_like(equal)
    for point in (point for point in points if len(point) > 1 or values.shape[1] == 1):
        lost[:, point] = equal[:, point].all(axis=1, keepdims=True)
    for column in np.flatnonzero((equal & ~lost).any(axis=0)):
        alone = _leapt_to(values[:, [column]], equal[:, column], owner, LEAP)
        lost[:, column] |= alone
    return lost


def suspects(
    table: Table, columns: list[int], dim: int, values: np.ndarray, owner: np.ndarray
) -> list[Suspect]:
    """The values that look like marks. The first `dim` columns are coordinates, and the rest are inputs."""
    found, names = [], [table.heading(column).name for column in columns]
    ends = [np.fmin.reduce(values), np.fmax.reduce(values)]
    points = [point for point in points_of(table, columns[:dim]) if len(point) > 1]
    for group in [*points, *([c] for c in range(len(columns)))]:
        first, alone = group[0], len(group) == 1
        for mark in sorted({0.0, -1.0, *(float(end[first]) for end in ends)}):
            equal = np.logical_and.reduce([values[:, c] == mark for c in group])
            sure, usual = marks.is_usual_mark(mark), marks.is_round(mark)
            if equal.sum() < (1 if sure or usual else 3):
                continue
            beyond = marks.beyond(values[:, first], equal)
            if alone and (beyond <= 0 or (not sure and (first >= dim or is_angle(names[first])))):
                continue
            leap = LEAP if (sure or usual) and not alone else 2 * LEAP
            rows = equal if sure and beyond > 1 else _leapt_to(values[:, group], equal, owner, leap)
            if 2 * rows.sum() > equal.sum():
                place = not table.header or all(is_position(names[c]) for c in group)
                origin = mark in (0, -1) and not alone and place and not _is_speed(names[first])
                found.append(Suspect(mark, int(rows.argmax()), sure or origin))
    return found


def _is_speed(name: str) -> bool:
    return is_motion(name) and not is_angle(name)
