"""What every format is read into, and the remarks made on the way."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from gil_lightning.utils.errors import UserError


def shown(text: object, width: int = 40) -> str:
    """A user's text, short and without control characters, for a message."""
    plain = "".join(c if c.isprintable() else " " for c in str(text)[: 2 * width]).strip()
    return plain if len(plain) <= width else plain[: width - 3] + "..."


def some(texts: Iterable[object], most: int = 20) -> str:
    texts = list(texts)
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(map(shown, texts[:most])) + more


def hint(key: str, value: str | float | Sequence[str | float]) -> str:
    """A setting as it can be pasted into a shell, whatever text of the user's it holds."""

    def spelled(one: str | float) -> str:
        if not isinstance(one, str):
            return f"{one:.10g}"
        if re.fullmatch(r"(?i)(?!(null|true|false|nan|inf)$)[a-z_*][a-z0-9_/*.-]*", one, re.ASCII):
            return one
        return '"' + "".join(c if c.isprintable() and c not in '"$\\' else "?" for c in one) + '"'

    text = spelled(value) if isinstance(value, str | int | float) else f"[{','.join(map(spelled, value))}]"
    return shlex.quote(f"data.{key}={text}")


@dataclass(frozen=True)
class Heading:
    """What stands above one column."""

    leaf: str  # its own name, as x
    group: str = ""  # what tells it from others of that name, as wrist
    labels: tuple[str, ...] = ()  # all else that it may be called by

    @property
    def name(self) -> str:
        return f"{self.group} {self.leaf}".strip()


@dataclass(frozen=True)
class Table:
    source: str
    cells: pd.DataFrame  # columns numbered from 0; a row's index is its line, or its row in an array
    header: list[Heading] | None = None
    unit: str = "line"
    decimal: str = "."
    stacked: np.ndarray | None = None  # each row's trajectory, in a 3-D array
    key: str = ""  # what tells it from the other tables of its file
    picked: bool = False  # its columns are arrays that the user asked for
    step: float | None = None  # the time between rows, where the file states it once

    def place(self, row: int) -> str:
        trajectory = "" if self.stacked is None else f", trajectory {self.stacked[row]}"
        return f"{self.source}{trajectory}, {self.unit} {self.cells.index[row]}"

    def heading(self, column: int) -> Heading:
        return self.header[column] if self.header else Heading("")

    def label(self, column: int) -> str:
        return shown(self.heading(column).name) or str(column)

    def listed(self, columns: Iterable[int]) -> str:
        return some(map(self.label, columns))

    def rows(self, first: int, end: int, remarks: "Remarks") -> Self:
        position = np.arange(len(self.cells)) if self.stacked is None else self.cells.index.to_numpy()
        keep = (position >= first) & (position < end)
        short = (
            f"{self.source} has {position.max() + 1:,} rows, and data.rows or data.test_rows asks for "
            f"[{first},{end}]. If it was downloaded, it may be truncated: fetch it again."
        )
        if not keep.any():
            raise UserError(short)
        if end > position.max() + 1:
            remarks.warn(short)
        stacked = None if self.stacked is None else self.stacked[keep]
        return replace(self, cells=self.cells[keep], stacked=stacked)


@dataclass
class Remarks:
    """Notes, warnings and repairs. What repeats from file to file is said once, and repairs are added up."""

    notes: dict[str, None] = field(default_factory=dict)
    doubts: dict[str, None] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    firsts: dict[str, str] = field(default_factory=dict)

    def note(self, text: str) -> None:
        self.notes[text] = None

    def warn(self, text: str) -> None:
        self.doubts[text] = None

    def repair(self, what: str, count: int, place: str) -> None:
        self.counts[what] += int(count)
        self.firsts.setdefault(what, place)

    def warnings(self) -> list[str]:
        repairs = [f"{what}: {n:,} (first in {self.firsts[what]})." for what, n in self.counts.items()]
        return [*self.doubts, *repairs]
