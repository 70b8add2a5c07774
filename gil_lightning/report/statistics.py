"""Means, intervals and examples needed, as functions of arrays over seeds.

An infinite value is a diverged run, and NaN is a run that is not there.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gil_lightning.report.words import number

RESAMPLES = 2000
CONFIDENCE = 0.95


def interval(statistic: Callable[[np.ndarray], np.ndarray], seeds: int) -> tuple[float, float]:
    """The percentile bootstrap of a statistic that takes seed indices, [..., seeds]."""
    from scipy.stats import bootstrap  # slow to import, and one seed needs none

    found = bootstrap(
        (np.arange(seeds),),
        lambda picks, axis: statistic(picks.astype(int)).astype(float),
        n_resamples=RESAMPLES,
        confidence_level=CONFIDENCE,
        method="percentile",
        vectorized=True,
        rng=np.random.default_rng(0),
    ).confidence_interval
    return float(found.low), float(found.high)


@dataclass(frozen=True)
class Estimate:
    mean: float  # over seeds; infinite if any diverged, NaN if none has a result
    low: float = math.nan  # the interval over seeds
    high: float = math.nan
    se: float = math.nan  # over starts, when there is one seed
    seeds: int = 0  # with a result, the diverged among them
    diverged: int = 0
    missing: int = 0
    others: float = math.nan  # the mean of those that did not diverge, when some did

    @property
    def bar(self) -> tuple[float, float]:
        return (self.low, self.high) if self.seeds > 1 else (self.mean - self.se, self.mean + self.se)

    def __str__(self) -> str:
        if not self.seeds:
            return "missing" if self.missing else "n/a"
        text = number(self.mean)
        if self.diverged and self.seeds > 1:
            text += f" in {self.diverged} of {self.seeds}"
            text += f", others {number(self.others)}" if self.diverged < self.seeds else ""
        elif self.seeds > 1:
            text += f" [{number(self.low)}, {number(self.high)}]"
        elif not math.isnan(self.se):
            text += f" ± {number(self.se)}"
        return text + (f" ({self.missing} missing)" if self.missing else "")


def estimate(values: Sequence[float], se: float = math.nan, missing: int = 0) -> Estimate:
    known = np.array([value for value in values if not math.isnan(value)])
    finite = known[np.isfinite(known)]
    seeds, diverged = len(known), len(known) - len(finite)
    mean = float(known.mean()) if seeds else math.nan
    if diverged:
        others = float(finite.mean()) if len(finite) else math.nan
        return Estimate(mean, seeds=seeds, diverged=diverged, missing=missing, others=others)
    if seeds < 2:
        return Estimate(mean, se=se, seeds=seeds, missing=missing)
    low, high = interval(lambda picks: known[picks].mean(-1), seeds)
    return Estimate(mean, low, high, seeds=seeds, missing=missing)


@dataclass(frozen=True)
class Needed:
    """Examples needed: one of `sizes`, or infinite when the goal is not met at the largest."""

    sizes: tuple[int, ...]
    value: float
    bounds: tuple[float, float] | None = None  # with several seeds

    def words(self, value: float) -> str:
        if math.isinf(value):
            return f"more than {self.sizes[-1]}"
        return f"at most {value:.0f}" if value == self.sizes[0] > 1 else f"{value:.0f}"

    @property
    def interval(self) -> str:
        """Nothing when there is none, or when it holds the value alone."""
        if self.bounds in (None, (self.value, self.value)):
            return ""
        ends = (self.words(end).replace("more than ", ">") for end in self.bounds or ())
        return f" [{', '.join(ends)}]"

    def __str__(self) -> str:
        return self.words(self.value) + self.interval


def examples_needed(sizes: Sequence[int], shortfalls: np.ndarray) -> Needed | None:
    """The smallest size from which the mean of shortfalls[size, seed] stays below zero."""
    known = ~np.isnan(shortfalls)
    sizes = [size for size, row in zip(sizes, known, strict=True) if row.any()]
    if not sizes:
        return None
    table = shortfalls[known.any(1)][:, known.any(0)]
    whole = np.nansum(table, 1)

    def place(picks: np.ndarray) -> np.ndarray:
        drawn = np.moveaxis(table[:, picks], 0, -2)  # [..., size, seed]
        met = np.where(np.isnan(drawn).all(-1), whole, np.nansum(drawn, -1)) < 0
        return len(sizes) - np.cumprod(met[..., ::-1], -1).sum(-1)

    answers, seeds = [*sizes, math.inf], table.shape[1]
    value = answers[int(place(np.arange(seeds)))]
    if seeds == 1:
        return Needed(tuple(sizes), value)
    low, high = interval(place, seeds)
    bounds = min(answers[math.floor(low)], value), max(answers[math.ceil(high)], value)
    return Needed(tuple(sizes), value, bounds)


def wins(ours: dict[int, float], theirs: dict[int, float]) -> tuple[int, int]:
    """In how many of the seeds that both have ours is lower, and how many those are."""
    pairs = [(ours[seed], theirs[seed]) for seed in ours.keys() & theirs.keys()]
    return sum(a < b for a, b in pairs), sum(not (math.isnan(a) or math.isnan(b)) for a, b in pairs)
