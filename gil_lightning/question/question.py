"""The Question: how much data does this model need to meet this goal on this data?"""

from collections import defaultdict
from dataclasses import dataclass, replace

from gil_lightning.config import RunConfig
from gil_lightning.question.answer import Answer
from gil_lightning.question.curves import Curves
from gil_lightning.question.estimate import seeds_wanted
from gil_lightning.question.goal import Goal
from gil_lightning.question.results import Results
from gil_lightning.question.search import FIRST, KEYS, Grid, next_amount
from gil_lightning.question.tuning import Candidate, Tuner
from gil_lightning.store import Result


@dataclass(frozen=True)
class Question:
    """One model on one data. It holds no state: train `next_runs` until there are none, then read `answer`.

    The runs that it asks for depend only on the results, and not on the order in which they came.
    """

    run: RunConfig  # the model, the data and the recipe; its seed and amount are replaced
    goal: Goal
    unit: str = "trajectories"  # or points
    amounts: tuple[int, ...] = ()  # that every seed trains on
    grid: Grid | None = None  # on which each seed then searches for its crossing
    seeds: tuple[int, ...] = (0,)
    max_seeds: int | None = None  # with seed=auto, which adds the seeds 0, 1, 2, ... to `seeds`
    tuner: Tuner | None = None
    counted: int = 0  # the amount of recordings that tuning looks at, below which no need is stated
    folds: int = 0  # of the recordings. seed=auto goes on until each has been scored

    def chosen(self, results: Results) -> Candidate | None:
        """The settings of the scored runs, or None while tuning has trials to run."""
        if self.tuner is None:
            return Candidate({}, self.at(self.run, 0, FIRST[self.unit]))
        found, _ = self.tuner.choose(results, self.goal)
        return found and replace(found, run=self.at(found.run, 0, FIRST[self.unit]))

    def next_runs(self, results: Results) -> list[RunConfig]:
        """The runs that can be trained now. There are none once the question is answered."""
        if (chosen := self.chosen(results)) is None:
            assert self.tuner is not None
            return self.tuner.choose(results, self.goal)[1]
        curves = self.curves(results, chosen.run)
        # A seed that came from elsewhere counts in the answer, so its search must be finished too.
        seeds = dict.fromkeys([*self.seeds, *self._auto_seeds(results, chosen.run), *sorted(curves)])
        return [self.at(chosen.run, seed, amount) for seed in seeds for amount in self._lacks(curves[seed])]

    def answer(self, results: Results) -> Answer | None:
        """The Answer for this one model, or None while there are runs to train."""
        if (chosen := self.chosen(results)) is None or self.next_runs(results):
            return None
        return Answer(self.goal, [self._judged(list(results.like(chosen.run).values()))])

    def at(self, run: RunConfig, seed: int, amount: int) -> RunConfig:
        """`run` with this seed, and this amount of the question's unit."""
        return replace(run, seed=seed, **{KEYS[self.unit]: amount})  # type: ignore[arg-type]

    def curves(self, results: Results, run: RunConfig) -> dict[int, dict[int, bool]]:
        """For each seed, whether the goal was met at each amount."""
        curves: dict[int, dict[int, bool]] = defaultdict(dict)
        for (seed, amount), result in results.like(run).items():
            curves[seed][amount] = self.goal.met(result)
        return curves

    def _lacks(self, curve: dict[int, bool]) -> list[int]:
        """The amounts that a seed runs next. Its search takes one at a time, after the fixed ones."""
        if fixed := [amount for amount in self.amounts if amount not in curve]:
            return fixed
        amount = next_amount(curve, self.grid) if self.grid else None
        return [] if amount is None else [amount]

    def _auto_seeds(self, results: Results, run: RunConfig) -> range:
        """The seeds of seed=auto so far. More are added only when all before them have finished."""
        if self.max_seeds is None:
            return range(0)
        curves, count = self.curves(results, run), seeds_wanted(None, self.max_seeds)
        has_curve = self.grid is not None or len(self.amounts) > 1
        while has_curve and not any(self._lacks(curves[seed]) for seed in range(count)):
            need = self._judged([one for (seed, _), one in results.like(run).items() if seed < count]).need
            if need is None or (wanted := seeds_wanted(need, self.max_seeds, self.folds)) <= count:
                break
            count = wanted
        return range(count)

    def _judged(self, results: list[Result]) -> Curves:
        return Curves(self.goal, results, self.max_seeds is not None, self.counted, searched=bool(self.grid))
