"""Answering questions: training the runs that they ask for, until none asks for more."""

import math
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from gil_lightning.config import RunConfig
from gil_lightning.data.summary import DataSummary
from gil_lightning.question.curves import amount_of
from gil_lightning.question.question import Question
from gil_lightning.question.request import Request
from gil_lightning.question.results import Results, curve_key
from gil_lightning.question.tuning import Candidate
from gil_lightning.store import RunFolder, read_study
from gil_lightning.store.asked import Curve, record_curves, record_goals
from gil_lightning.store.study import leading_scores
from gil_lightning.store.tuning import Tuning
from gil_lightning.utils.errors import UserError
from gil_lightning.workers.session import Session

RUNS_A_WORKER = 16  # are kept under way, by taking up more questions


@dataclass
class _Progress:
    """How far the session has come with one question."""

    request: Request
    question: Question
    chosen: Candidate | None = None
    stored: set[RunFolder] = field(default_factory=set)  # its earlier runs, which are checked first
    awaited: set[RunFolder] = field(default_factory=set)


class Search:
    """Trains the runs of several questions in one session.

    Questions are taken up data by data, as workers need them, since a worker remembers the latest true paths.
    """

    def __init__(self, requests: Sequence[Request], session: Session) -> None:
        """Builds and checks the question of each request, and writes nothing."""
        self.session, self.planner, self.study = session, session.planner, session.planner.study
        self.open = [_Progress(request, request.question(self._opened)) for request in requests]
        # Checking imports torch, which a finished search that is typed again can do without.
        self._unchecked = list(self.open)
        if not all(self.planner.has_trained(one.question.run) for one in self.open):
            self._check()
        for one in self.open:
            self.planner.say_once(one.request.warnings)
        self.results, self._read = Results(), 0
        self.tunings: list[Tuning] = []
        self._asked: list[RunConfig] = []
        self._stored: dict[str, list[RunConfig]] = defaultdict(list)
        self._earlier = read_study(self.study)[0] if (self.study / "runs").is_dir() else []
        for run in self._earlier:
            self._stored[curve_key(run.config)] += [run.config] * bool(run.result)

    @property
    def heading(self) -> str:
        questions = [one.question for one in self.open]
        trials = max(len(question.tuner.candidates) if question.tuner else 0 for question in questions)
        parts = [f"tuning with {trials} trial{'s' * (trials > 1)}"] * bool(trials)
        if grid := max((q.grid for q in questions if q.grid), key=lambda grid: grid.most, default=None):
            parts.append(f"searching up to {grid.most:,} {grid.unit}")
        data = len({repr(question.run.data) for question in questions})
        models = -(-len(questions) // data)
        count = f"{models} model{'s' * (models > 1)}" + f" on {data} sets of data" * (data > 1)
        return f"{' and '.join(parts)}, for {count}" if parts else f"training {count}"

    def run(self) -> None:
        """Trains until every question is answered. One that needs a run which failed stays in `open`."""
        record_goals(self.study, [(one.question.run, str(one.question.goal)) for one in self.open])
        leading_scores(self.study, self._earlier, [one.question.run for one in self.open])  # records rank_by
        record_curves(self.study, [self._curve(one) for one in self.open if not one.question.tuner])
        self.session.display.open_ended = True
        by_data = defaultdict(list)
        for one in self.open:
            by_data[repr(one.question.run.data)].append(one)
        waiting, self.open = deque(chain(*by_data.values())), []
        enough = RUNS_A_WORKER * (self.planner.workers or math.inf)
        while True:
            results = self.session.results.values()
            for result in [*islice(reversed(results), len(results) - self._read)][::-1]:
                self.results.add(result)
            self._read = len(results)
            self.open = [one for one in self.open if not self._advance(one)]
            while waiting and self.session.under_way + len(self._asked) < enough:
                self.open += [] if self._advance(one := waiting.popleft()) else [one]
            if self._unchecked and not all(self.planner.planned(r).folder.has_result for r in self._asked):
                self._check()
            if self._asked:
                self.session.add(self._asked)
                self._asked = []
            elif self.session.under_way:
                self.session.wait()
            else:
                return

    def _opened(self, run: RunConfig) -> tuple[RunConfig, DataSummary]:
        return self.planner.planned(run).run, self.planner.inputs.summary(run.data)

    def _check(self) -> None:
        while self._unchecked:
            one = self._unchecked.pop(0)
            self._check_largest(one.request, one.question)

    def _check_largest(self, request: Request, question: Question) -> None:
        """Plans the largest runs, so that nothing is refused after hours of training."""
        seeds = question.seeds or (0,)
        self.planner.plan([question.at(question.run, s, n) for n in question.amounts[-1:] for s in seeds])
        if question.grid:
            try:
                self.planner.plan([question.at(question.run, seeds[0], question.grid.most)])
            except UserError as error:
                raise UserError(
                    f"{error} The search may go that far, unless {request.cap} is lower."
                ) from None

    def _ask(self, runs: list[RunConfig]) -> set[RunFolder]:
        folders = {self.planner.planned(run).folder: run for run in runs}
        self._asked += [run for folder, run in folders.items() if folder not in self.session.runs]
        return set(folders)

    def _advance(self, one: _Progress) -> bool:
        """Asks for the question's next runs, and returns whether it is answered."""
        finished, question = self.session.results.keys(), one.question
        if one.awaited and finished.isdisjoint(one.awaited):
            return False
        if one.chosen is None and (chosen := question.chosen(self.results)):
            one.chosen, one.awaited = chosen, set()
            self._record(one, chosen)
            earlier = self._stored[curve_key(chosen.run)]  # they count in the report, so they count here
            one.stored = self._ask([question.at(chosen.run, run.seed, amount_of(run)) for run in earlier])
        if not all(folder in finished or folder in self.session.failures for folder in one.stored):
            return False
        one.stored, one.awaited = set(), self._ask(question.next_runs(self.results))
        if not one.awaited:
            self._say_if_capped(one)
        return not one.awaited

    def _curve(self, one: _Progress) -> Curve:
        question = one.question
        chosen = one.chosen or question.chosen(self.results)
        assert chosen is not None
        words = one.request.arguments({**one.request.data_changes, **chosen.changes})
        return Curve(chosen.run, words, question.max_seeds is not None, question.grid is not None)

    def _record(self, one: _Progress, chosen: Candidate) -> None:
        """Stores and tells what tuning chose."""
        request = one.request
        if (tuner := one.question.tuner) is None:
            if request.search.tune:
                self.session.display.say(
                    f"{request.label}: nothing to tune. model.space lists what may vary."
                )
            return
        record_curves(self.study, [self._curve(one)])
        changes, settings = {**request.data_changes, **chosen.changes}, chosen.run.settings()
        values = {key: settings[key] for key in tuner.searched if key in settings}
        examples, points = tuner.looks_at(self.planner.inputs.summary(chosen.run.data))
        tuning = Tuning(chosen.run, values, len(tuner.candidates), examples, request.command(changes), points)
        tuning.write(self.study)
        self.tunings.append(tuning)
        words = " ".join(f"{key}={'null' if value is None else value}" for key, value in values.items())
        self.session.display.say(f"{request.label}: tuned to {words or 'its own settings'}")

    def _say_if_capped(self, one: _Progress) -> None:
        """Tells of seeds whose search was ended by a setting, while the data had more to give."""
        request, grid = one.request, one.question.grid
        if request.system or not (grid and grid.is_capped and (answer := one.question.answer(self.results))):
            return
        if (curves := answer.leader) is None:  # it diverged or did not fit, which more data does not mend
            return
        if missed := len(curves.crossings) - curves.seeds_met:
            self.session.display.say(
                f"{request.label}: {missed} of {len(curves.crossings)} seeds missed the goal at "
                f"{grid.most:,} {grid.unit}. A larger {request.cap} would search on."
            )
