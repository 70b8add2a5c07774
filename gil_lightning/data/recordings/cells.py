"""Cells into numbers. A missing value is NaN; anything else unreadable is an error."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
from babel import Locale
from babel.numbers import parse_decimal

from gil_lightning.data.recordings.names import plain
from gil_lightning.data.recordings.table import Table, hint, shown
from gil_lightning.utils.errors import UserError

MISSING = frozenset(("", "nan", "-nan", "na", "n/a", "#n/a", "<na>", "null", "none", "nat", "-"))
LARGEST = 1e30  # beyond it lie trackers' marks for "lost", and squares that float32 cannot hold
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR = r"(?:1[5-9]|2[01])\d\d"
PERIOD = (  # 2001-03, 2001M03, 2001 Q1, 2001-W09, 03/2001, Q1 2001, Mar-01
    rf"{_YEAR}(?:[-/]|[- ]?[MQW])\d\d?|(?:\d\d?[-/]|Q\d[- /]?){_YEAR}|(?:{'|'.join(MONTHS)})-\d\d(?:\d\d)?"
)
_MOMENT = re.compile(r"\d:\d\d|\d{1,4}([-/.])\w{1,3}\1\d{2,4}$|[a-z]{3}.* \d{4}$", re.I)
STAMP = re.compile(rf"{_MOMENT.pattern}|^(?:{PERIOD})$", re.I)
_LOCALES = {".": Locale("en"), ",": Locale("de")}  # by their decimal mark
_SIGNS = {point: str.maketrans("− '’_", f"-{3 * group}?") for point, group in (".,", ",.")}


def number(cell: object, decimal: str) -> float:
    """The cell's number: NaN for a missing value, and infinity for what is no number."""
    text = plain(cell).translate(_SIGNS[decimal])
    try:
        return float(parse_decimal(text, _LOCALES[decimal], strict=True))
    except (ValueError, ArithmeticError):
        return math.nan if text in MISSING else math.inf


def is_number(cell: str) -> bool:
    return any(math.isfinite(number(cell, decimal)) for decimal in _LOCALES)


@lru_cache(maxsize=2**16)
def is_value(cell: str) -> bool:
    """Whether a cell is a number or a time, and so no part of a title or header."""
    moment = len(cell) < 40 and _MOMENT.search(cell) and not re.search(r"[;|\t]|,.*,|^\D{10}|: ", cell)
    return is_number(cell) or bool(moment)


def as_floats(column: pd.Series, decimal: str) -> np.ndarray:
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64)
    codes, distinct = pd.factorize(column)
    return np.array([*(number(cell, decimal) for cell in distinct.to_numpy()), np.nan])[codes]


def _sample(table: Table, column: int) -> pd.Series:
    filled = table.cells[column].dropna()
    return filled.iloc[:: len(filled) // 200 + 1]


def is_numeric(table: Table, column: int) -> bool:
    """Whether a column holds numbers. Some bad cells are allowed, so that they are reported later."""
    values = as_floats(_sample(table, column), table.decimal)
    return bool(np.isfinite(values).sum() >= max(1, np.isinf(values).sum() / 3))


def is_stamps(table: Table, column: int) -> bool:
    sample = _sample(table, column)
    if sample.dtype.kind != "O":
        return sample.dtype.kind in "mM"
    return 2 * sum(bool(STAMP.search(str(cell).strip())) for cell in sample) > len(sample)


def refuse(table: Table, column: int, bad: np.ndarray, wanted: str, mark: str | float | None = None) -> None:
    if bad.any():
        row = int(bad.argmax())
        advice = "Correct or empty the cell, or set data.columns, data.time or data.rows."
        if mark is not None:
            advice = f"If it marks a lost value, set {hint('missing', mark)}. Otherwise {advice.lower()}"
        raise UserError(
            f"{table.place(row)}: '{shown(table.cells[column].iloc[row])}' in column {table.label(column)} "
            f"is not {wanted}. {advice}"
        )


def is_mark(values: np.ndarray, mark: float) -> np.ndarray:
    """Which values equal the mark, allowing for rounding to single precision."""
    exact = float(mark).is_integer() and abs(mark) < 2**24
    return values == mark if exact else np.abs(values - mark) <= 1e-7 * abs(mark)


def numbers(table: Table, column: int, marks: Sequence[str | float] | None = None) -> np.ndarray:
    """A column as floats, refusing any other cell. `marks` that are text or out of range become NaN."""
    cells = table.cells[column]
    values = as_floats(cells, table.decimal)
    for mark in marks or ():
        if isinstance(mark, str) or math.isinf(mark):
            spelled = cells[np.isinf(values)].map(lambda cell: plain(cell) == plain(mark))  # noqa: B023
            values = values.copy()
            values[np.flatnonzero(np.isinf(values))[spelled.to_numpy(bool)]] = np.nan
        elif abs(mark) > LARGEST:
            values = np.where(is_mark(values, mark), np.nan, values)
    for bad, wanted in ((np.isinf(values), "a number"), (np.abs(values) > LARGEST, f"within ±{LARGEST:g}")):
        if bad.any():
            cell, value = cells.iloc[bad.argmax()], values[bad.argmax()]
            text = str(cell).strip()
            markable = marks is not None and re.fullmatch(r'[^\d"$\\]{1,20}', text) and text.isprintable()
            markable = markable and plain(text) != plain(table.heading(column).leaf)
            huge = marks is not None and math.isfinite(value)
            refuse(table, column, bad, wanted, float(value) if huge else text if markable else None)
    return values
