"""How many times as much data one model needs as another, seed by seed."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gil_lightning.question.curves import Curves
from gil_lightning.question.estimate import Crossing, folds
from gil_lightning.question.statistics import median, t_interval

RANGE = 100  # a failed run counts as this many times the worst other


@dataclass(frozen=True)
class Comparison:
    """The ratio of the second model's need or error to the first's, with its interval."""

    of: Literal["need", "error"]  # errors are compared where the needs say nothing
    amount: int | None  # at which the errors were compared
    ratio: float  # of the medians. NaN where the second has no need
    low: float  # NaN with one sample
    high: float
    at_least: bool  # a need lies outside the amounts run, so the true ratio is larger
    level: float
    seeds: int  # that both models ran
    samples: int  # independent ones: seeds, or folds of recordings
    apart: bool  # the interval lies above 1
    one_test: bool  # all seeds were scored on one test record, so it says nothing of other records


def compare(first: Curves, second: Curves, level: float, amount: int | None = None) -> Comparison:
    """Compares their errors at `amount`, or else their needs. `first` must not rank below `second`.

    The interval is that of the paired logarithms, widened where needed to hold the ratio of the medians.
    Seeds on recordings share training data, whose luck their spread does not show. So the variance gets the
    correction that is usual in cross-validation (Nadeau and Bengio), in proportion to what they share.
    """
    shared = [seed for seed in first.errors if seed in second.errors]
    if amount is None:
        assert first.need and second.need
        ratio = min(second.need.value, second.need.missed + 1 if second.state != "met" else math.inf)
        ratio /= first.need.value
        bounds = {seed: _need_bounds(first.crossings[seed], second.crossings[seed]) for seed in shared}
    else:
        ours, theirs = _log_errors(first, second, amount)
        ratio = median([*map(math.exp, theirs.values())]) / median([*map(math.exp, ours.values())])
        bounds = {s: (d := theirs[s] - ours[s], d, 0.0) for s in shared if s in ours and s in theirs}
    seeds = list(bounds)
    groups = folds([{*first.scored[seed], *second.scored[seed]} for seed in seeds])
    samples = np.array([np.mean([bounds[seeds[i]] for i in group], 0) for group in groups]).reshape(-1, 3)
    low = high = math.nan
    if len(samples) > 1:
        rounding = float(samples[:, 2].mean())
        overlap = (first.overlap(amount) + second.overlap(amount)) / 2
        inflation = 1 + overlap * len(samples) / (len(samples) - 1)
        ends = [t_interval(samples[:, end], level, rounding, inflation)[end] for end in (0, 1)]
        low, high = (math.exp(min(end, 700)) for end in ends)
        low, high = min(low, ratio), max(high, ratio)
        if not _recordings_agree(first, second, level):
            low = min(low, 1.0)
    apart, at_least = low > 1, amount is None and second.state != "met"
    if amount is None and second.state not in ("met", "short"):
        ratio = low = high = math.nan
    elif at_least and not math.isnan(high):
        high = math.inf
    of: Literal["need", "error"] = "need" if amount is None else "error"
    one_test = first.has_fixed_test and all(len(names) == 1 for names in first.scored.values())
    counts = len(seeds), len(samples)
    return Comparison(of, amount, ratio, low, high, at_least, level, *counts, apart, one_test)


def _need_bounds(ours: Crossing, theirs: Crossing) -> tuple[float, float, float]:
    """The least and the most that a seed's log ratio can be, and the variance of rounding to whole amounts.

    Where one never crossed, both count as needing at most one more than it was given.
    """
    cap = min((one.missed + 1 for one in (ours, theirs) if math.isinf(one.met)), default=math.inf)
    (a, b), (c, d) = ((min(one.missed + 1, cap), min(one.met, cap)) for one in (ours, theirs))
    rounding = sum(math.log(n / max(n - 1, 0.5)) ** 2 / 12 for n in (b, d))
    return math.log(c / b), math.log(d / a), rounding


def _log_errors(first: Curves, second: Curves, amount: int) -> list[dict[int, float]]:
    both = first.errors_at(amount), second.errors_at(amount)
    positive = [error for own in both for error in own.values() if 0 < error < math.inf] or [1.0]
    least, most = min(positive) / 2, RANGE * max(positive)
    return [{seed: math.log(min(max(error, least), most)) for seed, error in own.items()} for own in both]


def _recordings_agree(first: Curves, second: Curves, level: float) -> bool:
    """Where every seed is scored on the same several recordings, whether the first is better across them.

    Seeds cannot stand in for recordings there: two equal models differ on a few recordings in every seed.
    """
    tests = {tuple(names) for names in (*first.scored.values(), *second.scored.values())}
    if any(not set(a) & set(b) for a in tests for b in tests if a and b):
        return True
    score, differences = first.goal.score, defaultdict(list)
    for seed in first.judged.keys() & second.judged.keys():
        for amount in first.judged[seed].keys() & second.judged[seed].keys():
            ours, theirs = (_by_recording(one, seed, amount) for one in (first, second))
            for name in ours.keys() & theirs.keys():
                if min(ours[name], theirs[name]) > 0:
                    differences[name].append(score.sign * math.log(theirs[name] / ours[name]))
    if len(differences) < 2:
        return True
    return t_interval(np.array([np.mean(own) for own in differences.values()]), level)[0] > 0


def _by_recording(curves: Curves, seed: int, amount: int) -> dict[str, float]:
    """The goal's score on each held-out recording, or DTW where only that was stored."""
    result = curves.judged[seed][amount]
    values = result.per_start.get(curves.goal.score.name, result.dtw)
    return {name: value for name, value in zip(result.held_out, values, strict=False) if value is not None}
