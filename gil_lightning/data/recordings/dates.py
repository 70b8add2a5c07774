"""A column of times as numbers. Clock times and dates come in seconds, and every month is equally long."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from gil_lightning.data.recordings import cells
from gil_lightning.data.recordings.table import Remarks, Table

DAY = 86_400
MONTH = 2_629_746  # on average
LEAP = 11  # times the usual step
_CLOCK = r"(?:\d+ days? )?(?:\d+:)?\d+:\d\d(?:\.\d+)?"
_PERIODS: list[tuple[str, Any, str]] = [  # that pandas does not guess: pattern, new spelling, and its format
    (r"(\d{4})[- ]?M(\d\d?)", r"\1-\2", "%Y-%m"),
    (r"(\d{4})[- ]?W(\d\d?)", r"\1 \2 1", "%G %V %u"),
    (r"(\d{4})[- ]?Q(\d)", lambda found: f"{found[1]}-{3 * int(found[2])}", "%Y-%m"),
    (r"Q(\d)[- /]?(\d{4})", lambda found: f"{found[2]}-{3 * int(found[1])}", "%Y-%m"),
    (r"([a-z]{3}-\d\d)", r"\1", "%b-%y"),
]
_COMPACT = {6: "%Y%m", 8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}  # by the number of digits


def _elapsed(stamps: pd.Series) -> np.ndarray:
    return ((stamps - stamps.min()) / pd.Timedelta(seconds=1)).to_numpy(np.float64, na_value=np.nan)


def _leaps(stamps: pd.Series) -> bool:
    steps = np.diff(np.unique(_elapsed(stamps.dropna())))
    return bool(len(steps) and steps.max() > LEAP * np.quantile(steps, 0.25, method="lower"))


def _dates(text: pd.Series, remarks: Remarks) -> pd.Series:
    """Text as dates. Of day-first and month-first, the reading without leaps is taken."""
    first = text.dropna().iloc[0]
    for pattern, spelling, form in _PERIODS:
        if re.fullmatch(pattern, first, re.I):
            text = text.str.replace(re.compile(pattern, re.I), spelling, regex=True)
            stamps = pd.to_datetime(text, format=form, errors="coerce")
            wraps = form == "%b-%y" and stamps.dt.year.max() == 2068  # two digits are read as 1969 to 2068
            return stamps.mask(wraps & (stamps.dt.year > 2050), stamps - pd.DateOffset(years=100))
    if re.match(r"\d{4}-\d\d-\d\d([T ][\d:.+Z-]+)?$", first):
        return pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    readings = []
    for dayfirst in (False, True):
        with warnings.catch_warnings(action="ignore"):  # pandas remarks on each format that it infers
            stamps = pd.to_datetime(text, dayfirst=dayfirst, errors="coerce", utc=True).dt.as_unit("us")
        readings.append(stamps)
    best = min(readings, key=lambda s: (s.isna().sum(), _leaps(s), np.nansum(np.abs(np.diff(_elapsed(s))))))
    alike = np.array_equal(_elapsed(readings[0]), _elapsed(readings[1]), equal_nan=True)
    if not alike and all(s.count() == best.count() and not _leaps(s) for s in readings):
        best = max(readings, key=lambda s: (_is_monthly(s.dropna()), s is best))
        remarks.warn(
            f"The dates are ambiguous, and were read with the {'day' if best is readings[1] else 'month'} "
            "first. If that is wrong, write them as 2021-12-31."
        )
    odd = text[best.isna()]  # such as whole seconds written without a fraction
    others = pd.to_datetime(odd, format="mixed", dayfirst=best is readings[1], errors="coerce", utc=True)
    return best.fillna(others.dt.as_unit("us"))


def _clock(text: pd.Series, dated: bool) -> np.ndarray:
    """Seconds from times such as 13:05:09.5, `2 days 13:05:09` and 13:05."""
    short = text.str.count(":") == 1
    values = pd.to_timedelta(text.mask(short, "00:" + text), errors="coerce").dt.total_seconds().to_numpy()
    midnight = ((values[:-1] // 60 == 23) & (values[1:] < 60)).any() and np.nanmax(values) < 24 * 60
    hours = short.sum() == text.count() and not np.nansum(values % 1) and (dated or midnight)
    return values * (60 if hours else 1)


def _compact(values: np.ndarray) -> pd.Series | None:
    """Dates written as 20010131. Numbers that rise evenly need no calendar, whatever they are."""
    known = values[~np.isnan(values)]
    digits = len(f"{known[0]:.0f}") if len(known) > 2 else 0
    if digits not in _COMPACT or (known % 1).any() or not np.ptp(np.diff(known)):
        return None
    years, months = np.divmod(known // 10 ** (digits - 6), 100)
    if years.min() < 1700 or years.max() > 2100 or months.min() < 1 or months.max() > 12:
        return None
    text = pd.Series(values).astype("Int64").astype("str")
    stamps = pd.to_datetime(text, format=_COMPACT[digits], errors="coerce")
    return stamps if stamps.count() == len(known) else None


def _is_monthly(days: pd.Series) -> bool:
    """Whether there is at most one date a month, always near the same day from its start or end."""
    steps = days.diff().dt.days.dropna()
    if not len(steps) or steps.min() < 25 or not (steps % steps.min()).any():
        return False
    return min(np.ptp(days.dt.day), np.ptp(days.dt.days_in_month - days.dt.day)) <= 4


def seconds(stamps: pd.Series, remarks: Remarks) -> np.ndarray:
    """The seconds since the earliest date. Monthly dates count in months of equal length."""
    if stamps.dt.tz is not None:
        stamps = stamps.dt.tz_convert(None)
    elapsed = _elapsed(stamps)
    steps = np.abs(np.diff(elapsed[:100]))
    if ((steps > 0) & (steps < DAY / 2)).any():
        return elapsed
    days = stamps.dropna().drop_duplicates().sort_values()
    for shift in (0, 1):  # midnight on the first, east of Greenwich, is in the month before
        if _is_monthly(days + pd.Timedelta(days=shift)):
            remarks.note("Time goes by months, each taken to be equally long.")
            stamps = stamps + pd.Timedelta(days=shift)
            months = (12 * stamps.dt.year + stamps.dt.month).to_numpy(np.float64, na_value=np.nan)
            return MONTH * (months - np.nanmin(months))
    if len(days) > 5 and days.dt.day_of_week.max() < 5 and days.diff().median() == pd.Timedelta(days=1):
        remarks.warn(
            "The dates are weekdays only, and weekends are filled in. If nothing happens then, as in a "
            "market, data.time=none takes the rows as evenly timed."
        )
    return elapsed


def times(table: Table, column: int, remarks: Remarks, dated: bool = False) -> np.ndarray:
    """A column's times as numbers. 13:05 is minutes and seconds, unless `dated` or 23 leads to 0."""
    if not cells.is_stamps(table, column):
        values = cells.numbers(table, column)
        stamps = _compact(values) if table.heading(column).leaf else None
        return values if stamps is None else seconds(stamps, remarks)
    stamps = table.cells[column]
    if stamps.dtype.kind in "mM":
        return _elapsed(stamps) if stamps.dtype.kind == "m" else seconds(stamps, remarks)
    text = stamps.astype("str").str.strip()
    text = text.str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
    text = text.mask(text.str.lower().isin(cells.MISSING))
    head = text.dropna().iloc[:200]
    clock = head.str.fullmatch(_CLOCK).mean() > 0.5
    values = _clock(text, dated) if clock else seconds(_dates(text, remarks), remarks)
    if clock or head.str.fullmatch(rf"{_CLOCK} ?[ap]m", case=False).all():
        values = values + DAY * np.cumsum(np.diff(values, prepend=np.nan) <= 3600 - DAY)  # past midnight
    cells.refuse(table, column, np.isnan(values) & text.notna().to_numpy(), "a time")
    return values
