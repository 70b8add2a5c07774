"""Columns that say how well a point was tracked. They are no coordinates, and can rule points out."""

import numpy as np

from gil_lightning.data.recordings import cells
from gil_lightning.data.recordings.names import is_position, quality, subject, words
from gil_lightning.data.recordings.table import Remarks, Table, hint
from gil_lightning.utils.errors import UserError

LOW = 0.6  # a confidence below it rules a point out, unless data.confidence says otherwise
_INITIALS = {"c", "p", "v"}  # confidence, probability, visibility; or, in physics, quite other things
_CERTAIN = {"likelihood", "confidence"}


def _span(table: Table, column: int) -> tuple[float, float]:
    values = cells.as_floats(table.cells[column], table.decimal)
    values = values[np.isfinite(values)]
    return (values.min(), values.max()) if len(values) else (np.nan, np.nan)


def _is_share(table: Table, column: int) -> bool:
    low, high = _span(table, column)
    return low >= 0 and 0 < high <= 1


def _whose(table: Table, column: int) -> tuple[str, ...]:
    return tuple(word for word in subject(table.heading(column).name) if word not in _INITIALS)


def quality_columns(table: Table, numeric: list[int]) -> list[int]:
    """The columns that rate the tracking. An `error` or `score` does so only beside a position."""
    positions = [c for c in numeric if is_position(table.heading(c).name) or table.heading(c).group]
    found = []
    for column in numeric:
        leaf = table.heading(column).leaf
        if quality(leaf):
            certain = _CERTAIN & set(words(leaf)) and len(numeric) > 2 and _is_share(table, column)
            if certain or sum(not quality(table.heading(c).leaf) for c in positions) >= 2:
                found.append(column)
        elif _INITIALS & set(words(leaf)) and not is_position(leaf):
            own = [c for c in positions if c != column and _whose(table, c) == _whose(table, column)]
            if len(own) >= 2 and _is_share(table, column) and all(_span(table, c)[1] > 10 for c in own):
                found.append(column)
    return found


def check_left_out(table: Table, qualities: list[int], remarks: Remarks) -> None:
    """Warns that a column such as a bare `error` was not taken for a coordinate."""
    unsure = [
        c for c in qualities if not _whose(table, c) and not _CERTAIN & set(words(table.heading(c).leaf))
    ]
    if unsure:
        remarks.warn(f"Not taken for coordinates: {table.listed(unsure)}. data.columns can add them.")


def check_unnamed(table: Table, coordinates: list[int], remarks: Remarks) -> None:
    """Warns of unnamed columns that look like confidences, and refuses if low ones go with jumps."""
    for size in (3, 4):
        shares = coordinates[size - 1 :: size]
        others = [c for c in coordinates if c not in shares]
        if len(coordinates) % size or not all(_is_share(table, c) for c in shares):
            continue
        if not all(_span(table, c)[1] > 50 for c in others):
            continue
        doubt = f"columns {table.listed(shares)} lie between 0 and 1 like confidences"
        values = np.column_stack([cells.as_floats(table.cells[c], table.decimal) for c in coordinates])
        low = values[:, size - 1 :: size].min(axis=1) < LOW
        low = low[1:] | low[:-1]
        moves = np.nan_to_num(np.abs(np.diff(values, axis=0)).max(axis=1))
        if table.stacked is None and 0 < low.mean() < 1 and moves[low].mean() > 3 * moves[~low].mean():
            raise UserError(
                f"{table.source}: {doubt}, and the path jumps where they are low. Add a header that calls "
                "them confidence, or list the coordinates in data.columns."
            )
        remarks.warn(f"Read as coordinates, though {doubt}. {hint('columns', others)} leaves them out.")


def _judges(table: Table, coordinates: list[int], candidates: list[int]) -> dict[int, list[int]]:
    """The coordinates that each confidence speaks of: those of its point, or else all without their own."""
    whose = {c: set(_whose(table, c)) for c in range(len(table.header or ()))}
    points = [whose[c] for c in whose if c not in candidates]
    general = [c for c in candidates if not any(whose[c] and whose[c] <= point for point in points)]
    judges: dict[int, list[int]] = {}
    for index, column in enumerate(coordinates):
        own = [c for c in candidates if c not in general and whose[c] <= whose[column]]
        most = max((len(whose[c]) for c in own), default=0)
        for judge in [c for c in own if len(whose[c]) == most] or general:
            judges.setdefault(judge, []).append(index)
    return judges


def unsure(
    table: Table, coordinates: list[int], qualities: list[int], least: float | None, remarks: Remarks
) -> np.ndarray:
    """[rows, D]: which values are below the confidence asked for, or else below LOW."""
    low = np.zeros((len(table.cells), len(coordinates)), bool)
    confidences = [c for c in qualities if quality(table.heading(c).leaf) != "doubt"]
    judges = _judges(table, coordinates, confidences) if confidences else {}
    if least is not None and not judges:
        raise UserError(
            f"{table.source} has no column such as likelihood, confidence or score for its coordinates: "
            "leave data.confidence out."
        )
    for column, judged in judges.items():
        values = cells.as_floats(table.cells[column], table.decimal)
        lowest, highest = _span(table, column)
        if least is not None:
            level = least
        elif _CERTAIN & set(words(table.heading(column).leaf)) and 10 < highest <= 100:
            level = 100 * LOW
        elif lowest >= -1 and 0 < highest <= 1.5:  # some trackers' scores pass 1 a little
            level = LOW
        else:
            continue
        below = (values < level) & table.cells[[coordinates[i] for i in judged]].notna().any(
            axis=1
        ).to_numpy()
        low[:, judged] |= below[:, None]
        what = f"Points of confidence below {level:g} taken as missing ({hint('confidence', 0)} keeps them)"
        if below.any():
            remarks.repair(what, below.sum(), table.place(int(below.argmax())))
    return low
