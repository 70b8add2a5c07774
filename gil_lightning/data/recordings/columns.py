"""Which columns are coordinates, which tell the time, and which tell recordings apart."""

from dataclasses import dataclass

import numpy as np

from gil_lightning.data.recordings import cells, dates, lookup
from gil_lightning.data.recordings.axes import likeliest
from gil_lightning.data.recordings.clocks import (
    Clock,
    calendar_columns,
    choose_clock,
    counts_up,
    is_label,
    steps_of,
)
from gil_lightning.data.recordings.ids import check_no_id, counters, owners
from gil_lightning.data.recordings.names import axis, is_motion, outcomes, plain, role
from gil_lightning.data.recordings.quality import check_left_out, check_unnamed, quality_columns
from gil_lightning.data.recordings.settings import RecordingConfig
from gil_lightning.data.recordings.table import Remarks, Table, hint, some
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.rules import MAX_COORDINATES

SETTINGS = "data.columns, data.time and data.id"


@dataclass(frozen=True)
class Roles:
    coordinates: list[int]
    inputs: list[int]
    clock: Clock | None
    ids: list[int]
    owner: np.ndarray  # each row's trajectory, numbered as they first appear
    qualities: list[int]


def _given(table: Table, key: str, wanted: str | int | None) -> list[int]:
    return [] if wanted is None or plain(wanted) == "none" else lookup.find(table, key, wanted, single=True)


def _steps(table: Table, column: int, owner: np.ndarray) -> np.ndarray:
    values = cells.as_floats(table.cells[column], table.decimal)
    return steps_of(np.where(np.abs(values) <= cells.LARGEST, values, np.nan), owner)


def _kind(table: Table, column: int, chosen: bool) -> str:
    heading, values = table.heading(column), table.cells[column]
    kind = "frame" if table.header and not heading.name and column == 0 else role(heading.leaf)
    if values.isna().all():
        if kind == "axis" and not chosen:
            raise UserError(f"{table.source}: column {table.label(column)} is empty. Set data.columns.")
        return "empty"
    if kind != "axis" and len(values) > 2 and values.count() == 1:
        return "parameter"
    if kind == "id":
        return "id" if 2 * values.nunique() <= len(values) else "serial"
    if kind != "axis" and cells.is_stamps(table, column):
        return "time"
    if values.dtype.kind == "b":
        return "flag"
    if kind != "axis" and not cells.is_numeric(table, column):
        return kind if kind == "time" else "text"
    return kind or "number"


def _choose_coordinates(table: Table, numeric: list[int], remarks: Remarks) -> list[int]:
    axes = {c: found for c in numeric if (found := axis(table.heading(c).name))}
    bare = [c for c in axes if not axes[c][0]]
    if len(bare) >= 2 and len({axes[c] for c in bare}) == len(bare) and not table.picked:
        state = [c for c in numeric if c in bare or is_motion(table.heading(c).name)]
        if others := [c for c in numeric if c not in state]:
            remarks.warn(f"Not taken for coordinates: {table.listed(others)}. data.columns can add them.")
        numeric = state
    if all(c in axes for c in numeric) and len({axes[c][0] for c in numeric}) == 1:
        return sorted(numeric, key=axes.__getitem__)
    return numeric


def _check_count(table: Table, coordinates: list[int]) -> None:
    if 1 <= len(coordinates) <= MAX_COORDINATES:
        return
    advice = f"Say which is what with {SETTINGS}."
    if points := lookup.groups(table, coordinates):
        advice = f"Choose among {some(points)}, as in {hint('columns', points[:1])}."
    elif coordinates and not table.header and table.stacked is None:
        corner = table.cells.iloc[:60, :60]
        values = np.column_stack([cells.as_floats(corner[c], table.decimal) for c in corner])
        guess = likeliest(values)
        each = "row" if guess[1] == "point" else "column"
        what = "a coordinate" if "coordinate" in guess else "a recording"
        advice += f" If each {each} is {what}, set {hint('axes', guess)}."
    raise UserError(
        f"{table.source} has {len(coordinates)} columns that could be coordinates, and 1 to "
        f"{MAX_COORDINATES} are allowed. {advice}"
    )


def _check_no_clock(
    table: Table, columns: list[int], owner: np.ndarray, timed: bool, remarks: Remarks
) -> None:
    """Refuses a guessed coordinate that counts up like a time. In a 3-D array it only warns."""
    counting = []
    for column in columns:
        if role(name := table.heading(column).leaf) == "axis" or is_motion(name):
            continue
        steps = _steps(table, column, owner)
        leads = column == 0 and not timed and (len(columns) >= 3 or (table.header and len(columns) == 2))
        if counts_up(steps) or (leads and steps.any() and np.mean(steps >= 0) >= 0.98):
            counting.append(column)
    if not counting:
        return
    doubt = f"column {table.label(counting[0])} counts up like a time, frame or id"
    if table.stacked is not None:
        remarks.warn(f"Read as a coordinate, though {doubt}. If it is time, set data.time={counting[0]}.")
        return
    labels = table.cells[counting[0]]
    rest = [c for c in columns if c not in counting]
    if 3 * labels.nunique() <= len(labels) and np.mean(_steps(table, counting[0], owner) == 0) > 0.5:
        advice = f"If it tells recordings apart, set data.id={counting[0]}; a coarse clock goes in data.time"
    elif timed and rest:
        advice = f"{hint('columns', rest)} leaves it out"
    else:
        advice = f"If it is time, set data.time={counting[0]}"
    raise UserError(f"{table.source}: {doubt}. {advice}. To keep it, list the coordinates in data.columns.")


def _check_order(table: Table, timers: list[int], owner: np.ndarray, remarks: Remarks) -> None:
    """Warns if, with data.time=none, the rows are not in the order of their times."""
    steps = [_steps(table, c, owner) for c in timers if table.cells[c].dtype.kind in "iuf"]
    for column in (c for c in timers if cells.is_stamps(table, c)):
        try:
            steps.append(steps_of(dates.times(table, column, Remarks()), owner))
        except UserError:  # which may be why it was set aside
            continue
    if steps and all(np.sum(s < 0) > 0.25 * len(s) for s in steps):
        remarks.warn(
            f"The rows are taken as they come, though they are not in the order of {table.listed(timers)}. "
            "Leave data.time out to sort them."
        )


def find_roles(table: Table, config: RecordingConfig, remarks: Remarks) -> Roles:
    coordinates = [c for wanted in config.columns or () for c in lookup.find(table, "columns", wanted)]
    inputs = [c for wanted in config.inputs or () for c in lookup.find(table, "inputs", wanted)]
    timers, ids = _given(table, "time", config.time), _given(table, "id", config.id)
    taken = coordinates + inputs + timers + ids
    if len(set(taken)) < len(taken):
        raise UserError(f"{table.source}: a column is named twice in data.inputs, {SETTINGS}.")
    kinds = {c: _kind(table, c, bool(coordinates)) for c in table.cells.columns if c not in taken}

    def of_kind(*wanted: str) -> list[int]:
        return [column for column, kind in kinds.items() if kind in wanted]

    after = outcomes({c: table.heading(c).name for c in table.cells.columns})
    kinds |= {c: "outcome" for c in after if c in kinds}
    dated = any(cells.is_stamps(table, c) for c in of_kind("time"))
    calendar = calendar_columns(table, of_kind("number", "text"), dated)
    kinds |= dict.fromkeys(calendar, "time")
    qualities = quality_columns(table, sorted(of_kind("axis", "number", "flag") + coordinates))
    kinds |= dict.fromkeys(qualities := [c for c in qualities if c in kinds], "quality")
    if config.id is None:
        if moving := coordinates or of_kind("axis") or of_kind("number"):
            kinds |= dict.fromkeys(
                counters(table, of_kind("id"), moving, timers + of_kind("time", "frame")), "frame"
            )
        ids = of_kind("id")
    owner = owners(table, ids)

    frames = [c for c in of_kind("frame") if table.heading(c).name]
    clock = Clock(timers, dates.times(table, timers[0], remarks)) if timers else None
    if config.time is None:
        clock = choose_clock(table, of_kind("time"), frames, owner, remarks)
        first = min(set(table.cells.columns) - set(ids), default=0)
        unnamed = (
            not table.header and table.stacked is None and len(of_kind("number") + coordinates + inputs) >= 3
        )
        if unnamed and not clock and kinds.get(first) == "number" and (_steps(table, first, owner) > 0).all():
            clock, kinds[first] = Clock([first], cells.numbers(table, first)), "time"
            remarks.note(
                f"Took column {first} for time, as it strictly increases; data.time=none undoes that."
            )
    elif not clock:
        _check_order(table, of_kind("time") + frames, owner, remarks)

    guessed = not coordinates
    coordinates = coordinates or _choose_coordinates(table, of_kind("axis", "number"), remarks)
    _check_count(table, coordinates)
    if guessed and (config.time is None or clock):
        _check_no_clock(table, coordinates, owner, clock is not None, remarks)
    if guessed:
        check_left_out(table, qualities, remarks)
    if guessed and not table.header:
        check_unnamed(table, coordinates, remarks)
    timers = clock.columns if clock else []
    unused = [c for c in kinds if c not in (*coordinates, *timers, *ids, *qualities) and kinds[c] != "empty"]
    if config.id is None:
        unsure = [c for c in coordinates if guessed and kinds[c] == "number"]
        labels = [c for c in unused if kinds[c] != "outcome" and (kinds[c] != "time" or not clock)]
        check_no_id(table, labels + unsure, coordinates, clock, owner, remarks)
    if clock and len(timers) == 1 and timers[0] in calendar and is_label(table, clock, owner):
        remarks.warn(
            f"Column {table.listed(timers)} repeats, so the rows are taken as evenly timed. If it is their "
            f"time, set data.time={timers[0]}."
        )
        clock, timers, unused = None, [], unused + timers

    if table.header or inputs or timers or ids or unused:
        parts = {
            "Coordinates": coordinates,
            "inputs": inputs,
            "time": timers,
            "recordings told apart by": ids,
            "quality of tracking": qualities,
            "not used": unused,
        }
        lead = "" if table.header else "column "
        remarks.note("; ".join(f"{k}: {lead}{table.listed(v)}" for k, v in parts.items() if v) + ".")
    return Roles(coordinates, inputs, clock, ids, owner, qualities)
