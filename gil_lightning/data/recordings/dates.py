"""A column of times as numbers. Clock times and dates come in seconds, and every month is equally long."""

import re
import warnings

import numpy as np
import pandas as pd

from gil_lightning.data.recordings import cells
from gil_lightning.data.recordings.table import Remarks, Table

DAY = 86_400
MONTH = 2_629_746  # on average
LEAP = 11  # times the usual step
_CLOCK = r"(?:(\d+):)?(\d+):(\d\d(?:\.\d+)?)"
_COMPACT = {6: "%Y%m", 8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}  # by the number of digits


def _elapsed(stamps: pd.Series) -> np.ndarray:
    return ((stamps - stamps.min()) / pd.Timedelta(seconds=1)).to_numpy(np.float64, na_value=np.nan)


def _leaps(stamps: pd.Series) -> bool:
    steps = np.diff(np.unique(_elapsed(stamps.dropna())))
    return bool(len(steps) and steps.max() > LEAP * np.quantile(steps, 0.25, method="lower"))


def _dates(text: pd.Series, remarks: Remarks) -> pd.Series:
    """Only differences matter, so of day-first and month-first the reading without leaps is right."""
    if re.match(r"\d{4}-\d\d-\d\d([T ][\d:.+Z-]+)?$", text.dropna().iloc[0]):
        return pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    readings = []
    for dayfirst in (False, True):
        with warnings.catch_warnings(action="ignore"):  # pandas remarks on each format that it infers
            stamps = pd.to_datetime(text, dayfirst=dayfirst, errors="coerce", utc=True).dt.as_unit("us")
        readings.append(stamps)
    best = min(readings, key=lambda s: (s.isna().sum(), _leaps(s), np.nansum(np.abs(np.diff(_elapsed(s))))))
    if all(s.count() == best.count() and not _leaps(s) for s in readings) and not np.array_equal(
        *map(_elapsed, readings), equal_nan=True
    ):
        best = max(readings, key=lambda s: (_is_monthly(s.dropna()), s is best))
        remarks.warn(
            f"The dates are ambiguous, and were read with the {'day' if best is readings[1] else 'month'} "
            "first. If that is wrong, write them as 2021-12-31."
        )
    odd = text[best.isna()]  # such as whole seconds written without a fraction
    others = pd.to_datetime(odd, format="mixed", dayfirst=best is readings[1], errors="coerce", utc=True)
    return best.fillna(others.dt.as_unit("us"))


def _periods(text: pd.Series) -> pd.Series:
    """The first day of each month, quarter or week."""
    text = text.str.lower().where(text.str.fullmatch(cells.PERIOD, case=False, na=False))
    first = text.dropna().iloc[0]
    if first.startswith(cells.MONTHS):
        stamps = pd.to_datetime(text, format="%b-%Y" if len(first) > 6 else "%b-%y", errors="coerce")
        wraps = len(first) == 6 and stamps.dt.year.max() == 2068  # two digits are read as 1969 to 2068
        return stamps.mask(stamps.dt.year > 2050, stamps - pd.DateOffset(years=100)) if wraps else stamps
    year = text.str.extract(r"(\d{4})(?:\D|$)")[0]
    count = text.str.replace(r"\d{4}(\D|$)|\D", "", regex=True)
    if "w" in first:
        return pd.to_datetime(year + " " + count + " 1", format="%G %V %u", errors="coerce")
    month = 3 * count.astype(float) - 2 if "q" in first else count.astype(float)
    return pd.to_datetime(
        pd.DataFrame({"year": year.astype(float), "month": month, "day": 1}), errors="coerce"
    )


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
    """At most one date a month, always near the same day from its start or from its end."""
    steps = days.diff().dt.days.dropna()
    if not len(steps) or steps.min() < 25 or not (steps % steps.min()).any():
        return False
    return min(np.ptp(days.dt.day), np.ptp(days.dt.days_in_month - days.dt.day)) <= 4


def seconds(stamps: pd.Series, remarks: Remarks) -> np.ndarray:
    """Since the first of some dates."""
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
    """13:05 is minutes and seconds, unless it is `dated` by another column or goes from 23 to 0."""
    if not cells.is_stamps(table, column):
        values = cells.numbers(table, column)
        stamps = _compact(values) if table.heading(column).leaf else None
        return values if stamps is None else seconds(stamps, remarks)
    stamps = table.cells[column]
    if stamps.dtype.kind in "mM":
        return _elapsed(stamps) if stamps.dtype.kind == "m" else seconds(stamps, remarks)
    text = stamps.astype("str").str.strip()
    if text.iloc[:: len(text) // 1000 + 1].str.contains(",", regex=False).any():
        text = text.str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
    text = text.mask(text.str.lower().isin(cells.MISSING))
    head = text.dropna().iloc[:200]
    if head.str.fullmatch(_CLOCK).mean() > 0.5:
        hours, minutes, rest = text.str.extract(f"^{_CLOCK}$").to_numpy(np.float64).T
        values = 3600 * np.nan_to_num(hours) + 60 * minutes + rest
        midnight = ((minutes[:-1] == 23) & (minutes[1:] == 0)).any() and np.nanmax(minutes) == 23
        if np.isnan(hours).all() and not np.nansum(rest % 1) and (dated or midnight):
            values *= 60
        values[1:] += DAY * np.cumsum(np.diff(values) <= 3600 - DAY)  # past midnight
    elif re.match(r"\d+ days? ", head.iloc[0]):
        values = _elapsed(pd.to_timedelta(text, errors="coerce"))
    else:
        periodic = head.str.fullmatch(cells.PERIOD, case=False).mean() > 0.5
        values = seconds(_periods(text) if periodic else _dates(text, remarks), remarks)
    cells.refuse(table, column, np.isnan(values) & text.notna().to_numpy(), "a time")
    return values
