"""The rows above the data as a Heading for each column. Names may span columns and stand on several rows."""

import re
from itertools import pairwise

from gil_lightning.data.recordings.cells import is_value
from gil_lightning.data.recordings.names import axis, is_unit, role
from gil_lightning.data.recordings.table import Heading

MAX_ROWS = 8
Row = list[str]


def is_header(row: Row) -> bool:
    """Whether a row is certainly a header, by its names. `Trial 3, left hand` is a title."""
    roles = [role(cell) for cell in row if cell]
    return "axis" in roles and 2 * sum(map(bool, roles)) > len(roles) and not any(map(is_value, row))


def _names_all(row: Row, numeric: list[int]) -> bool:
    named = sum(bool(row[c]) for c in numeric if c < len(row))
    return named >= max(len(numeric) - (not row[0]), 1) and len(row) > numeric[-1]


def _lowest(rows: list[Row], numeric: list[int]) -> int | None:
    """Of the last few rows, the one with the columns' own names. Other rows may fill its blanks."""

    def fits(row: Row) -> bool:
        return _names_all(row, numeric)

    def nearly_fits(row: Row) -> bool:
        covered = all(any(c < len(other) and other[c] for other in rows) for c in numeric if c)
        named = [cell for cell in row if cell and not is_value(cell)]
        sure = sum(role(cell) == "axis" for cell in row) >= 2
        unique = len(set(named)) == len(named)
        return covered and 2 * len(named) > len(numeric) and (sure or not (unique or any(map(fits, last))))

    def merit(index: int) -> tuple[bool, bool, int, int]:
        row = rows[index]
        spans = any(a and a == b for a, b in pairwise(row))
        return not all(map(is_unit, row)), not spans, sum(map(bool, map(role, row))), index

    last = rows[-4:]
    first = len(rows) - len(last)
    return max(
        (i for i, row in enumerate(last, first) if fits(row) or nearly_fits(row)), key=merit, default=None
    )


def _spanned(row: Row, leaves: Row) -> Row:
    """Each label over all of its columns, whether it stands at their left or at their middle."""
    repeated = [c for c, leaf in enumerate(leaves) if leaf and leaves.count(leaf) > 1]
    starts = [c for c in repeated if leaves[c] == leaves[repeated[0]]]
    labels = [[cell for cell in row[a:b] if cell] for a, b in pairwise([*starts, len(row)])]
    if len(starts) > 1 and all(len(label) == 1 for label in labels):
        row = row[: starts[0]] + [""] * (len(row) - starts[0])
        for start, [label] in zip(starts, labels, strict=True):
            row[start] = label
    at = [c for c, cell in enumerate(row) if cell]
    widest = max((b - a for a, b in pairwise(at)), default=0)
    closed = len(at) > 1 and (widest > 1 or len(at) > len(set(row) - {""}))
    filled = list(row)
    for a, b in pairwise([*at, min(at[-1] + widest, len(row)) if closed else len(row)] if at else []):
        filled[a:b] = [row[a]] * (b - a)
    if closed and repeated and repeated[-1] > at[-1]:
        filled[at[-1] : repeated[-1] + 1] = [row[at[-1]]] * (repeated[-1] + 1 - at[-1])
    return filled


def _cuts_a_point(row: Row, leaves: Row) -> bool:
    """Whether a row's labels change within a point's x, y and z, so that they name no groups."""
    axes = [axis(leaf) for leaf in leaves]
    return any(
        a and b and a[0] == b[0] and a[1] < b[1] and row[c] != row[c + 1]
        for c, (a, b) in enumerate(pairwise(axes))
    )


def _groups(levels: list[Row], leaves: Row) -> Row:
    """As few labels as tell equal names apart. Words serve better than serial numbers."""

    def distinct(chosen: list[int]) -> int:
        return len(set(zip(leaves, *(levels[i] for i in chosen), strict=True)))

    def coded(level: int) -> bool:
        text = "".join(levels[level])
        return 3 * sum(map(str.isdigit, text)) > len(text)

    chosen: list[int] = []
    for level in sorted(range(len(levels)), key=lambda level: (coded(level), -level)):
        if distinct([*chosen, level]) > distinct(chosen):
            chosen.append(level)
    groups = []
    for c, leaf in enumerate(leaves):
        shared = leaves.count(leaf) == 1 and role(leaf) in ("time", "frame", "id")
        labels = [levels[i][c] for i in sorted(chosen) if levels[i][c] not in ("", leaf)]
        groups.append("" if shared or not leaf else " ".join(dict.fromkeys(labels)))
    return groups


def _only_spans(rows: list[Row], width: int) -> list[Heading] | None:
    """The headings of a row such as `wrist,,,elbow,,` that has no x, y and z below it, or None."""
    named = [row for row in rows if not all(map(is_unit, row))]
    if not named or len(row := named[-1]) > width or any(map(is_value, row)):
        return None
    row = row + [""] * (width - len(row))
    at = [c for c, cell in enumerate(row) if cell]
    wide = [(a, b) for a, b in pairwise([*at, width]) if b - a > 1]
    if len(wide) < 2 or len({b - a for a, b in wide}) > 1:
        return None
    header = [Heading(cell) for cell in row]
    for a, b in wide:
        header[a:b] = [Heading(str(c - a + 1), row[a]) for c in range(a, b)]
    return header


def find_header(
    above: list[Row], width: int, numeric: list[int], counting: bool = False
) -> list[Heading] | None:
    """A heading for each column, or None. `counting` says that the first column numbers the rows."""
    rows = [
        ["", *row] if 1 < len(row) == width - 1 == numeric[-1] and is_header(row) else row  # R's row names
        for row in above[-MAX_ROWS:]
    ]
    lowest = _lowest(rows, numeric)
    if lowest is None:
        return _only_spans(rows, width)
    whole, width = _names_all(rows[lowest], numeric), max(width, len(rows[lowest]))
    padded = [row[:width] + [""] * (width - len(row)) for row in rows]
    own = padded[lowest]
    others = [
        i for i, row in enumerate(rows) if i != lowest and not any(row[width:]) and not all(map(is_unit, row))
    ]
    leaves = [
        re.sub(r"^([xyzXYZ])\d+$", r"\1", leaf) for leaf in own
    ]  # X1 Y1 X2 Y2, if their spans are named
    levels = [level for i in others if not _cuts_a_point(level := _spanned(padded[i], leaves), leaves)]
    named = [(group, leaf) for group, leaf in zip(_groups(levels, leaves), leaves, strict=True) if leaf]
    if len(set(named)) < len(named) or not any(group for group, _ in named):
        leaves = list(own)
    spanned = any(_groups(levels, leaves))

    nearest = [i for i in others if i > lowest] + [
        i for i in reversed(others) if i < lowest and (spanned or not whole)
    ]
    if spanned and counting and not role(leaves[0]) and leaves.count(leaves[0]) == 1:
        leaves[0] = next((padded[i][0] for i in others if i > lowest and role(padded[i][0])), "index")
    for c in (c for c, leaf in enumerate(leaves) if not leaf or (spanned and c < 2 and is_unit(leaf))):
        leaves[c] = next(
            (padded[i][c] for i in nearest if padded[i][c] and not is_value(padded[i][c])), own[c]
        )
    header = []
    for c, (leaf, group) in enumerate(zip(leaves, _groups(levels, leaves), strict=True)):
        labels = [*(level[c] for level in levels), *(padded[i][c] for i in others), own[c]]
        header.append(Heading(leaf, group, tuple(dict.fromkeys(x for x in labels if x and x != leaf))))
    return header
