"""A study as panels (the data), lines (a model and its settings) and cells (one amount, every seed).

Each panel shows one Answer, and each line one of its models.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from gil_lightning.config import RunConfig
from gil_lightning.question.answer import Answer
from gil_lightning.question.compare import Comparison
from gil_lightning.question.curves import Curves, unit_of
from gil_lightning.question.goal import Goal
from gil_lightning.question.statistics import Summary
from gil_lightning.report.style import LineStyle
from gil_lightning.scores import SCORES, Score, score_named
from gil_lightning.store import Result, StoredRun, Tuning
from gil_lightning.store.asked import Asked

DTW, CURVE_DISTANCE = SCORES["dtw"], SCORES["curve_distance"]


def value_of(score: Score, run: StoredRun) -> float:
    return score.of(run.result) if run.result else math.nan


def results_of(runs: Iterable[StoredRun]) -> list[Result]:
    return [run.result for run in runs if run.result]


@dataclass(eq=False)
class Line:
    """The runs of one model on one data."""

    label: str
    style: LineStyle
    order: int  # among the study's models; lines of one model on different data share it
    cells: dict[int, list[StoredRun]]  # by amount, rising
    curves: Curves = field(init=False)  # set by Panel.judge

    @cached_property
    def runs(self) -> list[StoredRun]:
        return [run for cell in self.cells.values() for run in cell]

    @property
    def config(self) -> RunConfig:
        return self.runs[0].config

    @property
    def tuning(self) -> Tuning | None:
        return self.runs[0].tuning

    @cached_property
    def seeds(self) -> list[int]:
        """The seeds that have a result."""
        return sorted({run.config.seed for run in self.runs if run.result})

    @property
    def finished_sizes(self) -> list[int]:
        """The amounts whose scores are shown."""
        return self.curves.amounts or list(self.curves.cells)

    @property
    def sizes(self) -> list[int]:
        """`finished_sizes`, with the amounts of a typed grid that have no result yet."""
        return self.finished_sizes if self.curves.is_searched else list(self.cells)

    def by_seed(self, score: Score, size: int) -> dict[int, float]:
        """The score at one amount, signed so that lower is better."""
        return {run.config.seed: score.sign * value_of(score, run) for run in self.cells.get(size, [])}

    def estimate(self, score: Score, size: int) -> Summary:
        return self.curves.summary(score, size)

    def best_first(self, score: Score, size: int) -> list[StoredRun]:
        """The finished runs at one amount, by the score in the data's units. Those without it come last."""
        loss = {seed: math.inf if math.isnan(v) else v for seed, v in self.by_seed(score, size).items()}
        finished = [run for run in self.cells.get(size, []) if run.result]
        return sorted(finished, key=lambda run: loss[run.config.seed])


@dataclass(eq=False)
class Panel:
    """The lines of one data, and their Answer."""

    label: str
    slug: str
    lines: list[Line]
    answer: Answer = Answer(Goal(DTW), ())
    asked: Score | None = None  # to lead; another does if the runs lack it
    is_brief: bool = False  # the league's chapter stands for it, so it has no verdict or figure of its own

    def judge(self, goal: Goal, asked: Asked | None = None) -> None:
        """Works out the answer. On recordings, what tuning looked at counts towards a need."""
        for line in self.lines:
            missing = [size for size, cell in line.cells.items() for run in cell if not run.result]
            tuning, sequential = 0, bool(asked and asked.is_sequential(line.config))
            if line.tuning and self.is_recorded:
                tuning = (line.tuning.points or 0) if self.unit == "points" else line.tuning.examples
            searched = bool(asked and asked.is_searched(line.config))
            line.curves = Curves(goal, results_of(line.runs), sequential, tuning, missing, searched)
        self.answer = Answer(goal, [line.curves for line in self.lines])

    @property
    def goal(self) -> Goal:
        return self.answer.goal

    @property
    def score(self) -> Score:
        """The score that its models are ranked by."""
        return self.goal.score

    @cached_property
    def runs(self) -> list[StoredRun]:
        return [run for line in self.lines for run in line.runs]

    @property
    def config(self) -> RunConfig:
        return self.lines[0].config

    @property
    def unit(self) -> str:
        return unit_of(self.config)

    @property
    def sizes(self) -> list[int]:
        return sorted({size for line in self.lines for size in line.sizes})

    @property
    def shared_size(self) -> int:
        """The largest of the amounts that the most models have finished."""
        finished = [size for line in self.lines for size in line.finished_sizes]
        return max(self.sizes, key=lambda size: (finished.count(size), size))

    def size_text(self, size: int) -> str:
        return f"{size:,} points" if self.unit == "points" else f"N = {size}"

    @property
    def is_recorded(self) -> bool:
        return self.config.data.kind == "recording"

    @cached_property
    def is_drawing(self) -> bool:
        """Whether the data is a single path, trained on whole, so that nothing is held out."""
        return self.config.data.kind == "eight" or not all(r.is_held_out for r in results_of(self.runs))

    @property
    def counts_examples(self) -> bool:
        return self.goal.exists and not self.is_drawing

    @cached_property
    def scores(self) -> list[Score]:
        """The scores that its runs have measured. A user's own has a dot in its name."""
        done = [result for result in results_of(self.runs) if result.status == "done"]
        names = {name for result in done for name in result.metrics}
        if not done or any(result.dtw for result in done):
            names.add(DTW.name)
        own = sorted(name for name in names if "." in name and f"still_{name}" in names)
        return [score_named(name) for name in [*SCORES, *own] if name in names]

    def goal_for(self, score: Score) -> Goal:
        """The goal for any score: the same share as the panel's, or the default if that is a number."""
        if score.name == self.score.name:
            return self.goal
        return Goal(score) if self.goal.in_units else Goal(score, self.goal.threshold)

    @cached_property
    def ranked(self) -> dict[Line, int]:
        """The lines that have a result, best first, with their ranks."""
        lines = {line.curves: line for line in self.lines}
        return {lines[model]: rank for model, rank in self.answer.ranks.items() if model in lines}

    @property
    def pairs(self) -> list[tuple[Line, Line, Comparison]]:
        """Each pair that was compared, the better first."""
        lines = {line.curves: line for line in self.lines}
        found = self.answer.comparisons.items()
        return [(lines[a], lines[b], one) for (a, b), one in found if a in lines and b in lines]

    def only(self, keep: Callable[[Line], bool]) -> "Panel":
        return replace(self, lines=[line for line in self.lines if keep(line)])
