"""One model on one of the league's data, from a study or from the stored league."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

from gil_lightning.config import RunConfig
from gil_lightning.question.curves import Curves
from gil_lightning.question.estimate import Crossing
from gil_lightning.question.goal import Goal
from gil_lightning.question.results import Results
from gil_lightning.question.rows import needed_row, state_of
from gil_lightning.question.search import next_amount
from gil_lightning.scores import score_named
from gil_lightning.standings.entries import Entry
from gil_lightning.store.study import Row


@dataclass(frozen=True, eq=False)
class Cell:
    data: str
    run: RunConfig  # at any seed and amount
    curves: Curves
    excuse: str = ""  # refused, failed or unfinished, where the curves give no answer
    reason: str = ""  # the message of that refusal or failure

    @classmethod
    def of(cls, entry: Entry, results: Results) -> "Cell":
        """An entry's cell. Runs beyond the end of its search are left out."""
        goal, grid = Goal.parse(entry.search["goal"], score_named(entry.run.rank_by)), entry.grid
        if entry.refused or entry.failed or grid is None:
            excuse = "refused" if entry.refused else "failed" if entry.failed else "unfinished"
            return cls(entry.data, entry.run, Curves(goal, ()), excuse, entry.refused or entry.failed)
        own = [result for (_, amount), result in results.like(entry.run).items() if amount <= grid.most]
        curves = Curves(goal, own, searched=True)
        errors = [curves.errors.get(seed, {}) for seed in {*entry.seeds, *curves.errors} or {0}]
        met = ({amount: goal.allows(error) for amount, error in one.items()} for one in errors)
        is_unfinished = any(next_amount(curve, grid) is not None for curve in met)
        return cls(entry.data, entry.run, curves, "unfinished" * is_unfinished)

    @cached_property
    def state(self) -> str:
        """`met` if its interval is closed, and else why it is not."""
        return self.excuse or state_of(self.curves)

    @property
    def is_solved(self) -> bool:
        return self.state in ("met", "open")

    def of_seeds(self, seeds: Collection[int]) -> "Cell":
        if all(seed in seeds for seed in self.curves.judged):
            return self
        results = [result for result in self.curves.results if result.config.seed in seeds]
        return replace(self, curves=replace(self.curves, results=results))

    def crossings(self, seeds: Collection[int], most: int) -> dict[int, Crossing]:
        """Each seed's crossing. None has crossed unless the cell is solved. `most` ends the search."""
        own = {seed: self.curves.crossings.get(seed, Crossing(most, math.inf)) for seed in seeds}
        return own if self.is_solved else {seed: replace(one, met=math.inf) for seed, one in own.items()}

    def row(self, model: str) -> Row:
        return needed_row(self.data, model, "points", self.curves) | {"state": self.state}
