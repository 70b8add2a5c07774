"""Recordings that lie side by side in one table, as against the markers of one body."""

import re
from dataclasses import dataclass, replace

import numpy as np

from gil_lightning.data.recordings import cells, lookup
from gil_lightning.data.recordings.names import AXES, names_a_recording, period, quality, role, words
from gil_lightning.data.recordings.settings import RecordingConfig
from gil_lightning.data.recordings.table import Heading, Remarks, Table, hint, shown, some
from gil_lightning.utils.errors import UserError

Blocks = dict[str, dict[int, str]]  # for each curve's name, its columns and what they are called within it


@dataclass(frozen=True)
class _Repeat:
    blocks: Blocks
    marked: bool  # by a header that spans columns or repeats itself, and not only by numbers in names


def _is_clock(name: str) -> bool:
    return role(name) in ("time", "frame") or period(name) == "year"


def _alike(blocks: Blocks) -> Blocks:
    """The blocks, if several have the same columns and the rest are single columns beside them."""
    kinds = [sorted(map(words, block.values())) for block in blocks.values()]
    usual = max(kinds, key=lambda kind: (len(kind), kinds.count(kind)), default=[])
    same = {name: block for (name, block), kind in zip(blocks.items(), kinds, strict=True) if kind == usual}
    rest = [leaf for name, block in blocks.items() if name not in same for leaf in block.values()]
    distinct = all(a != b for a, b in zip(usual, usual[1:], strict=False))
    fits = len(same) > 1 and distinct and not any(role(leaf) == "axis" for leaf in rest)
    return same if fits else {}


def _by_turns(headings: dict[int, Heading]) -> Blocks:
    """The blocks of a header that repeats: x, y, x, y, or x, y, x.1, y.1 as pandas saves it."""
    blocks: Blocks = {}
    seen: dict[str, int] = {}
    for column, heading in headings.items():
        leaf = re.sub(r"\.\d+$", "", heading.leaf)
        seen[leaf] = seen.get(leaf, 0) + 1
        blocks.setdefault(str(seen[leaf]), {})[column] = leaf
    blocks["1"] = {c: leaf for c, leaf in blocks.get("1", {}).items() if seen[leaf] > 1}
    return blocks


def _by_name(headings: dict[int, Heading], numbered: bool) -> Blocks:
    """The blocks of a header such as x1, y1, x2, y2, or left_t, left_x, right_t, right_x."""
    blocks: Blocks = {}
    for column, heading in headings.items():
        parts = words(heading.leaf)
        own = [w for w in parts if not w.isdigit() and not names_a_recording(w)]
        if not numbered:
            own = [w for w in parts if w in AXES or quality(w)] or [w for w in parts if _is_clock(w)]
        if name := " ".join(word for word in parts if word not in own):
            blocks.setdefault(name, {})[column] = " ".join(own) or "x"
    return blocks


def _repeat(table: Table, columns: list[int]) -> _Repeat | None:
    headings = {column: table.heading(column) for column in columns}
    grouped: Blocks = {}
    for column, heading in headings.items():
        if heading.group:
            grouped.setdefault(heading.group, {})[column] = heading.leaf
    options = [(grouped, True)]
    if not grouped:
        options = [
            (_by_turns(headings), True),
            (_by_name(headings, True), False),
            (_by_name(headings, False), False),
        ]
    return next((_Repeat(blocks, marked) for found, marked in options if (blocks := _alike(found))), None)


def _ends(table: Table, columns: list[int]) -> list[int]:
    filled = table.cells[columns].notna().to_numpy()
    return list(len(filled) - filled[::-1].argmax(axis=0))


def _own_clocks(table: Table, blocks: Blocks) -> list[np.ndarray]:
    """Each curve's times, if each has some."""
    clocks = []
    for block in blocks.values():
        column = next((c for c, leaf in block.items() if _is_clock(leaf)), None)
        if column is None:
            return []
        values = table.cells[column].dropna()
        if values.dtype.kind in "iuf" and not (values.is_monotonic_increasing and len(block) > 1):
            return []
        clocks.append(values.to_numpy())
    return clocks


def _divided(table: Table, columns: list[int], count: int) -> Blocks:
    """Equal shares of the columns, less those at the left that all curves share."""
    named = [c for c in columns if _is_clock(table.heading(c).leaf) or cells.is_stamps(table, c)]
    own = [c for c in columns if c not in named or len(named) >= count]
    size = len(own) // count
    if not size or len(own) % count > 1:
        raise UserError(f"{table.source}: {len(own)} columns cannot be divided among data.curves={count}.")
    shares = np.reshape(own[len(own) % count :], (count, size)).tolist()
    leaves = [table.heading(c).leaf if size > 1 else "x" for c in shares[0]]
    return {str(i): dict(zip(share, leaves, strict=True)) for i, share in enumerate(shares, 1)}


def _judge(table: Table, columns: list[int], repeat: _Repeat, remarks: Remarks) -> bool:
    """Whether the blocks are separate recordings, rather than the markers of one body."""
    blocks = repeat.blocks
    inside = {column for block in blocks.values() for column in block}
    beside = [c for c in columns if c not in inside]
    shared = any(_is_clock(table.heading(c).leaf) or cells.is_stamps(table, c) for c in beside)
    clocks = _own_clocks(table, blocks)
    ragged = len({max(_ends(table, list(block))) for block in blocks.values()}) > 1
    if all(map(names_a_recording, blocks)) or any(not np.array_equal(clocks[0], clock) for clock in clocks):
        remarks.note(f"Recordings side by side: {some(blocks, 5)}; data.curves=1 makes them one path.")
        return True
    if repeat.marked and ragged and not shared:
        remarks.warn(
            f"Took {some(blocks, 5)} for recordings side by side, as they differ in length. If they are "
            "parts of one body, data.curves=1 makes them one path."
        )
        return True
    leaves = next(iter(blocks.values())).values()
    drawn = repeat.marked or sum(role(leaf) == "axis" for leaf in leaves) > 1
    if not table.picked and not any(map(quality, leaves)) and (ragged or clocks or (drawn and not beside)):
        _suggest(len(blocks), remarks)
    return False


def _suggest(count: int, remarks: Remarks) -> None:
    remarks.warn(
        f"{count} groups of columns were read as one path. If each is a recording of its own, set "
        f"{hint('curves', count)}."
    )


def _suggest_by_ends(table: Table, columns: list[int], remarks: Remarks) -> None:
    """Suggests data.curves if groups of columns end at different rows."""
    ends = np.array(_ends(table, columns))
    edges = np.flatnonzero(np.diff(ends)) + 1
    if len(edges) and ends.max() - ends.min() > 1:
        size = int(np.gcd.reduce([*edges, len(ends)]))
        if size > 1:
            _suggest(len(ends) // size, remarks)


def _blocks(table: Table, config: RecordingConfig, remarks: Remarks) -> Blocks:
    if config.curves == 1 or table.stacked is not None:
        return {}
    columns = [c for c in table.cells.columns if table.heading(c).name or table.cells[c].notna().any()]
    repeat = _repeat(table, columns) if table.header else None
    if config.curves:
        fits = repeat and len(repeat.blocks) == config.curves
        return repeat.blocks if repeat and fits else _divided(table, columns, config.curves)
    if repeat is None:
        if not config.columns:
            _suggest_by_ends(table, columns, remarks)
        return {}
    chosen = [lookup.matching(table, wanted) for wanted in config.columns or ()]
    within = repeat.marked and all(
        set(config.columns or ()) <= set(b.values()) for b in repeat.blocks.values()
    )
    if chosen and all(chosen) and not within:  # the user has picked from the whole table
        return {}
    return repeat.blocks if _judge(table, columns, repeat, remarks) else {}


def _without_other_clocks(table: Table, config: RecordingConfig) -> Table:
    """The table with the time columns emptied that belong to curves the user did not pick."""
    repeat = _repeat(table, list(table.cells.columns)) if config.columns and table.header else None
    if not repeat or config.time is not None:
        return table
    chosen = {column for wanted in config.columns or () for column in lookup.matching(table, wanted)}
    if not any(chosen and chosen <= set(block) for block in repeat.blocks.values()):
        return table
    others = [c for b in repeat.blocks.values() if not chosen <= set(b) for c in b if _is_clock(b[c])]
    blanked = table.cells.copy(deep=False)
    blanked[others] = np.nan
    return replace(table, cells=blanked)


def side_by_side(table: Table, config: RecordingConfig, remarks: Remarks) -> list[Table]:
    """A table for each curve, with the columns that all share; or the table as it is."""
    blocks = _blocks(table, config, remarks)
    whole = table.rows(*config.rows, remarks) if config.rows else table
    inside = {column for block in blocks.values() for column in block}
    tables = []
    for name, block in blocks.items():
        filled = whole.cells[list(block)].notna().any(axis=1).to_numpy()
        if not filled.any():
            continue
        kept = [
            c for c in whole.cells.columns if c in block or (c not in inside and whole.cells[c].notna().any())
        ]
        part = whole.cells[kept].iloc[: len(filled) - filled[::-1].argmax()]
        header = whole.header and [Heading(block[c]) if c in block else whole.heading(c) for c in kept]
        key = f"{whole.key}/{shown(name)}".lstrip("/")
        tables.append(replace(whole, cells=part.set_axis(range(len(kept)), axis=1), header=header, key=key))
    return tables or [_without_other_clocks(whole, config)]
