"""The stored league: league.jsonl, beside this file.

Its first line has the settings of the search. A line follows for each data and for each model, with its
settings and revisions, and then one for each seed of each cell, with its crossing and its runs. A run is
[points, error, training error, score], and then "diverged", or "epochs" if that limit ended it.
"""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from gil_lightning.config import RunConfig, parse_run
from gil_lightning.config.schema import SHARED_WITH_MODEL
from gil_lightning.data.sampling import Sampling
from gil_lightning.question.curves import Curves
from gil_lightning.question.goal import Goal
from gil_lightning.scores import score_named
from gil_lightning.standings.cell import Cell
from gil_lightning.standings.entries import Entry
from gil_lightning.store import Result
from gil_lightning.store.result import strict
from gil_lightning.store.tuning import shared_settings
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.rules import keys_of

FILE = Path(__file__).with_name("league.jsonl")
DIGITS = (3, 6, 17)  # a cell is stored with the fewest that leave its answer as it is
Line = dict[str, Any]


class _StoredGoal(Goal):
    """Reads the two errors that the file holds, in place of the metrics that they came from."""

    def error(self, result: Result) -> float:
        return result.metrics["error"]  # type: ignore[return-value]

    def training_error(self, result: Result) -> float:
        return result.metrics["training_error"]  # type: ignore[return-value]


@dataclass(frozen=True, eq=False)
class League:
    head: Line  # search, seeds, cpu_seconds and processor
    data: Mapping[str, Line]  # the settings of each, as `RunConfig.as_dict` has them
    models: Mapping[str, Line]  # likewise
    lines: Mapping[tuple[str, str], list[Line]]  # of each cell, by its data and model
    _cells: dict[tuple[str, str], Cell] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def read(cls) -> "League":
        return cls.parse(FILE.read_text("utf-8"))

    @classmethod
    def parse(cls, text: str) -> "League":
        head, *lines = map(json.loads, text.splitlines())
        data, models = (
            {one[key]: one["settings"] for one in lines if "settings" in one and key in one}
            for key in ("data", "model")
        )
        cells = defaultdict(list)
        for line in (one for one in lines if "settings" not in one):
            cells[line["data"], line["model"]].append(line)
        return cls(head, data, models, dict(cells))

    @property
    def search(self) -> Line:
        return self.head["search"]

    @property
    def seeds(self) -> list[int]:
        return self.head["seeds"]

    def run(self, data: str, model: str) -> RunConfig:
        """A cell's settings, with the revisions that it was made with."""
        first, second = self.data[data], self.models[model]
        return parse_run(first | second | {"revisions": first["revisions"] | second["revisions"]})

    def cell(self, data: str, model: str) -> Cell:
        if (key := (data, model)) not in self._cells:
            self._cells[key] = _cell(data, self.run(data, model), self.search["goal"], self.lines[key])
        return self._cells[key]

    @cached_property
    def cells(self) -> list[Cell]:
        return [self.cell(*key) for key in self.lines]

    def differences(self, entry: Entry) -> list[str]:
        """What sets an entry apart from the league's runs on its data, other than its model."""
        if entry.data not in self.data:
            return ["the stored league lacks this data"]
        if not (entry.run.n_points and (entry.grid or entry.refused)):
            return ["the league searches with n_points=auto"]
        like = max(self.models, key=lambda model: "recipe" in self.models[model]["revisions"])  # a network
        stored = replace(self.run(entry.data, like), model=entry.run.model)
        ours, theirs = _terms(entry.run) | dict(entry.search), _terms(stored) | self.search
        return [
            f"{key} is {_shown(key, ours)}, and the league's is {_shown(key, theirs)}"
            for key in ours | theirs
            if ours.get(key) != theirs.get(key) and (key in ours or not key.startswith("objective."))
        ]


def _terms(run: RunConfig) -> dict[str, object]:
    """The settings that all models share on one data. Every engine computes the same."""
    own = ["model", "engine", *SHARED_WITH_MODEL] + ["recipe", "objective"] * (not run.trains_network)
    settings = shared_settings(run) | {f"{role}.revision": n for role, n in run.revisions.items()}
    return {k: v for k, v in settings.items() if k.partition(".")[0] not in own} | {"rank_by": run.rank_by}


def _shown(key: str, settings: Mapping[str, object]) -> str:
    return "not set" if (value := settings.get(key)) is None else str(strict(value))


def _cell(data: str, run: RunConfig, goal_text: str, lines: list[Line]) -> Cell:
    goal, results = _StoredGoal.parse(goal_text, score_named(run.rank_by)), []
    for line in lines:
        for points, error, training_error, score, *ending in line.get("runs", ()):
            metrics = {"error": error, "training_error": training_error, goal.score.name: score}
            results.append(
                Result(
                    replace(run, seed=line["seed"], n_points=points),
                    "diverged" if "diverged" in ending else "done",
                    0,
                    metrics={name: float(value) for name, value in metrics.items()},
                    stopped="epochs" if "epochs" in ending else None,
                    versions={},
                )
            )
    curves = Curves(goal, results, searched=True)
    return Cell(data, run, curves, lines[0].get("excuse", ""), lines[0].get("reason", ""))


def league_text(head: Line, cells: Iterable[Cell]) -> str:
    """The content of league.jsonl. Refuses cells that differ in the settings of one data or model."""
    settings: dict[tuple[str, str], Line] = {}
    lines = []
    for cell in cells:
        for key, own in zip(
            (("data", cell.data), ("model", cell.run.model.name)), halves(cell.run), strict=True
        ):
            if other := [name for name in own if settings.setdefault(key, own).get(name) != own[name]]:
                raise UserError(f"The runs of the {' '.join(key)} differ in their {other[0]}.")
        lines += _faithful_lines(cell, head["search"]["goal"])
    by_kind = sorted(settings.items(), key=lambda item: item[0][0])
    described = [{kind: name, "settings": own} for (kind, name), own in by_kind]
    return "".join(json.dumps(one, separators=(",", ":")) + "\n" for one in (head, *described, *lines))


def halves(run: RunConfig) -> tuple[Line, Line]:
    """The settings of its data, and those of its model and training."""
    values = strict(replace(run, seed=0, n_points=None).as_dict())
    of_data = {key: values.pop(key) for key in ("data", *keys_of(Sampling))}
    revisions = values.pop("revisions")
    of_data["revisions"] = {role: revisions.pop(role) for role in [*revisions] if role.startswith("data")}
    return of_data, values | {"revisions": revisions}


def _faithful_lines(cell: Cell, goal: str) -> list[Line]:
    def answer(one: Cell) -> str:
        return repr((one.curves.crossings, one.state, one.curves.fitted, one.curves.lost))

    for digits in DIGITS:
        if answer(_cell(cell.data, cell.run, goal, lines := [*_lines(cell, digits)])) == answer(cell):
            return lines
    raise UserError(f"The file cannot hold the answer for {cell.run.model.name} on {cell.data}.")


def _lines(cell: Cell, digits: int) -> Iterator[Line]:
    def short(value: float) -> float | str:
        return float(f"{value:.{digits}g}") if math.isfinite(value) else str(value)

    names, curves, goal = {"data": cell.data, "model": cell.run.model.name}, cell.curves, cell.curves.goal
    if cell.excuse:
        yield names | {"excuse": cell.excuse, "reason": cell.reason}
    for seed, own in curves.judged.items():
        runs = [
            [points, *map(short, (goal.error(run), goal.training_error(run), goal.score.of(run)))]
            + [word for word in (run.status, run.stopped) if word in ("diverged", "epochs")]
            for points, run in own.items()
        ]
        crossing = strict([curves.crossings[seed].missed, curves.crossings[seed].met])
        yield names | {"seed": seed, "crossing": crossing, "runs": runs}
