"""Summaries of one number a seed. An infinite value is a failed run, and NaN is a run that is not there."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gil_lightning.question.estimate import LEVEL, folds, order_statistic

TRIMMED = 6  # of every so many differences, the lowest and the highest are set aside


@dataclass(frozen=True)
class Summary:
    """A score over seeds."""

    mean: float = math.nan  # infinite if any seed diverged
    low: float = math.nan  # the interval of the median
    high: float = math.nan
    se: float = math.nan  # over starts, when there is one seed
    seeds: int = 0  # with a result, the diverged among them
    diverged: int = 0
    missing: int = 0
    others: float = math.nan  # the mean of those that did not diverge, when some did
    median: float = math.nan
    level: float = math.nan

    @property
    def bar(self) -> tuple[float, float]:
        """The ends of an error bar."""
        return (self.low, self.high) if self.seeds > 1 else (self.median - self.se, self.median + self.se)


def median(values: Collection[float]) -> float:
    """The median of the values that are not NaN, or NaN if there are none."""
    known = sorted(value for value in values if not math.isnan(value))
    return (known[(len(known) - 1) // 2] + known[len(known) // 2]) / 2 if known else math.nan


def summarise(
    values: Sequence[float], scored: Sequence[Collection[str]] = (), se: float = math.nan
) -> Summary:
    """The median and its exact interval. `scored` holds each seed's held-out recordings."""
    kept = [i for i, value in enumerate(values) if not math.isnan(value)]
    known, missing = [values[i] for i in kept], len(values) - len(kept)
    if not known:
        return Summary(missing=missing)
    finite, middle = [value for value in known if math.isfinite(value)], median(known)
    diverged, low, high, level = len(known) - len(finite), math.nan, math.nan, math.nan
    if len(known) > 1:
        groups = folds([scored[i] if scored else () for i in kept])
        samples = sorted(median([known[i] for i in group]) for group in groups)
        k, level = order_statistic(len(samples))
        low, high, se = min(samples[k - 1], middle), max(samples[-k], middle), math.nan
    others = sum(finite) / len(finite) if diverged and finite else math.nan
    return Summary(
        sum(known) / len(known), low, high, se, len(known), diverged, missing, others, middle, level
    )


def t_interval(
    values: np.ndarray, level: float = LEVEL, least_variance: float = 0.0, inflation: float = 1.0
) -> tuple[float, float]:
    """Student's interval for the trimmed mean (Tukey and McLaughlin), which a rare bad seed does not move.

    Of fewer than six values none is trimmed. `least_variance` is that of rounding, which equal values hide.
    `inflation` multiplies the variance, for values that are not independent.
    """
    from scipy.special import stdtrit  # slow to import, and one seed needs none

    count, cut = len(values), len(values) // TRIMMED
    if count < 2:
        return math.nan, math.nan
    kept = np.sort(values)[cut : count - cut]
    variance = max(values.clip(kept[0], kept[-1]).var(ddof=1), least_variance) * (count - 1) * inflation
    half = stdtrit(len(kept) - 1, (1 + level) / 2) * math.sqrt(variance / (len(kept) * (len(kept) - 1)))
    return float(kept.mean() - half), float(kept.mean() + half)


def wins(ours: Mapping[int, float], theirs: Mapping[int, float]) -> tuple[int, int]:
    """In how many of the seeds that both have ours is lower, and how many those are."""
    pairs = [(ours[seed], theirs[seed]) for seed in ours.keys() & theirs.keys()]
    return sum(a < b for a, b in pairs), sum(not (math.isnan(a) or math.isnan(b)) for a, b in pairs)


def ratio_range(pairs: Iterable[tuple[float, float]]) -> tuple[float, float, float]:
    """The median, the lowest and the highest of the pairs' ratios."""
    ratios = [above / below for above, below in pairs]
    return median(ratios), min(ratios), max(ratios)


def ratio_of_means(above: Mapping[int, float], below: Mapping[int, float]) -> tuple[float, float, float, int]:
    """One mean over another from the seeds that both have: the ratio, its interval, and their number."""
    from scipy.special import stdtrit

    pairs = np.array([(above[seed], below[seed]) for seed in above if seed in below]).reshape(-1, 2)
    pairs = pairs[~np.isnan(pairs).any(1)]
    if not (count := len(pairs)) or not np.isfinite(pairs).all() or not pairs[:, 1].all():
        return math.inf if np.isinf(pairs).any() else math.nan, math.nan, math.nan, count
    means = pairs.mean(0)
    spread = ((pairs / means) @ [1, -1]).std(ddof=1) if count > 1 else math.nan  # by the delta method
    factor = float(np.exp(stdtrit(count - 1, (1 + LEVEL) / 2) * spread / math.sqrt(count)))
    ratio = float(means[0] / means[1])
    return ratio, ratio / factor, ratio * factor, count
