"""A Table's numbers, trajectory by trajectory and in the order of time, with NaN for what is lost."""

from collections.abc import Iterator

import numpy as np

from gil_lightning.data.recordings import cells, lost, rotations
from gil_lightning.data.recordings.columns import Roles
from gil_lightning.data.recordings.order import in_order
from gil_lightning.data.recordings.quality import unsure
from gil_lightning.data.recordings.settings import RecordingConfig
from gil_lightning.data.recordings.table import Remarks, Table, hint
from gil_lightning.utils.errors import UserError


def _remove_marks(
    table: Table,
    roles: Roles,
    rows: np.ndarray,
    values: np.ndarray,
    given: list[str | float],
    remarks: Remarks,
) -> None:
    """Sets to NaN the marks in `given` and, unless it includes `none`, those that are certain."""
    columns, dim, owner = roles.coordinates + roles.inputs, len(roles.coordinates), roles.owner[rows]
    points = lost.points_of(table, roles.coordinates)

    def remove(mark: float, how: str = "") -> None:
        width = len(columns) if abs(mark) > 1 else dim  # an input may well jump to 0
        gone = lost.marked(values[:, :width], points, owner, mark)
        values[:, :width][gone] = np.nan
        if len(where := rows[gone.any(axis=1)]):
            remarks.repair(
                f"Rows with the mark {mark:.10g} taken as missing{how}", len(where), table.place(where[0])
            )

    done = [mark for mark in given if not isinstance(mark, str)]
    for mark in done:
        remove(mark)
    while "none" not in given:
        found = [s for s in lost.suspects(table, columns, dim, values, owner) if s.mark not in done]
        if not found:
            return
        mark, row, sure = max(found, key=lambda suspect: (suspect.sure, abs(suspect.mark)))
        if not sure:
            raise UserError(
                f"{table.place(rows[row])}: the path jumps to {mark:.10g} and back. If that marks a lost "
                f"point, set {hint('missing', [*given, mark] if given else mark)}. If it was measured, set "
                f"{hint('missing', [*given, 'none'] if given else 'none')}."
            )
        remove(mark, " (data.missing=none keeps them)")
        done.append(mark)


def read_points(
    table: Table, roles: Roles, config: RecordingConfig, remarks: Remarks
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each trajectory's rows in the table, and its values: coordinates, inputs, then time if there is one."""
    columns, dim, marks = roles.coordinates + roles.inputs, len(roles.coordinates), config.missing or ()
    times = [roles.clock.times] if roles.clock else []
    values = np.column_stack([cells.numbers(table, column, marks) for column in columns] + times)
    values[:, :dim][unsure(table, roles.coordinates, roles.qualities, config.confidence, remarks)] = np.nan
    tracks = in_order(table, roles, values[:, :dim], remarks)
    rows = np.concatenate(tracks)
    values, owner = values[rows], roles.owner[rows]
    _remove_marks(table, roles, rows, values[:, : len(columns)], list(marks), remarks)
    for four in rotations.quaternions(table, columns):
        parts = np.column_stack([cells.as_floats(table.cells[column], table.decimal) for column in four])
        where, signs = rotations.flips(parts[rows], owner)
        values[:, [i for i, column in enumerate(columns) if column in four]] *= signs[:, None]
        if len(where):
            what = f"Switches from q to -q undone in {table.listed(four)}"
            remarks.repair(what, len(where), table.place(rows[where[0]]))
    return zip(tracks, np.split(values, np.cumsum([len(track) for track in tracks])[:-1]), strict=True)
