"""The columns that a name or a number in a setting means."""

from itertools import permutations

from gil_lightning.data.recordings.names import AXES, axis, plain, quality, role, subject, words
from gil_lightning.data.recordings.table import Heading, Table, shown, some
from gil_lightning.utils.errors import UserError


def _own_names(heading: Heading) -> list[str]:
    return [heading.leaf, *heading.labels, *(f"{label} {heading.leaf}" for label in heading.labels)]


def _group_names(heading: Heading) -> list[str]:
    """Each label above it, two of them together, and what stands before its axis."""
    labels = [label for label in heading.labels if not axis(label)]
    names = [heading.group, *labels, *map(" ".join, permutations(labels, 2))]
    if axis(heading.name):
        names += [" ".join(w for w in words(heading.name) if w not in AXES), " ".join(subject(heading.name))]
    return [name for name in names if name]


def matching(table: Table, wanted: str | int) -> list[int]:
    """One column; or all of a group, such as a marker's x, y and z; or none."""
    if isinstance(wanted, int):
        return [wanted] * (wanted in table.cells.columns)
    header = list(enumerate(table.header or ()))
    for spelling in (str, plain, words):
        if len(found := [c for c, h in header if spelling(h.name) == spelling(wanted)]) == 1:
            return found
    asked = words(wanted)
    if len(found := [c for c, h in header if asked in map(words, _own_names(h))]) == 1 and asked:
        return found
    found = [c for c, h in header if asked in map(words, _group_names(h))]
    if not found and asked and asked[0] not in AXES:  # the end of a name, as LWRA of Anna:LWRA
        ends = {
            c: n for c, h in header for n in (h.name, *_group_names(h)) if words(n)[-len(asked) :] == asked
        }
        found = list(ends) if len(set(ends.values())) == 1 else []
    leaves = {c: table.heading(c).leaf for c in found if asked}
    return [c for c, leaf in leaves.items() if not quality(leaf) and role(leaf) not in ("time", "frame")]


def groups(table: Table, columns: list[int]) -> list[str]:
    """The names that stand for several of these columns."""
    headings = map(table.heading, columns)
    names = [h.group or (" ".join(subject(h.name)) if axis(h.name) else "") for h in headings]
    return [name for name in dict.fromkeys(names) if name and names.count(name) > 1]


def find(table: Table, key: str, wanted: str | int, single: bool = False) -> list[int]:
    found = matching(table, wanted)
    if found and (len(found) == 1 or not single):
        return found
    everything = list(table.cells.columns)
    names = f"one of {table.listed(everything)}, or " if table.header else ""
    several = [] if single else groups(table, everything)
    raise UserError(
        f"{table.source} has no single column {shown(wanted)}: "
        f"for data.{key} use {names}a number from 0 to {everything[-1]}."
        + f" These stand for several columns: {some(several)}."
        * bool(several)
    )
