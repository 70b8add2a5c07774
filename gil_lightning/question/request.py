"""From what a user asked, on the command line or in Python, to a Question."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from gil_lightning.config import RunConfig, parse_run
from gil_lightning.data.sampling import Sampling
from gil_lightning.data.summary import DataSummary
from gil_lightning.question import tuning
from gil_lightning.question.curves import runs_for_its_epochs
from gil_lightning.question.goal import Goal
from gil_lightning.question.question import Question
from gil_lightning.question.search import KEYS, RESOLUTION, Grid
from gil_lightning.question.space import Changes, Space, is_ignored, setting_name
from gil_lightning.question.tuning import Candidate, Tuner
from gil_lightning.scores import score_named
from gil_lightning.store.asked import DEFAULT_GOAL
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.rules import (
    AUTO,
    MAX_TRAJECTORIES,
    Rule,
    checked,
    keys_of,
    optional,
    setting,
    values_of,
    whole,
)

AXES = ("n_seq", "n_points", "seed")  # the settings that vary within one question, each of which may be auto
FIRST_VALUES = {"n_seq": 1, "n_points": None, "seed": 0}  # that stand in for auto, to check the rest
SWEEP_KEYS = ("out", "study", "workers")  # one value a sweep, and no part of a run


@dataclass(frozen=True)
class SearchSettings:
    """The settings that say which runs to make. None of them is part of a run."""

    goal: str = setting(DEFAULT_GOAL, Rule("", lambda _: True, str))  # `Goal.parse` checks it, by the score
    max_n: int = setting(64, whole(1, MAX_TRAJECTORIES))
    max_points: int | None = setting(None, optional(whole(2, 10**9)))
    resolution: int = setting(RESOLUTION, whole(1, 64))
    max_seeds: int = setting(33, whole(1, 1000))
    tune: int = setting(0, whole(0, 1000))

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> "SearchSettings":
        return cls(**checked(cls, {key: config[key] for key in keys_of(cls) if key in config}))

    def goal_for(self, run: RunConfig) -> Goal:
        return Goal.parse(self.goal, score_named(run.rank_by))


def asked_unit(config: Mapping[str, Any]) -> str:
    """What the amount of data is counted in: trajectories or points."""
    if config.get("n_points") is None:
        return "trajectories"
    if config.get("n_seq", 1) != 1:
        raise UserError(
            f"n_seq={config['n_seq']} and n_points={config['n_points']} both give the amount. Use one."
        )
    return "points"


def run_of(config: Mapping[str, Any], default_recipe: str) -> RunConfig:
    """The run that a resolved config describes, less the settings of a sweep, a search and tuning."""
    values = {k: v for k, v in config.items() if k not in (*SWEEP_KEYS, *keys_of(SearchSettings), "space")}
    values["model"] = {k: v for k, v in values["model"].items() if k != "space"}
    return parse_run(values | {"recipe": values.get("recipe") or default_recipe})


def _count_folds(sampling: Sampling, summary: DataSummary, max_seeds: int) -> int:
    """How many seeds it takes until each recording has been scored, or 0 if `max_seeds` are too few."""
    if summary.splitter is None or summary.is_one_record:
        return 0
    tests = [tuple(summary.splitter(replace(sampling, seed=seed)).scored) for seed in range(max_seeds + 1)]
    return len({*tests}) if summary.splitter.rotate and len({*tests}) <= max_seeds else 0


def _from_least(grid: Grid, runs: Sequence[RunConfig]) -> Grid:
    """The grid without the amounts of points that are too few for the model of some run."""
    fewest = max(run.model.fewest_points for run in runs)
    return replace(grid, least=min(max(grid.least, fewest), grid.most)) if grid.unit == "points" else grid


@dataclass
class Request(ABC):
    """One model on one data, as it was asked for. A subclass knows how settings become a run."""

    config: Any  # as plain values, laid out like conf/config.yaml
    typed: Changes  # the settings that the user gave, which tuning holds fixed
    unit: str
    amounts: Sequence[Any]  # numbers, and perhaps auto
    seeds: Sequence[Any]  # likewise
    detail: str = ""  # tells it from other requests of the same model and data
    in_league: bool = False  # it is skipped if the model cannot take the data
    system: str = ""  # the league's name for its data, if it is to be ranked there

    @abstractmethod
    def run_with(self, changes: Changes) -> RunConfig:
        """Its first run, with these settings changed."""

    def arguments(self, changes: Changes) -> list[str]:
        """The arguments that select this model, data and training on the command line, if any can."""
        return []

    def command(self, changes: Changes) -> str:
        """The command line that repeats the scored runs without tuning, if one can."""
        return ""

    @cached_property
    def search(self) -> SearchSettings:
        return SearchSettings.of(self.config)

    @cached_property
    def label(self) -> str:
        run = self.run_with({})
        return f"{run.model.name} on {run.data.label}" + f" ({self.detail})" * bool(self.detail)

    @property
    def warnings(self) -> list[str]:
        """A line for each typed setting that its recipe ignores."""
        run = self.run_with({})
        return [
            f"Warning: {key} has no effect under recipe=fit. Use recipe=paper to set it."
            for key in self.typed
            if is_ignored(key, run)
        ]

    @property
    def cap(self) -> str:
        """The name of the setting that limits its search."""
        return "max_points" if self.unit == "points" else "max_n"

    @cached_property
    def data_changes(self) -> Changes:
        """What `tune` changes in the data's settings, for its trials and the scored runs alike."""
        return self.reserving() if self.search.tune else {}

    def reserving(self) -> Changes:
        """The settings that keep the tuning set from being scored."""
        data = self.run_with({}).data
        before, after = values_of(data), values_of(data.for_tuning())
        changes = {f"data.{key}": value for key, value in after.items() if value != before[key]}
        for key in changes.keys() & self.typed.keys() if self.search.tune else ():
            raise UserError(f"{key}={str(self.typed[key]).lower()} is not allowed with tune. Leave it out.")
        return changes

    def question(self, opened: Callable[[RunConfig], tuple[RunConfig, DataSummary]]) -> Question:
        """The checked Question. `opened` completes a run with its digests, and summarises its data."""
        key, searches = KEYS[self.unit], AUTO in self.amounts
        asked = f"{key}=auto" if searches else "tune" if self.search.tune else "seed=auto"
        if (run := self.run_with({})).kind != "trajectory":
            raise UserError(f"{asked} needs trajectories, and data={run.data.name} has none.")
        amounts = sorted({self._checked(key, amount) for amount in self.amounts if amount != AUTO})
        seeds = tuple(dict.fromkeys(self._checked("seed", seed) for seed in self.seeds if seed != AUTO))
        goal, max_seeds = self.search.goal_for(run), self.search.max_seeds if AUTO in self.seeds else None
        if searches and not goal.exists:
            raise UserError(
                f"{asked} needs a goal, and data.rank_by={goal.score.name} has no value for standing still "
                "to take a share of. Give a number, as in goal=0.05."
            )
        run, summary = opened(self.run_with(self.data_changes))
        if summary.is_one_record and key == "n_seq" and searches:
            raise UserError(
                f"n_seq=auto needs several trajectories, and {run.data.label} is a single one. "
                "Use n_points=auto."
            )
        every_seed = [*seeds, *range(max_seeds or 0)]
        grid = _from_least(self._grid(run.sampling, summary, every_seed), [run]) if searches else None
        folds = _count_folds(run.sampling, summary, max_seeds or 0)
        question = Question(run, goal, self.unit, tuple(amounts), grid, seeds, max_seeds, folds=folds)
        if not (tuner := self.search.tune and self._tuner(question, summary, every_seed, opened)):
            return question
        seen = tuner.looks_at(summary)
        counted = 0 if summary.count is None else seen.points if self.unit == "points" else seen.recordings
        grid = grid and _from_least(grid, [candidate.run for candidate in tuner.candidates])
        return replace(question, grid=grid, tuner=tuner, counted=counted)

    def _checked(self, key: str, value: Any) -> int:
        if not isinstance(number := checked(Sampling, {key: value})[key], int):
            raise UserError(f"{key}={value} is not allowed in a search, or with tune: use numbers or auto.")
        return number

    def _most(self, sampling: Sampling, summary: DataSummary) -> int:
        return summary.most_points(sampling) if self.unit == "points" else summary.most(sampling)

    def _grid(self, sampling: Sampling, summary: DataSummary, seeds: list[int]) -> Grid:
        """The search's grid. It ends where any seed's data runs out, so all seeds reach the same amount."""
        most = min(self._most(replace(sampling, seed=seed), summary) for seed in seeds)
        if self.unit == "trajectories":
            return Grid(self.unit, 1, min(most, self.search.max_n), self.search.max_n < most)
        endless = summary.count is None
        cap = self.search.max_points or (self.search.max_n * (summary.steps + 1) if endless else most)
        if cap < (least := summary.least_points(sampling)):
            raise UserError(f"max_points={cap} is not allowed: training takes at least {least} points.")
        return Grid(self.unit, least, min(most, cap), cap < most, self.search.resolution)

    def _tuner(
        self,
        question: Question,
        summary: DataSummary,
        scored_seeds: list[int],
        opened: Callable[[RunConfig], tuple[RunConfig, DataSummary]],
    ) -> Tuner | None:
        """The candidates of `tune` with the runs that judge them, or None if there is nothing to choose."""

        def run_with(changes: Changes) -> RunConfig:
            run = self.run_with({**self.data_changes, **changes})
            model = replace(run.model, kind=question.run.model.kind)
            return replace(run, model=model.sized(question.run.warm_up))  # as it was opened

        space = Space.of(run_with, self.config, self.typed)
        drawn = space.draw(self.search.tune)
        may_stop_early = runs_for_its_epochs(question.run) and "epochs" not in self.typed
        if len(drawn) == 1 and not may_stop_early:
            return None
        seeds = (s for s in range(tuning.FIRST_SEED, 2 * tuning.FIRST_SEED) if s not in scored_seeds)
        allowed, samplings = question.grid.amounts if question.grid else question.amounts, []
        for aim, seed in zip(tuning.AMOUNTS[self.unit], seeds, strict=False):
            nearest = min(allowed, key=lambda amount, aim=aim: abs(math.log(amount / aim)))  # type: ignore[misc]
            trial = replace(question.run, seed=seed, scored_on="validation")
            samplings.append(
                question.at(trial, seed, min(nearest, self._most(trial.sampling, summary))).sampling
            )
        candidates = tuple(Candidate(changes, opened(space.run_with(changes))[0]) for changes in drawn)
        searched = [setting_name(key) for key, values in space.choices.items() if values]
        return Tuner(candidates, tuple(samplings), (*searched, *["epochs"] * may_stop_early), may_stop_early)
