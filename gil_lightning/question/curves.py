"""One model on one data: each seed's learning curve, and what they say of the data it needs."""

import math
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np

from gil_lightning.config import RunConfig
from gil_lightning.question.estimate import Crossing, Need, crossing, estimate_need
from gil_lightning.question.extrapolate import Extrapolation, extrapolate, log_errors
from gil_lightning.question.goal import Goal
from gil_lightning.question.statistics import Summary, median, summarise
from gil_lightning.scores import Score
from gil_lightning.scores.base import RUNAWAY
from gil_lightning.store import Result

LONG = 8  # a curve can be called level once its amounts span this factor
GROWN = 1.2  # an error this many times its lowest has grown
State = Literal["unjudged", "met", "short", "missed", "levelled", "worsens", "unfitted", "diverged"]


def unit_of(run: RunConfig) -> str:
    """What a run's amount of training data is counted in."""
    if run.kind == "regression":
        return "samples"
    return "points" if run.n_points else "trajectories"


def amount_of(run: RunConfig) -> int:
    """How much data a run trains on, in `unit_of(run)`."""
    if run.kind == "regression":
        return int(run.settings()["data.n_train"])
    return int(run.n_points or run.n_seq)


def runs_for_its_epochs(run: RunConfig) -> bool:
    """Whether training lasts a set number of epochs, as a network's does under recipe=paper."""
    return run.trains_network and run.recipe == "paper"


def mean_by_seed(results: Iterable[Result], value: Callable[[Result], float | None]) -> float:
    """The mean over seeds of a reference value, such as what standing still scores. NaN if none has it."""
    found = {r.config.seed: v for r in results if (v := value(r)) is not None and math.isfinite(v)}
    return sum(found.values()) / len(found) if found else math.nan


@dataclass(frozen=True)
class Amount:
    """An amount of data in each unit. NaN where the runs do not say."""

    points: float
    trajectories: float
    time: float


@dataclass(frozen=True, eq=False)
class Curves:
    """The finished runs of one model on one data, which differ in the seed and the amount alone."""

    goal: Goal
    results: Sequence[Result]
    sequential: bool = False  # seed=auto chose the number of seeds
    tuning: int = 0  # the amount that tuning looked at, where that counts: no need is smaller
    missing: Sequence[int] = ()  # the amount of each run that was planned and has no result
    searched: bool = False  # a search chose the amounts
    _summaries: dict[tuple[str, int], Summary] = field(default_factory=dict, init=False, repr=False)

    def against(self, goal: Goal) -> "Curves":
        """The same runs, judged by another goal."""
        return self if goal == self.goal else replace(self, goal=goal)

    @cached_property
    def cells(self) -> dict[int, list[Result]]:
        """The results by amount, rising."""
        cells = defaultdict(list)
        for result in self.results:
            cells[amount_of(result.config)].append(result)
        return dict(sorted(cells.items()))

    @cached_property
    def judged(self) -> dict[int, dict[int, Result]]:
        """The results that have the goal's score, by seed and then by amount, both rising."""
        seeds: dict[int, dict[int, Result]] = defaultdict(dict)
        for amount, cell in self.cells.items():
            for result in cell:
                if not math.isnan(self.goal.error(result)):
                    seeds[result.config.seed][amount] = result
        return dict(sorted(seeds.items()))

    @cached_property
    def errors(self) -> dict[int, dict[int, float]]:
        """Each seed's learning curve: `Goal.error` by amount."""
        return {seed: {n: self.goal.error(r) for n, r in own.items()} for seed, own in self.judged.items()}

    @cached_property
    def scored(self) -> dict[int, Sequence[str]]:
        """The recordings that each seed was scored on."""
        return {seed: own[max(own)].held_out for seed, own in self.judged.items()}

    @cached_property
    def has_fixed_test(self) -> bool:
        """Whether all seeds were scored on the same recordings, or the same part of one."""
        tests = {tuple(names) for names in self.scored.values()}
        return len(tests) == 1 and bool(tests.pop())

    @cached_property
    def is_one_record(self) -> bool:
        """Whether all seeds took their training data from one and the same record."""
        sizes = {(r.pool_points or math.inf, r.trajectory_points or 0) for r in self.deciding}
        return bool(sizes) and all(n < whole or (n == whole and self.has_fixed_test) for n, whole in sizes)

    def overlap(self, amount: int | None = None) -> float:
        """The share of their training data that two seeds have in common, at `amount` or their crossings."""
        runs = self.deciding if amount is None else self.cells.get(amount, [])
        return median([min(1, (r.train_points or 0) / (r.pool_points or math.inf)) for r in runs] or [0])

    @property
    def unit(self) -> str:
        return unit_of(self.results[0].config) if self.results else "trajectories"

    @cached_property
    def is_drawing(self) -> bool:
        """Whether the data is a single drawing, which has nothing held out and so gives no need."""
        return not all(result.is_held_out for result in self.results)

    @cached_property
    def is_searched(self) -> bool:
        """Whether a search chose the amounts, or else the seeds ran different ones."""
        return self.searched or any(
            not a.keys() <= b.keys() for a, b in pairwise(sorted(self.errors.values(), key=len))
        )

    @cached_property
    def amounts(self) -> list[int]:
        """The amounts at which scores are shown: all of a grid, and of a search those that most seeds ran."""
        least = len(self.errors) // 2 if self.is_searched else 0
        return [amount for amount, cell in self.cells.items() if len(cell) > least]

    def summary(self, score: Score, amount: int) -> Summary:
        """A score over the seeds that ran one amount."""
        if (key := (score.name, amount)) not in self._summaries:
            cell, absent = self.cells.get(amount, []), self.missing.count(amount)
            se = next((r.dtw_se for r in cell if score.name == "dtw" and r.dtw_se is not None), math.nan)
            values = [*map(score.of, cell), *[math.nan] * absent]
            self._summaries[key] = summarise(values, [result.held_out for result in cell], se)
        return self._summaries[key]

    def reference(self, metric: str, amount: int) -> float:
        """The mean over seeds of a stored reference value at one amount."""
        return mean_by_seed(self.cells.get(amount, ()), lambda result: result.metrics.get(metric))

    def training_loss(self, amount: int) -> float:
        """The median training loss over seeds at one amount."""
        return median(
            [math.inf if r.train_loss is None else r.train_loss for r in self.cells.get(amount, ())]
        )

    def errors_at(self, amount: int) -> dict[int, float]:
        """Each seed's error at one amount, if it ran that."""
        return {seed: own[amount] for seed, own in self.errors.items() if amount in own}

    def share_met(self, amount: int) -> float:
        """Of the seeds that ran an amount, the share that meets the goal there."""
        errors = self.errors_at(amount).values()
        return sum(map(self.goal.allows, errors)) / len(errors) if errors and self.need else math.nan

    @cached_property
    def median_curve(self) -> dict[int, float]:
        """The median error at each amount that most seeds reach, interpolated where one skipped it."""
        curves = list(self.errors.values())
        amounts = [n for n in self.cells if 2 * sum(min(c) <= n <= max(c) for c in curves) > len(curves)]
        logs = np.array([log_errors(curve, np.log(amounts)) for curve in curves])
        middle = np.exp(np.sort(logs, 0)[len(curves) // 2]) if amounts else []
        return {n: float(e) if e < 1e100 else math.inf for n, e in zip(amounts, middle, strict=True)}

    @property
    def largest(self) -> int:
        """The largest amount that most seeds reached."""
        return max(self.median_curve or self.cells, default=0)

    @cached_property
    def crossings(self) -> dict[int, Crossing]:
        """Each seed's crossing, raised to the amount that tuning looked at."""
        own = {s: crossing({n: self.goal.allows(e) for n, e in c.items()}) for s, c in self.errors.items()}
        return {s: Crossing(max(c.missed, self.tuning - 1), max(c.met, self.tuning)) for s, c in own.items()}

    @cached_property
    def need(self) -> Need | None:
        """The median crossing, or None where no goal applies. See `state` before calling it a data need."""
        if self.is_drawing or not (self.goal.exists and self.errors):
            return None
        return estimate_need(list(self.crossings.values()), list(self.scored.values()), self.sequential)

    @cached_property
    def held_back(self) -> dict[int, Result]:
        """By seed, the last misses that reached `epochs` unfitted. Empty unless half of the seeds have one.

        Such a crossing says when training became long enough, and nothing about the data.
        """
        misses = {s: own[n] for s, own in self.judged.items() if (n := self.crossings[s].missed) in own}
        found = {s: r for s, r in misses.items() if r.stopped == "epochs" and self.goal.fitted(r) is False}
        return found if 2 * len(found) >= len(self.judged) else {}

    @cached_property
    def deciding(self) -> list[Result]:
        """Each seed's run at its crossing, or else at its largest amount; or the one that `held_back` has."""
        return [
            self.held_back.get(seed) or own[max(n for n in own if n <= self.crossings[seed].met)]
            for seed, own in self.judged.items()
        ]

    @cached_property
    def fitted(self) -> float:
        """The share of seeds whose deciding run meets the goal on its training data. NaN if none says."""
        known = [fit for result in self.deciding if (fit := self.goal.fitted(result)) is not None]
        return sum(known) / len(known) if known else math.nan

    @property
    def training_error(self) -> float:
        return median([self.goal.training_error(result) for result in self.deciding])

    @property
    def final_error(self) -> float:
        """The median of `Goal.error` over the deciding runs."""
        return median([self.goal.error(result) for result in self.deciding])

    @property
    def final_score(self) -> float:
        """The median score of the deciding runs, in the data's units."""
        return median([self.goal.score.of(result) for result in self.deciding])

    @property
    def seconds(self) -> float:
        return median([r.train_seconds for r in self.deciding if r.train_seconds is not None])

    @property
    def cut_short(self) -> int:
        """How many deciding runs of recipe=fit reached `epochs` before they had converged."""
        return sum(result.stopped == "epochs" for result in self.deciding)

    @property
    def seeds_met(self) -> int:
        """How many seeds have crossed."""
        return sum(math.isfinite(one.met) for one in self.crossings.values())

    @property
    def share_crossed(self) -> float:
        """The share of seeds that have crossed at the need, or at all if the median seed has not."""
        if not self.need:
            return math.nan
        most = min(self.need.value, sys.maxsize)
        return sum(one.met <= most for one in self.crossings.values()) / self.need.seeds

    @property
    def lost(self) -> list[int]:
        """The amounts at which the median seed met the goal, only to miss it at a larger one."""
        met = {amount: self.goal.allows(error) for amount, error in self.median_curve.items()}
        return [amount for amount, holds in met.items() if holds and amount < crossing(met).missed]

    @property
    def best_amount(self) -> int:
        """The amount at which the median error is lowest."""
        return min(self.median_curve, key=self.median_curve.__getitem__, default=self.largest)

    @cached_property
    def extrapolation(self) -> Extrapolation | None:
        """The amount at which the learning curve would meet the goal. Only valid in the state "short"."""
        still = mean_by_seed(self.results, self.goal.still_error)
        curves = list(self.errors.values())
        return extrapolate(curves, self.largest, self.goal.limit, still if still > 0 else math.inf)

    @cached_property
    def state(self) -> State:
        """Whether the median seed meets the goal, or else why not. Only "short" asks for more data."""
        if not self.need:
            return "unjudged"
        if math.isfinite(self.need.value) and not self.held_back:
            return "met"
        if 2 * sum(result.status == "diverged" for result in self.deciding) >= len(self.deciding):
            return "diverged"
        if self.fitted <= 0.5 or (math.isnan(self.fitted) and 2 * self.cut_short >= len(self.deciding)):
            return "unfitted"
        if math.isinf(self.final_error):
            return "diverged"
        curve = self.median_curve
        if curve and curve[self.largest] > GROWN * curve[self.best_amount]:
            return "worsens"
        if math.isnan(self.fitted) and (len(curve) < 2 or runs_for_its_epochs(self.results[0].config)):
            return "missed"  # nothing shows that it has fitted
        if len(curve) < 2:
            return "short"
        earlier = [error for n, error in curve.items() if 2 * n <= self.largest or n == min(curve)]
        levelled = bool(self.extrapolation and self.extrapolation.levelled)
        if curve[self.largest] < min(earlier) and not levelled:
            return "short"
        # A short flat stretch, or one that some seeds have left, often comes before a sudden drop.
        return (
            "levelled" if levelled and self.largest >= LONG * min(curve) and not self.seeds_met else "missed"
        )

    @property
    def stated_need(self) -> Need | None:
        """The need that may be reported: a model that has not fitted has none."""
        return None if self.state == "unfitted" else self.need

    def in_every_unit(self, amount: float) -> Amount:
        """An amount in points, typical whole trajectories and time, at the rates of the deciding runs."""
        runs = self.deciding
        if self.unit == "points":
            lengths = [result.trajectory_points or math.nan for result in runs]
            points, trajectories = amount, amount / median(lengths)
        else:
            lengths = [(result.train_points or math.nan) / amount_of(result.config) for result in runs]
            points, trajectories = amount * median(lengths), amount
        return Amount(points, trajectories, points * median([result.dt for result in runs if result.dt]))

    @property
    def blown_up(self) -> int:
        """How many finished runs ran away on the long path. Older results have a null `distribution`."""
        done = (result.metrics for result in self.results if result.status == "done")
        return sum(bool(own.get(RUNAWAY)) or own.get("distribution", 0) is None for own in done)
