"""How many times as much data one model needs as another over many data, where some never cross.

A seed that never crossed is known only to need more than it was given. So each logarithm of a ratio has a
lower and an upper bound. Medians keep bounds, and order statistics of the bounds give an interval that holds
whatever the unseen crossings are. docs/league.md gives the method.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from gil_lightning.question.estimate import LEVEL, Crossing, median_crossing, order_statistic
from gil_lightning.question.statistics import median
from gil_lightning.standings.systems import SYSTEMS

Crossings = Mapping[int, Crossing]  # by seed


@dataclass(frozen=True)
class Ratio:
    """A median ratio of needs. It is infinite or zero where mostly one side alone met the goal."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    level: float = 0.0  # the chance that the interval holds the true median; 0 for one sample
    samples: int = 0  # independent ones: systems or, on a single system, seeds

    @property
    def is_above(self) -> bool:
        """Whether it is above 1, at the usual level."""
        return self.level >= LEVEL and self.low > 1

    @property
    def is_below(self) -> bool:
        return self.level >= LEVEL and self.high < 1


class _Log(NamedTuple):
    value: float
    low: float
    high: float


def paired_ratio(above: Mapping[str, Crossings], below: Mapping[str, Crossings]) -> Ratio:
    """The median over systems of the ratio of two needs, seed for seed. Both go by the data's name.

    A seed in which neither crossed says nothing, and is left out. Twins count as one system.
    """
    logs = {
        data: {
            seed: _log_ratio(own[seed], below[data][seed])
            for seed in own.keys() & below[data].keys()
            if math.isfinite(min(own[seed].met, below[data][seed].met))
        }
        for data, own in above.items()
    }
    groups = defaultdict(list)
    is_one_system = len({*map(system_of, logs)}) == 1
    for data, own in logs.items():
        if is_one_system:
            for seed, log in own.items():
                groups[str(seed)].append(log)
        elif own:
            groups[system_of(data)].append(_median(own.values()))
    if not (samples := [*map(_median, groups.values())]):
        return Ratio()
    return _ratio(samples, *order_statistic(len(samples)), len(samples))


def unpaired_ratio(above: Sequence[Crossings], below: Sequence[Crossings]) -> Ratio:
    """The ratio between the needs on two sets of systems: the median of all pairs' (Hodges and Lehmann)."""
    first, second = ([median_crossing([*own.values()]) for own in side] for side in (above, below))
    if not (first and second):
        return Ratio()
    logs = [_log_ratio(one, other) for one in first for other in second]
    return _ratio(logs, *_rank_sum_statistic(len(first), len(second)), len(first) + len(second))


def system_of(data: str) -> str:
    return SYSTEMS[data].twin or data


def _log_ratio(above: Crossing, below: Crossing) -> _Log:
    """Where both crossed, its bounds allow for rounding: half of a step between the amounts, either way."""
    if math.isinf(max(above.met, below.met)):
        value = math.copysign(math.inf, above.met - below.met) if above.met != below.met else 0.0
        low = math.log(above.missed + 1) - math.log(below.met)
        return _Log(value, low, math.log(above.met) - math.log(below.missed + 1))
    value = math.log(above.met / below.met)
    rounding = sum(math.log(one.met / (one.missed + 1)) for one in (above, below) if one.missed) / 4
    return _Log(value, value - rounding, value + rounding)


def _median(logs: Iterable[_Log]) -> _Log:
    value, low, high = map(median, zip(*logs, strict=True))
    return _Log(0.0 if math.isnan(value) else value, low, high)  # each side alone crossed equally often


def _ratio(logs: Sequence[_Log], k: int, level: float, samples: int) -> Ratio:
    low, high = sorted(log.low for log in logs)[k - 1], sorted(log.high for log in logs)[-k]
    return Ratio(math.exp(_median(logs).value), math.exp(low), math.exp(high), level, samples)


def _rank_sum_statistic(first: int, second: int) -> tuple[int, float]:
    """As `order_statistic`, for the differences between two samples of these sizes (Mann and Whitney)."""
    total = math.comb(first + second, first)
    counts = (_orders(first, second, pairs) for pairs in range(first * second + 1))
    levels = [1 - 2 * count / total for count in accumulate(counts)]
    k = max(1, sum(level >= LEVEL for level in levels))
    return k, levels[k - 1]


@cache
def _orders(first: int, second: int, pairs: int) -> int:
    """In how many orders of two samples exactly so many pairs have the first's value on top."""
    if pairs < 0 or not (first and second):
        return int(pairs == 0)
    return _orders(first - 1, second, pairs - second) + _orders(first, second - 1, pairs)
