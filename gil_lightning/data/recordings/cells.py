"""Cells into numbers and times. A missing value is NaN; anything else unreadable is an error."""

import math
import re
import warnings

import numpy as np
import pandas as pd

from gil_lightning.data.recordings.names import plain
from gil_lightning.data.recordings.table import Table, shown
from gil_lightning.errors import UserError

MISSING = frozenset(("", "nan", "-nan", "na", "n/a", "#n/a", "<na>", "null", "none", "nat", "-"))
LARGEST = 1e30  # beyond it lie trackers' marks for "lost", and squares that float32 cannot hold
STAMP = re.compile(r"\d:\d\d|\d{1,4}([-/.])\w{1,3}\1\d{2,4}$|[a-z]{3}.* \d{4}$", re.I)
_NUMBER = {
    point: re.compile(
        rf"[-+]?(\d+|[1-9]\d?\d?([{group} '’]\d{{3}})+|(?=[{point}]\d))([{point}]\d*)?(e[-+]?\d+)?"
    )
    for point, group in (".,", ",.")
}
_TO_PYTHON = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}
_CLOCK = r"(?:(\d+):)?(\d+):(\d\d(?:\.\d+)?)"


def number(cell: object, decimal: str) -> float:
    """NaN for a missing value, and infinity for what is no number."""
    text = plain(cell).replace("−", "-")
    if _NUMBER[decimal].fullmatch(text):
        return float(text.translate(_TO_PYTHON[decimal]))
    return math.nan if text in MISSING else math.inf


def _values(column: pd.Series, decimal: str) -> np.ndarray:
    if column.dtype.kind in "iuf":
        return column.to_numpy(np.float64)
    return np.array([number(cell, decimal) for cell in column.to_numpy()], dtype=np.float64)


def _sample(table: Table, column: int) -> pd.Series:
    filled = table.cells[column].dropna()
    return filled.iloc[:: len(filled) // 200 + 1]


def is_numeric(table: Table, column: int) -> bool:
    """True of a column of numbers with some bad cells too, so that those are reported."""
    values = _values(_sample(table, column), table.decimal)
    return bool(np.isfinite(values).sum() >= max(1, np.isinf(values).sum() / 3))


def is_stamps(table: Table, column: int) -> bool:
    sample = _sample(table, column)
    if sample.dtype.kind != "O":
        return sample.dtype.kind in "mM"
    return 2 * sum(bool(STAMP.search(str(cell).strip())) for cell in sample) > len(sample)


def _refuse(table: Table, column: int, bad: np.ndarray, wanted: str) -> None:
    if bad.any():
        row = int(bad.argmax())
        raise UserError(
            f"{table.place(row)}: '{shown(table.cells[column].iloc[row])}' in column {table.label(column)} "
            f"is not {wanted}. Correct or empty the cell, or set data.columns, data.time or data.rows."
        )


def numbers(table: Table, column: int) -> np.ndarray:
    values = _values(table.cells[column], table.decimal)
    _refuse(table, column, np.isinf(values), "a number")
    _refuse(table, column, np.abs(values) > LARGEST, f"within ±{LARGEST:g}")
    return values


def times(table: Table, column: int) -> np.ndarray:
    """Numbers as they are; clock times and dates in seconds."""
    if not is_stamps(table, column):
        return numbers(table, column)
    cells = table.cells[column]
    if cells.dtype.kind in "mM":
        return _elapsed(cells)
    text = cells.str.strip()
    text = text.str.replace(r"(?<=:\d\d),(?=\d)", ".", regex=True).mask(text.str.lower().isin(MISSING))
    if text.dropna().iloc[:200].str.fullmatch(_CLOCK).mean() > 0.5:
        hours, minutes, rest = text.str.extract(f"^{_CLOCK}$").to_numpy(np.float64).T
        seconds = 3600 * np.nan_to_num(hours) + 60 * minutes + rest
        seconds[1:] += 86400 * np.cumsum(np.diff(seconds) < -86000)  # past midnight
    elif re.match(r"\d+ days? ", text.dropna().iloc[0]):
        seconds = _elapsed(pd.to_timedelta(text, errors="coerce"))
    else:
        seconds = _dates(text)
    _refuse(table, column, np.isnan(seconds) & text.notna().to_numpy(), "a time")
    return seconds


def _elapsed(stamps: pd.Series) -> np.ndarray:
    return ((stamps - stamps.min()) / pd.Timedelta(seconds=1)).to_numpy(np.float64, na_value=np.nan)


def _dates(text: pd.Series) -> np.ndarray:
    """Only differences matter, so of day-first and month-first the reading without leaps is right."""
    if re.match(r"\d{4}-\d\d-\d\d([T ][\d:.+Z-]+)?$", text.dropna().iloc[0]):
        return _elapsed(pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True))
    readings = []
    for dayfirst in (False, True):
        with warnings.catch_warnings(action="ignore"):  # pandas remarks on each format that it infers
            stamps = pd.to_datetime(text, dayfirst=dayfirst, errors="coerce", utc=True).dt.as_unit("us")
        readings.append(stamps)
    best = min(readings, key=lambda s: (s.isna().sum(), np.nansum(np.abs(np.diff(_elapsed(s))))))
    odd = text[best.isna()]  # such as whole seconds written without a fraction
    others = pd.to_datetime(odd, format="mixed", dayfirst=best is readings[1], errors="coerce", utc=True)
    return _elapsed(best.fillna(others.dt.as_unit("us")))
