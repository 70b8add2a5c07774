"""The amount of data needed: the median of the seeds' crossings, with an exact interval.

docs/reports.md gives the method and its measured coverage.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

LEVEL = 0.95  # aimed at; fewer than six independent values cannot reach it
FIRST_SEEDS = 9  # of seed=auto, which goes on to 17, 33, 65, ...
NARROW = 2  # seed=auto stops once the ends of the interval are within this factor
SPENT = 0.7  # of the chance to miss that is still left, the share that each later look may use


@dataclass(frozen=True)
class Crossing:
    """One seed needs more than `missed` and at most `met`."""

    missed: int  # the largest amount at which it missed the goal, or 0
    met: float  # the next amount that was run; infinite if there is none


def crossing(curve: Mapping[int, bool]) -> Crossing:
    """The amount from which a seed meets the goal at every larger one that was run.

    `curve` says for each amount whether the goal was met. A success before a later miss does not count.
    """
    missed = max((amount for amount, met in curve.items() if not met), default=0)
    return Crossing(missed, min((amount for amount in curve if amount > missed), default=math.inf))


@dataclass(frozen=True)
class Need:
    """The median crossing. `value` and `high` are infinite where they lie beyond the amounts run."""

    value: float
    missed: int  # the median is above this
    low: int
    high: float
    level: float  # the chance that the interval holds the true median; 0 for one seed
    seeds: int
    samples: int  # independent values: the seeds, or the folds of recordings that they were scored on
    beyond: bool  # the whole interval lies beyond the amounts run
    most: int  # an infinite `high` is above this

    @property
    def is_narrow(self) -> bool:
        return self.high <= NARROW * self.low


def folds(scored: Sequence[Collection[str]]) -> list[list[int]]:
    """Groups seeds, by position, into independent samples, given the recordings that each was scored on.

    Seeds scored on the same recordings form a fold, and one that straddles two folds is in neither. Where no
    two are scored on wholly different ones (generated data, one record, a named test set), each seed is a
    sample, and an interval is about that test set.
    """
    disjoint: list[set[str]] = []
    for names in scored:
        if names and all(taken.isdisjoint(names) for taken in disjoint):
            disjoint.append(set(names))
    if len(disjoint) < 2:
        return [[seed] for seed in range(len(scored))]
    touched = [[i for i, taken in enumerate(disjoint) if not taken.isdisjoint(names)] for names in scored]
    return [[seed for seed, own in enumerate(touched) if own == [i]] for i in range(len(disjoint))]


def _binomial(count: int) -> np.ndarray:
    """The chance that 0, 1, ... `count` of so many values lie below their true median."""
    return np.array([math.comb(count, below) / 2**count for below in range(count + 1)])


@cache
def order_statistic(count: int, sequential: bool = False, level: float = LEVEL) -> tuple[int, float]:
    """The largest k for which the k-th smallest and k-th largest values hold the median, and that chance.

    Where no k reaches `level`, it is 1. With `sequential`, the chance is that of holding the median now and
    at every earlier look of seed=auto, so it stays above `level` whatever rule ends the looking.
    """
    looks = [count]
    if sequential:
        looks = [*(n for i in range(count.bit_length()) if (n := (FIRST_SEEDS - 1 << i) + 1) < count), count]
    chances, k = np.ones(1), 1  # by the number of values below the median, with no miss so far
    for look in looks:
        allowed = (chances.sum() - level) * (1 if look == looks[0] else SPENT)
        chances = np.convolve(chances, _binomial(look + 1 - len(chances)))
        k = max(1, int((2 * np.cumsum(chances) <= allowed).sum()))
        chances[:k] = chances[look + 1 - k :] = 0
    return k, float(chances.sum())


def median_crossing(crossings: Sequence[Crossing]) -> Crossing:
    """The median crossing. Of an even number, its bounds hold both middle ones."""
    missed, met = sorted(c.missed for c in crossings), sorted(c.met for c in crossings)
    return Crossing(missed[(len(missed) - 1) // 2], met[len(met) // 2])


def estimate_need(
    crossings: Sequence[Crossing], scored: Sequence[Collection[str]] = (), sequential: bool = False
) -> Need:
    """The median of one crossing a seed, with its interval.

    `scored` holds each seed's `Result.held_out`, and `sequential` says that seed=auto chose their number.
    """
    samples = [
        median_crossing([crossings[i] for i in fold]) for fold in folds(scored or [()] * len(crossings))
    ]
    k, level = order_statistic(len(samples), sequential)
    missed, met = sorted(c.missed for c in samples), sorted(c.met for c in samples)
    value = median_crossing(crossings).met
    above = sorted(c.missed for c in crossings)[len(crossings) // 2]
    low, high = min(missed[k - 1], above) + 1, max(met[-k], value)
    beyond = math.isinf(min(met[k - 1], value))
    return Need(value, above, low, high, level, len(crossings), len(samples), beyond, max(missed[-k], above))


def seeds_wanted(need: Need | None, max_seeds: int, least: int = 0) -> int:
    """How many seeds seed=auto should have in all. It is done when this returns `need.seeds`.

    Pass None at first, and then the sequential estimate, once each of those seeds has finished its search.
    It does not stop below `least` seeds.
    """
    if need is None:
        return min(FIRST_SEEDS, max_seeds)
    if (need.is_narrow or need.beyond) and need.seeds >= least:
        return need.seeds
    return max(need.seeds, min(2 * need.seeds - 1, max_seeds))
