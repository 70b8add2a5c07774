"""Putting each trajectory's rows in the order of time, where that cannot mix two recordings."""

import numpy as np

from gil_lightning.data.recordings.columns import Roles
from gil_lightning.data.recordings.files import natural_order
from gil_lightning.data.recordings.table import Remarks, Table
from gil_lightning.utils.errors import UserError

NEAR = 10  # rows by which a sample may arrive late
SHUFFLED = 0.25  # the share of steps back in time beyond which rows have no order at all


def _length(points: np.ndarray) -> float:
    return float(np.nansum(np.linalg.norm(np.diff(points, axis=0), axis=1)))


def _sorted(table: Table, rows: np.ndarray, times: np.ndarray, points: np.ndarray) -> np.ndarray | None:
    """The rows in the order of time, or None if sorting would make the path longer."""
    known = ~np.isnan(times)
    steps = np.diff(times[known])
    if (steps <= 0).all():
        return rows[::-1]
    order = np.argsort(times[known], kind="stable")
    apart, points = np.diff(times[known][order]), points[known]
    clashes = np.mean((apart == 0) & np.diff(points[order], axis=0).any(axis=1))
    shuffled = np.mean(steps < 0) > SHUFFLED
    if shuffled and clashes > 0.1 and len(set(np.diff(np.flatnonzero(steps < 0)))) > 2:
        raise UserError(
            f"{table.place(rows[known][(steps < 0).argmax() + 1])}: the rows are not in the order of time, "
            "and cannot be sorted, as different points share a time. Name what tells them apart with data.id."
        )
    local = np.abs(order - np.arange(len(order))).max() <= NEAR and np.mean(steps < 0) < 0.5
    regular = 0.5 * np.median(apart) < apart.min() and apart.max() <= NEAR * np.median(apart)
    slack = 1.1 if shuffled else 1.01 if local else 1.0 if regular else 0.0
    if clashes > 0.1 or _length(points[order]) > slack * _length(points):
        return None
    return np.concatenate([rows[known][order], rows[~known]])


def in_order(table: Table, roles: Roles, points: np.ndarray, remarks: Remarks) -> list[np.ndarray]:
    """The rows of each trajectory."""
    order = np.argsort(roles.owner, kind="stable")
    tracks = np.split(order, np.flatnonzero(np.diff(roles.owner[order])) + 1)
    if roles.clock is None:
        return tracks
    times = roles.clock.times
    known = order[~np.isnan(times[order])]
    back = known[1:][(np.diff(times[known]) < 0) & (np.diff(roles.owner[known]) == 0)]
    owners = [roles.owner[rows[0]] for rows in tracks] if len(back) else []
    for index in np.searchsorted(owners, np.unique(roles.owner[back])):
        rows = tracks[index]
        if (better := _sorted(table, rows, times[rows], points[rows])) is not None:
            remarks.repair("Trajectories whose rows were sorted by time", 1, table.place(rows[0]))
            tracks[index] = better
    if len(back) > SHUFFLED * len(order) and (np.diff(roles.owner) < 0).any():  # which is first is chance
        labels = [table.cells[column].to_numpy() for column in roles.ids]
        tracks.sort(key=lambda rows: [natural_order(label[rows[0]]) for label in labels])
    return tracks
