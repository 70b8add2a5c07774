"""Which column tells the time, or which several do together."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gil_lightning.data.recordings import cells, dates, lookup
from gil_lightning.data.recordings.names import period, plain, step_power, time_unit
from gil_lightning.data.recordings.settings import RecordingConfig
from gil_lightning.data.recordings.table import Remarks, Table

SECONDS: dict[str, float] = {"week": 7 * dates.DAY, "day": dates.DAY, "hour": 3600, "minute": 60, "second": 1}
SECONDS |= {"millisecond": 1e-3, "microsecond": 1e-6, "nanosecond": 1e-9}
_MOST = {"quarter": 4, "month": 12, "week": 53, "day": 366, "hour": 24, "minute": 59, "second": 61}
_MOST |= {"millisecond": 10**3, "microsecond": 10**6, "nanosecond": 10**9}


@dataclass(frozen=True)
class Clock:
    columns: list[int]
    times: np.ndarray

    def unit(self, table: Table) -> str | None:
        """The unit of `times`, if the file states it. Dates, and clocks of several columns, count seconds."""
        first = self.columns[0]
        written = cells.as_floats(table.cells[first].iloc[:100], table.decimal)
        converted = np.isfinite(written).any() and not np.array_equal(
            written, self.times[:100], equal_nan=True
        )
        if converted or len(self.columns) > 1 or cells.is_stamps(table, first):
            return "s"
        return time_unit(table.heading(first).leaf)


def with_stated_step(table: Table, config: RecordingConfig) -> Table:
    """Takes the time step from a column such as `Ts` or `fs` that holds one value, and empties it."""
    chosen = [
        c for name in (*(config.columns or ()), *(config.inputs or ())) for c in lookup.matching(table, name)
    ]
    for column in table.cells.columns:
        power = step_power(table.heading(column).leaf)
        if power and column not in chosen and table.cells[column].nunique() == 1:
            value = float(cells.as_floats(table.cells[column].dropna(), table.decimal)[0])
            if 0 < value < np.inf:
                emptied = table.cells.copy(deep=False)
                emptied[column] = np.nan
                return replace(table, cells=emptied, step=value**power)
    return table


def steps_of(values: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """The differences between successive known values within each trajectory."""
    known = np.flatnonzero(~np.isnan(values))
    known = known[np.argsort(owner[known], kind="stable")]
    return np.diff(values[known])[np.diff(owner[known]) == 0]


def counts_up(steps: np.ndarray) -> bool:
    """Whether these are the steps of a clock or counter, even one that restarts, repeats or skips."""
    rises = steps[steps > 0]
    if not len(rises) or np.mean(steps >= 0) < 0.75 or np.mean(steps < 0) > 0.25 * np.mean(steps > 0):
        return False
    return bool(np.mean(np.abs(rises / np.median(rises) - 1) < 0.35) >= 0.8)


def _count(table: Table, column: int) -> np.ndarray:
    """A column of numbers, or of months by name. What is neither is NaN."""
    values = table.cells[column]
    if values.dtype.kind in "iuf":
        return values.to_numpy(np.float64)
    codes, labels = pd.factorize(values)
    months = {name: i for i, name in enumerate(cells.MONTHS, 1)}
    counts = [months.get(plain(x)[:3]) or cells.number(plain(x).lstrip("q"), table.decimal) for x in labels]
    return np.nan_to_num(np.array([*counts, np.nan])[codes], nan=np.nan, posinf=np.nan)


def calendar_columns(table: Table, columns: list[int], dated: bool) -> list[int]:
    """The columns that count years, months and so on, by their values and their names."""
    found: list[int] = []
    for unit in ("year", *_MOST):
        for column in (c for c in columns if period(table.heading(c).leaf) == unit):
            values = _count(table, column)
            if 2 * np.isnan(values).sum() > len(values):
                continue
            values = values[~np.isnan(values)]
            low, high, steps = values.min(), values.max(), np.diff(values)
            whole = not (values % 1).any()
            if unit == "year":
                fits = low >= 1000 and high < 3000
            else:
                fits = (dated or bool(found)) and whole and low >= 0 and high <= _MOST[unit]
                fits = fits and (bool(found) or unit != "minute")  # `min` beside a date is a minimum
            if fits or counts_up(steps) or counts_up(-steps) or (whole and (steps >= 0).all()):
                found.append(column)
    return found


def is_label(table: Table, clock: Clock, owner: np.ndarray) -> bool:
    """Whether so many rows share a day, month or year that it is a label and no clock."""
    repeats = pd.DataFrame({"owner": owner, "time": clock.times}).duplicated().mean() > 0.1
    years = period(table.heading(clock.columns[0]).leaf) == "year"
    return bool(repeats and not (years and (steps_of(clock.times, owner) < 0).any()))


def _together(table: Table, columns: list[int], remarks: Remarks) -> Clock | None:
    """One clock from several columns, such as a date and a time of day, or None."""
    stamps = [c for c in columns if cells.is_stamps(table, c)]
    parts = {unit: c for c in columns if c not in stamps and (unit := period(table.heading(c).leaf))}
    count = {unit: _count(table, column) for unit, column in parts.items()}
    used, total = [], np.zeros(len(table.cells))
    if "year" in parts:
        month = count.get("month", 3 * count["quarter"] - 2 if "quarter" in parts else 1)
        first = pd.DataFrame({"year": count["year"], "month": month, "day": 1})
        starts = pd.to_datetime(first, errors="coerce")
        if "day" in parts:
            total = dates.seconds(starts + pd.to_timedelta(count["day"] - 1, "D"), remarks)
        elif "week" in parts:  # a year has 52 or 53
            years, year = np.unique(count["year"], return_inverse=True)
            weeks = pd.Series(count["week"]).groupby(year).max().clip(lower=52).to_numpy()
            before = np.cumsum(weeks) - weeks + 52 * (years - years[0] - np.arange(len(years)))
            total = SECONDS["week"] * (before[year] + count["week"])
        else:
            total = dates.seconds(starts, remarks)
        used = [parts.pop(unit) for unit in ("year", "quarter", "month", "week", "day") if unit in parts]
    elif not stamps:
        used = [c for c in columns if c not in parts.values()][:1]
        total = sum((cells.numbers(table, c) for c in used), total)
    for column in stamps:
        values = dates.times(table, column, remarks, dated=True)
        total = total + (values if np.ptp(values[~np.isnan(values)] % dates.DAY) == 0 else values % dates.DAY)
        used.append(column)
    for unit in (unit for unit in parts if unit in SECONDS and not (stamps and SECONDS[unit] >= dates.DAY)):
        total = total - np.nanmin(total) + SECONDS[unit] * count[unit]
        used.append(parts[unit])
    return Clock(sorted(used), total) if len(used) > 1 and not np.isnan(total).all() else None


def choose_clock(
    table: Table, timers: list[int], frames: list[int], owner: np.ndarray, remarks: Remarks
) -> Clock | None:
    """The finest clock among the time and frame columns, or None."""

    def detail(values: pd.Series | np.ndarray) -> int:
        return int(pd.Series(values).groupby(owner).nunique().sum())

    def backward(clock: Clock) -> int:
        steps = steps_of(clock.times, owner)
        return min(int(np.sum(steps < 0)), int(np.sum(steps > 0)))

    details = {c: detail(table.cells[c]) * (1 if c in timers else 0.75) for c in timers + frames}
    details = {c: count for c, count in details.items() if count > owner.max() + 1}
    if not details:
        return None
    finest, heard = max(details, key=details.__getitem__), Remarks()
    by_name = period(table.heading(finest).leaf) and not cells.is_numeric(table, finest)
    by_name = by_name and not cells.is_stamps(table, finest)
    clock = Clock([finest], _count(table, finest) if by_name else dates.times(table, finest, heard))
    if len(timers) > 1 and (details[finest] < 0.75 * len(owner) or backward(clock)):
        both = _together(table, timers, also := Remarks())
        if both and (detail(both.times), -backward(both)) > (detail(clock.times), -backward(clock)):
            clock, heard = both, also
    remarks.notes |= heard.notes
    remarks.doubts |= heard.doubts
    return clock
