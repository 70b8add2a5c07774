"""One model on one data: its tuning, and then its search for N."""

import math
import shlex
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from gil_lightning.scores import THRESHOLD, score_named
from gil_lightning.search import halving, sizes
from gil_lightning.search.space import Recipe, Space, setting_name
from gil_lightning.store import Result
from gil_lightning.store.tuning import Tuning
from gil_lightning.sweep.overrides import as_text
from gil_lightning.sweep.point import AUTO, Point
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.rules import values_of
from gil_lightning.workers.plan import Planner
from gil_lightning.workers.schedule import Planned

TUNING_SIZES = (2, 4, 8)  # a trial is a run at each, so that a recipe suits a range of N
TUNING_SEED = 1_000_000  # the first of those runs' seeds
WORST = 10.0  # times standing still: a run that does worse, or diverges, counts as this
Ask = Callable[[Planned], Result | None]


class Question:
    def __init__(self, points: Sequence[Point], planner: Planner, flags: Sequence[str]) -> None:
        """`points` differ in seed and n_seq alone. `flags` are those that a command needs to find them."""
        self.planner, self.flags, self.search = planner, flags, points[0].search
        self.seeds = list(dict.fromkeys(point.run().seed for point in points))
        self.sizes = sorted({point.run().n_seq for point in points if not point.search.is_auto})
        self.is_auto = any(point.search.is_auto for point in points)
        self._planned: dict[str, Planned] = {}
        self._holds: dict[int, bool] = {}
        run, asked = points[0].run(), "n_seq=auto" if self.is_auto else "tune"
        self.label = f"{run.model.name} on {run.data.label}"
        if run.kind != "trajectory":
            raise UserError(f"{asked} needs trajectories, and data={run.data.name} has none.")
        self.point = _for_tuning(points[0]) if self.search.tune else points[0]
        self.score = score_named(self.point.values["data"].get("rank_by", "dtw"))
        first = self._run({}, 1, self.seeds[0]).run
        self.summary = planner.inputs.summary(self.point.run().data)
        self.limit = min(self.search.max_n, *(self._most(seed) for seed in self.seeds))
        if self.is_auto and not self.score.has_goal:
            raise UserError(f"n_seq=auto needs a goal, and data.rank_by={self.score.name} has none.")
        if self.summary.count == 1:
            raise UserError(f"{asked} needs several trajectories, and {first.data.label} is a single one.")
        self.space = Space.of(self.point) if self.search.tune else None
        self.recipes = self.space.recipes(self.search.tune) if self.space else [{}]
        self.epochs = first.epochs if first.trains_network else 1
        self.may_stop_early = first.trains_network and "epochs" not in self.point.settings
        self.is_tuned = len(self.recipes) > 1 or bool(self.search.tune and self.may_stop_early)
        self.cells = self._tuning_cells() if self.is_tuned else []
        self._check_largest()

    def recipe(self, ask: Ask) -> Recipe | None:
        """None while trials are outstanding."""
        if not self.is_tuned:
            return {}

        def loss(trial: int, epochs: int) -> float | None:
            changes = {"validations": 1} | self.recipes[trial] | {"epochs": epochs, "scored_on": "validation"}
            results = _all([ask(self._run(changes, size, seed)) for size, seed in self.cells])
            return None if results is None else fmean(map(self._loss, results))

        if (found := halving.best(loss, len(self.recipes), self.epochs, self.may_stop_early)) is None:
            return None
        return self.recipes[found[0]] | ({"epochs": found[1]} if self.may_stop_early else {})

    def needed(self, recipe: Recipe, ask: Ask, in_study: Collection[int]) -> float | None:
        """Asks for the scored runs. None while some are outstanding, and always without n_seq=auto."""
        from gil_lightning.report.needed import examples_needed

        def holds(size: int) -> bool | None:
            if size not in self._holds:
                if (results := _all([ask(self._run(recipe, size, seed)) for seed in self.seeds])) is None:
                    return None
                found = examples_needed(results, self.score)
                self._holds[size] = found is not None and found.met[size]
            return self._holds[size]

        def is_there(size: int) -> bool:
            return all((self._run(recipe, size, s).folder.path / "result.json").exists() for s in self.seeds)

        for size in self.sizes:
            holds(size)
        if not self.is_auto:
            return None
        others = [size for size in in_study if size <= self.limit and is_there(size)]
        return sizes.smallest(holds, self.limit, {*self.sizes, *others})

    def record(self, recipe: Recipe) -> Tuning:
        assert self.space is not None
        run = self._run(recipe, 1, self.seeds[0]).run
        tuned = [setting_name(key) for key, values in self.space.choices.items() if values]
        settings = run.settings()
        chosen = {
            key: settings[key] for key in [*tuned, *["epochs"] * self.may_stop_early] if key in settings
        }
        return Tuning(run, chosen, len(self.recipes), self._examples(), self._command(recipe))

    def _run(self, changes: Recipe, size: int, seed: int) -> Planned:
        if (key := repr((changes, size, seed))) not in self._planned:
            point = self.point.but(changes | {"n_seq": size, "seed": seed})
            self._planned[key] = self.planner.planned(point.run())
        return self._planned[key]

    def _most(self, seed: int) -> int:
        return self.summary.most(replace(self.point.run().sampling, seed=seed))

    def _tuning_cells(self) -> list[tuple[int, int]]:
        """Each N with a seed that no scored run has."""
        seeds = (seed for seed in range(TUNING_SEED, 2 * TUNING_SEED) if seed not in self.seeds)
        allowed = range(1, min(self.limit, max(TUNING_SIZES)) + 1) if self.is_auto else self.sizes
        nearest = [min(allowed, key=lambda size: abs(math.log(size / aim))) for aim in TUNING_SIZES]
        return [(min(size, self._most(seed)), seed) for size, seed in zip(nearest, seeds, strict=False)]

    def _check_largest(self) -> None:
        """So that nothing is refused after hours of training."""
        self.planner.plan([self._run({}, size, seed).run for size in self.sizes[-1:] for seed in self.seeds])
        try:
            self.planner.plan([self._run({}, self.limit, self.seeds[0]).run] if self.is_auto else [])
        except UserError as error:
            raise UserError(f"{error} (n_seq=auto may go as far as max_n={self.search.max_n}.)") from None

    def _loss(self, result: Result) -> float:
        """The goal is added, since a score far below it saves no more examples."""
        if not self.score.has_goal:
            return self.score.of(result)
        relative = self.score.relative(result)
        return math.log(THRESHOLD + (relative if relative < WORST else WORST))

    def _examples(self) -> int:
        samplings = [self._run({"scored_on": "validation"}, *cell).run.sampling for cell in self.cells]
        if (splitter := self.summary.splitter) is None:
            return sum(one.n_seq + self.summary.validation_count(one) for one in samplings)
        return len({i for one in samplings for i in splitter(one).pool[: one.n_seq] + splitter(one).scored})

    def _command(self, recipe: Recipe) -> str:
        axes: dict[str, list[Any]] = {"n_seq": [*[AUTO] * self.is_auto, *self.sizes], "seed": self.seeds}
        typed = self.point.but(recipe).overrides(without=("tune", *axes))
        lists = [f"{key}={','.join(map(as_text, values))}" for key, values in axes.items()]
        return shlex.join(["python", "-m", "gil_lightning", "-m", *self.flags, *typed, *lists])


def questions(points: Iterable[Point], planner: Planner, flags: Sequence[str]) -> list[Question]:
    alike = defaultdict(list)
    for point in points:
        rest = {key: value for key, value in point.settings.items() if key not in ("seed", "n_seq")}
        alike[repr((sorted(point.choices.items()), sorted(rest.items())))].append(point)
    found = [Question(same, planner, flags) for same in alike.values()]
    _tell_apart(found)
    return found


def _tell_apart(found: list[Question]) -> None:
    """Adds to each label the settings that not all of its namesakes have."""
    namesakes = defaultdict(list)
    for question in found:
        namesakes[question.label].append(question)
    for same in (same for same in namesakes.values() if len(same) > 1):
        typed = [question.point.overrides(without=("seed", "n_seq")) for question in same]
        common = set(typed[0]).intersection(*typed)
        for question, words in zip(same, typed, strict=True):
            if own := [word.lstrip("+") for word in words if word not in common]:
                question.label += f" ({' '.join(own)})"


def _all(results: list[Result | None]) -> list[Result] | None:
    found = [result for result in results if result is not None]
    return found if len(found) == len(results) else None


def _for_tuning(point: Point) -> Point:
    data = point.run().data
    before, after = values_of(data), values_of(data.for_tuning())
    changes = {f"data.{key}": value for key, value in after.items() if value != before[key]}
    for key in changes.keys() & point.settings.keys():
        raise UserError(f"{key}={as_text(point.settings[key])} is not allowed with tune. Leave it out.")
    return point.but(changes)
