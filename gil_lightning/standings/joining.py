"""Running models on the league's data, where one that cannot take some of them skips those."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Generic, TypeVar

from gil_lightning.config import ModelConfig, RunConfig
from gil_lightning.question.question import Question
from gil_lightning.question.request import Request
from gil_lightning.question.results import curve_key
from gil_lightning.standings.entries import Entry, record_entries
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.rules import AUTO, values_of
from gil_lightning.workers.session import Session

EXPERIMENTS = ("league", "league_short")
R = TypeVar("R", bound=Request)


class Joining(Generic[R]):
    """The requests of one command or call. It keeps those that are for the league as the study's entries."""

    def __init__(self, session: Session) -> None:
        self.session, self.planner = session, session.planner
        self.entries: list[Entry] = []
        self._refused: list[tuple[R, str]] = []
        self._admitted: list[R] = []
        self._opened: dict[str, ModelConfig] = {}  # each model with its digest, by the model as it was asked
        self._began = time.time(), _cpu_seconds()

    @property
    def keys(self) -> list[str]:
        return [entry.key for entry in self.entries]

    def admit(self, requests: Sequence[R]) -> list[R]:
        """The requests that can run. Raises if a user's model, or every model, can take none of the data."""
        if not any(request.in_league for request in requests):
            return list(requests)
        for request in requests:
            if request.in_league and (refusal := self._refusal(request.run_with({}))):
                self._refused.append((request, refusal))
            else:
                self._admitted.append(request)
        by_model = defaultdict(list)
        for request, refusal in self._refused:
            model = request.run_with({}).model
            if not self._admitted or (model.module and repr(model) not in self._opened):
                raise UserError(refusal)
            by_model[model.name].append((request.run_with({}).data.label, refusal))
        for name, own in by_model.items():
            data = own[0][0] + f" and {len(own) - 1} other data" * (len(own) > 1)
            self.session.display.say(f"Skipping {name} on {data}: {own[0][1]}")
        return self._admitted

    def record(self, questions: Iterable[tuple[Request, Question]] = ()) -> None:
        """Stores the entries, given the question of each request that has one."""
        grids = {id(request): question.grid for request, question in questions}
        for request, refusal in [*((request, "") for request in self._admitted), *self._refused]:
            if request.system:
                entry = self._entry(request, refusal)
                self.entries.append(replace(entry, grid=grids.get(id(request))))
        if self.entries:
            record_entries(self.planner.study, self.entries)

    def close(self) -> None:
        """Stores the failures and the CPU time. Call it once the session's workers have ended."""
        if not self.entries:
            return
        session, (began, cpu_seconds) = self.session, self._began
        failures = {curve_key(session.runs[folder]): why for folder, why in session.failures.items()}
        entries = [replace(entry, failed=failures.get(entry.key, "")) for entry in self.entries]
        has_trained = any(folder.path.stat().st_mtime > began for folder in session.results)
        record_entries(self.planner.study, entries, (_cpu_seconds() - cpu_seconds) * has_trained)

    def _refusal(self, run: RunConfig) -> str:
        """Why the model cannot take the data, or else the empty text. A fault of the data is raised."""
        self.planner.inputs.summary(run.data).check(run.sampling)
        try:
            opened = self.planner.planned(run).run
            if not self.planner.has_trained(opened):  # trying it out imports torch
                self.planner.inputs.try_out(opened)
        except UserError as error:
            return str(error)
        self._opened[repr(run.model)] = opened.model
        return ""

    def _entry(self, request: R, refusal: str) -> Entry:
        run = asked = request.run_with({})
        if refusal:
            summary = self.planner.inputs.summary(run.data)
            model = self._opened.get(repr(run.model), run.model)
            run = replace(summary.resolved(run), data=summary.config, model=model)
        else:
            run = self.planner.planned(run).run
        run = replace(run, model=replace(run.model, options=asked.model.options))  # one model on all data
        if request.unit == "points":  # a search's first run has no amount yet
            run = replace(run, n_points=run.n_points or run.warm_up + 2)
        search = {k: v for k, v in values_of(request.search).items() if k not in ("max_n", "max_seeds")}
        search["goal"] = str(request.search.goal_for(run))
        return Entry(request.system, run, search, tuple(s for s in request.seeds if s != AUTO), None, refusal)


def _cpu_seconds() -> float:
    """Of this process, and of its children that have ended."""
    return sum(os.times()[:4])
