"""One model on one data as a row of examples_needed.csv."""

import math
from collections.abc import Iterable

from gil_lightning.question.curves import Curves
from gil_lightning.store.study import Row


def needed_row(data: str, model: str, unit: str, curves: Curves) -> Row:
    need, goal = curves.stated_need, curves.goal
    bounds = need if need and need.level else None
    return {
        "data": data,
        "model": model,
        "score": goal.score.name,
        "threshold": goal.limit,
        "needed": need.value if need else math.nan,
        "low": bounds.low if bounds else math.nan,
        "high": bounds.high if bounds else math.nan,
        "largest_n": max(curves.cells, default=None),
        "seeds": len({result.config.seed for result in curves.results}),
        "diverged": sum(result.status == "diverged" for result in curves.results),
        "missing": len(curves.missing),
        "median": need.value if need else math.nan,
        "share": curves.share_crossed,
        "met_then_lost": ranges(curves.lost),
        "reached": curves.final_score,
        "unit": unit,
        "level": bounds.level if bounds else math.nan,
        "fitted": curves.fitted,
        "state": state_of(curves),
    }


def state_of(curves: Curves) -> str:
    """`Curves.state`, or "open" where the goal is met and the interval has no upper end."""
    return "open" if curves.state == "met" and curves.need and math.isinf(curves.need.high) else curves.state


def ranges(values: Iterable[int]) -> str:
    """1, 2, 3, 4, 10 as "1–4, 10"."""
    runs: list[list[int]] = []
    for value in values:
        if runs and value == runs[-1][-1] + 1:
            runs[-1].append(value)
        else:
            runs.append([value])
    return ", ".join(f"{r[0]}–{r[-1]}" if len(r) > 2 else ", ".join(map(str, r)) for r in runs)
