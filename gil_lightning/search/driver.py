"""Answering a sweep's questions: training what they ask for, until none asks for more."""

import math
from collections.abc import Sequence
from functools import partial

from gil_lightning.config import RunConfig
from gil_lightning.search.question import TUNING_SIZES, Question, questions
from gil_lightning.store import Result, read_study
from gil_lightning.store.run import RunFolder
from gil_lightning.store.tuning import Tuning
from gil_lightning.sweep.overrides import MAX_RUNS, as_text, too_many
from gil_lightning.sweep.point import Point
from gil_lightning.workers.schedule import Planned
from gil_lightning.workers.session import Session


class Search:
    def __init__(self, points: Sequence[Point], session: Session, flags: Sequence[str] = ()) -> None:
        """Checks everything, and writes nothing."""
        self.session, study = session, session.planner.study
        self.asked: list[RunConfig] = [point.run() for point in points if not point.search.is_wanted]
        searching = [point for point in points if point.search.is_wanted]
        trials = {repr(p.but({"seed": 0, "n_seq": 1}).overrides()): p.search.tune for p in searching}
        if len(points) + len(TUNING_SIZES) * sum(trials.values()) > MAX_RUNS:
            raise too_many(f"Tuning with {sum(trials.values()):,} trials in all")
        self.open = questions(searching, session.planner, flags)
        stored = read_study(study)[0] if (study / "runs").is_dir() else []
        self.in_study = {run.config.n_seq for run in stored}
        self.tunings: dict[Question, Tuning] = {}
        self.awaited: dict[Question, set[RunFolder]] = {}

    @property
    def heading(self) -> str:
        limits, tune = [q.limit for q in self.open if q.is_auto], max(q.search.tune for q in self.open)
        parts = [f"tuning with {tune} trial{'s' * (tune > 1)}"] * bool(tune)
        parts += [f"searching for N up to {max(limits)}"] if limits else []
        return f"{' and '.join(parts)}, for {len(self.open)} model{'s' * (len(self.open) > 1)}"

    def run(self) -> None:
        """No question waits for another. One that needs a run which failed stays open."""
        self.session.display.open_ended = True
        while True:
            self.open = [question for question in self.open if not self._settles(question)]
            if self.asked:
                self.session.add(self.asked)
                self.asked = []
            elif self.session.is_busy:
                self.session.wait()
            else:
                return

    def _ask(self, question: Question, planned: Planned) -> Result | None:
        if planned.folder not in self.session.runs:
            self.asked.append(planned.run)
        if (result := self.session.results.get(planned.folder)) is None:
            self.awaited[question].add(planned.folder)
        return result

    def _settles(self, question: Question) -> bool:
        awaited = self.awaited.get(question)
        if awaited and self.session.results.keys().isdisjoint(awaited):
            return False
        self.awaited[question], ask = set(), partial(self._ask, question)
        if (recipe := question.recipe(ask)) is None:
            return False
        say = self.session.display.say
        if question.is_tuned and question not in self.tunings:
            tuning = self.tunings[question] = question.record(recipe)
            tuning.write(self.session.planner.study)
            chosen = " ".join(f"{key}={as_text(value)}" for key, value in tuning.recipe.items())
            say(f"{question.label}: tuned to {chosen}")
        needed = question.needed(recipe, ask, self.in_study)
        if needed is None:
            return not question.is_auto
        end = (
            f"max_n={question.limit}"
            if question.limit == question.search.max_n
            else "all that the recordings allow"
        )
        if math.isinf(needed):
            say(f"{question.label}: the goal is missed at N = {question.limit}, which is {end}.")
        else:
            doubt = f", which is {end}, so no larger N confirms it" * (needed == question.limit)
            say(f"{question.label}: the goal holds from N = {needed}{doubt}.")
        return True
