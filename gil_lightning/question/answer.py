"""The answer for one data: what each model needs, and how they compare. The report only shows it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from gil_lightning.question.compare import Comparison, compare
from gil_lightning.question.curves import Curves, mean_by_seed
from gil_lightning.question.estimate import LEVEL
from gil_lightning.question.goal import Goal
from gil_lightning.question.statistics import median
from gil_lightning.store import Result

MOST_PAIRED = 12  # of more models, only the leader is compared with each


@dataclass(frozen=True, eq=False)
class Answer:
    """The needs, ranks and comparisons of several models on one data, by one goal and in one unit."""

    goal: Goal
    models: Sequence[Curves]

    @cached_property
    def results(self) -> list[Result]:
        return [result for model in self.models for result in model.results]

    @cached_property
    def ranks(self) -> dict[Curves, int]:
        """The models with a result, best first. Equal ones share a rank, and go by their lowest error."""
        keys = {model: self._rank_key(model) for model in self.models if model.results}
        ranks = {model: 1 + sum(other < key for other in keys.values()) for model, key in keys.items()}
        lowest = {model: min(model.median_curve.values(), default=math.inf) for model in ranks}
        return dict(sorted(ranks.items(), key=lambda item: (item[1], lowest[item[0]])))

    @cached_property
    def comparisons(self) -> dict[tuple[Curves, Curves], Comparison]:
        """Each pair's comparison, the better first. The intervals hold together at LEVEL (Bonferroni)."""
        models = [model for model in self.ranks if model.errors]
        pairs = list(combinations(models, 2))
        # The leader was picked from the data, so every pair counts even where only its own are shown.
        level = 1 - (1 - LEVEL) / max(1, len(pairs))
        found = {}
        for first, second in pairs[: len(models) - 1] if len(models) > MOST_PAIRED else pairs:
            if second not in self._tied_with(first):
                found[first, second] = compare(first, second, level)
            elif amount := self._shared_amount(self._tied_with(first)):
                found[first, second] = compare(first, second, level, amount)
        return found

    def _tied_with(self, model: Curves) -> list[Curves]:
        """The models, with this one, that all miss the goal or all meet it at the smallest amount run."""
        if (key := _need_key(model))[1]:
            return []
        return [other for other in self.models if other.errors and _need_key(other) == key]

    def _shared_amount(self, models: Sequence[Curves]) -> int | None:
        """Of the amounts that all ran, the smallest if they meet the goal, and else the largest."""
        shared = [
            n for n in models[0].amounts if all(n in one.amounts and one.errors_at(n) for one in models)
        ]
        return (min if models[0].state == "met" else max)(shared, default=None)

    def _rank_key(self, model: Curves) -> tuple[float, ...]:
        if not model.errors:
            return math.inf, 1
        if not (tied := self._tied_with(model)):
            return _need_key(model)
        amount = self._shared_amount(tied)
        return *_need_key(model), median(model.errors_at(amount).values()) if amount else model.final_error

    @property
    def leader(self) -> Curves | None:
        """The model to use: the first by rank that has neither diverged nor failed to fit."""
        return next(
            (one for one in self.ranks if one.state not in ("unjudged", "unfitted", "diverged")), None
        )

    def reference(self, metric: str | None) -> float:
        """A stored reference value, such as `still_dtw`, in the data's units."""
        return mean_by_seed(self.results, lambda result: result.metrics.get(metric or ""))

    def goal_value(self, goal: Goal | None = None) -> float:
        """The goal in the data's units. As a share of standing still, it differs a little between seeds."""
        return mean_by_seed(self.results, (goal or self.goal).value)

    def baseline_error(self, what: str) -> float:
        """`Goal.error` of standing still, replaying a recording or the noise: still, replay or noise."""
        return mean_by_seed(self.results, lambda result: self.goal.error_of(what, result))

    @property
    def is_below_noise(self) -> bool:
        """Whether even the true dynamics would miss the goal."""
        return self.baseline_error("noise") > self.goal.limit

    @property
    def trivial_baseline(self) -> str | None:
        """What meets the goal without any model: "still" or "replay"."""
        return next((one for one in ("still", "replay") if self.goal.allows(self.baseline_error(one))), None)

    @cached_property
    def separating_goal(self) -> Goal | None:
        """Where several models all meet the goal at once, the nearest round goal that separates them."""
        needs = {model: model.need for model in self.models if model.need}
        if len(needs) < 2 or any(need.missed for need in needs.values()):
            return None
        decade = math.floor(math.log10(self.goal.limit)) if self.goal.limit > 0 else 0
        limits = (float(f"{digit}e{power}") for power in range(decade, decade - 4, -1) for digit in (5, 2, 1))
        for goal in (self.goal.with_limit(limit) for limit in limits if limit < self.goal.limit):
            others = [need for model in needs if (need := model.against(goal).need)]
            if min(need.value for need in others) <= max(need.missed for need in others):
                return goal
        return None


def _need_key(model: Curves) -> tuple[float, bool]:
    """The need, and whether the median seed missed the goal at a smaller amount."""
    need = model.need
    return (need.value, need.missed > 0) if need and math.isfinite(need.value) else (math.inf, False)


def mean_rank(ranks: Sequence[int]) -> float:
    """A model's mean rank over several data, or infinity if it ran on none."""
    return sum(ranks) / len(ranks) if ranks else math.inf
