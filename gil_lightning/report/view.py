"""What a reader asks of a report: which runs, under which names, against which goal."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import yaml

from gil_lightning.config import RunConfig
from gil_lightning.question.goal import Goal
from gil_lightning.report.panel import DTW, Panel
from gil_lightning.report.words import distinct, printable
from gil_lightning.scores import SCORES, Score, score_named
from gil_lightning.standings.systems import system_named
from gil_lightning.store import StoredRun
from gil_lightning.store.asked import Asked
from gil_lightning.store.study import leading_scores
from gil_lightning.utils.errors import UserError


@dataclass(frozen=True)
class Stored:
    """What the commands that made a study asked for."""

    leading: Mapping[str, str] = field(default_factory=dict)  # each data's score, by `StoredRun.data_key`
    asked: Asked = field(default_factory=Asked)

    @classmethod
    def read(cls, study: Path, runs: list[StoredRun], typed: Iterable[RunConfig] = ()) -> "Stored":
        return cls(leading_scores(study, runs, typed), Asked.read(study))


@dataclass(frozen=True)
class View:
    """The arguments of the report command."""

    score: Score | None = None  # leads instead of each data's own
    goal: str | None = None  # as typed, instead of the stored one
    filters: Mapping[str, str] = field(default_factory=dict)  # a key, and its values as typed
    labels: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def parse(
        cls,
        rank_by: str | None = None,
        goal: str | None = None,
        filters: Sequence[str] = (),
        labels: Mapping[str, str] | None = None,
    ) -> "View":
        for text in filters:
            if not all(text.partition("=")):
                raise UserError(f"{text} is no filter. Write KEY=VALUE, as in model=gru,rnn.")
        chosen: dict[str, str] = {}
        for key, _, values in (text.partition("=") for text in filters):
            if key == "data":  # the league's data go by their names, and are typed with their folder
                values = ",".join(system_named(one) or one for one in values.split(","))
            chosen[key] = f"{chosen[key]},{values}" if key in chosen else values
        named, _, amount = (goal or "").rpartition("=")
        names = {
            name for name in (rank_by, chosen.pop("data.rank_by", None), named or None) if name is not None
        }
        if len(names) > 1:
            raise UserError(
                f"A report is ranked by one score, and this asks for {' and '.join(sorted(names))}."
            )
        name = names.pop() if names else None
        if name is not None and name not in SCORES and "." not in name:
            raise UserError(f"--rank-by {name} is not allowed: use {', '.join(SCORES)} or FILE.FUNCTION.")
        score = score_named(name) if name else None
        if goal is not None:
            Goal.parse(amount, score or DTW)
        return cls(score, amount or None, chosen, labels or {})

    def goal_of(self, score: Score, stored: str) -> Goal:
        """The reader's goal, unless that is a number for another score, or else the stored one."""
        applies = not self.score or self.score.name == score.name or str(self.goal).endswith("%")
        return Goal.parse(self.goal if self.goal and applies else stored, score)

    def select(self, runs: list[StoredRun]) -> list[StoredRun]:
        """The runs that pass the filters. One without the setting stays, as a baseline under `lr=0.01`."""
        for key, text in self.filters.items():
            if not (present := [value for run in runs for value in _values(run, key)]):
                keys = {key for run in runs for key in run.settings if not key.endswith(".kind")}
                known = sorted(k for k in keys if len({repr(run.settings.get(k)) for run in runs}) > 1)
                raise UserError(
                    f"No run has the setting {key}. The runs differ in {', '.join(known) or 'nothing'}."
                )
            wanted = _listed(text, present)
            if absent := [one for one in wanted if not any(_same(one, value) for value in present)]:
                found = ", ".join(sorted(set(map(str, present))))
                raise UserError(f"No run has {key}={absent[0]}. The study has {found}.")
        if not (kept := [run for run in runs if self.passes(run)]):
            raise UserError(f"No run has all of {self.filter_text}.")
        return kept

    def passes(self, run: StoredRun) -> bool:
        return all(
            not (own := _values(run, key)) or any(_same(a, b) for a in _listed(text, own) for b in own)
            for key, text in self.filters.items()
        )

    @property
    def filter_text(self) -> str:
        return printable(" ".join(f"{key}={values}" for key, values in self.filters.items()))

    def relabel(self, panels: list[Panel]) -> None:
        """Applies --label, which names a whole label or the name that it starts with."""
        models = {(line.config.kind, line.order): line.label for panel in panels for line in panel.lines}
        known = [*models.values(), *(panel.label for panel in panels)]
        for old in self.labels:
            if not any(old in (label, label.partition(", ")[0]) for label in known):
                raise UserError(f"Nothing in the report is called {old}. It has {'; '.join(known)}.")
        names = dict(zip(models, distinct(map(self.renamed, models.values())), strict=True))
        for panel, label in zip(panels, distinct([self.renamed(p.label) for p in panels]), strict=True):
            panel.label = label
            for line in panel.lines:
                line.label = names[line.config.kind, line.order]

    def renamed(self, label: str) -> str:
        name, comma, settings = label.partition(", ")
        return printable(self.labels.get(label, self.labels.get(name, name) + comma + settings))


def _number(text: object) -> float:
    try:
        return float(str(text))
    except ValueError:
        return math.nan


def _values(run: StoredRun, key: str) -> list[object]:
    """The values that a filter on this key matches in a run. A recording also matches its file's name."""
    if key == "tune":
        return [run.tuning.trials if run.tuning else 0]
    if key == "data.path":
        return [run.config.data.path] if hasattr(run.config.data, "path") else []
    own = [run.settings[key]] if key in run.settings else []
    return own + [run.config.data.label] * (key == "data")


def _listed(text: str, present: list[object]) -> list[object]:
    """A filter's values. As in a sweep, commas part them and brackets hold a list."""
    return [text] if text in present else _parted(text)


@cache
def _parted(text: str) -> list[object]:
    try:
        return list(yaml.safe_load(f"[{text}]"))
    except yaml.YAMLError:
        return list(text.split(","))


def _same(typed: object, stored: object) -> bool:
    if isinstance(typed, list) and isinstance(stored, list | tuple):
        return len(typed) == len(stored) and all(map(_same, typed, stored))
    return str(typed) == str(stored) or _number(typed) == _number(stored)
