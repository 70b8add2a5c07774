"""One command's work, whichever Hydra sweeper and launcher it names: train, report, list the failures."""

import copy
import shlex
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn
from hydra.types import HydraContext
from omegaconf import DictConfig, flag_override
from omegaconf.errors import OmegaConfBaseException

from gil_lightning.question.request import SWEEP_KEYS
from gil_lightning.standings.joining import Joining
from gil_lightning.store import RunFolder
from gil_lightning.store.asked import Curve, record_curves, record_goals
from gil_lightning.store.last_report import report_once
from gil_lightning.store.lock import locked
from gil_lightning.sweep.callbacks import Callbacks, job_return
from gil_lightning.sweep.configs import Configs, user_folders
from gil_lightning.sweep.grid import Expander, Grid, as_grid, experiment_grids
from gil_lightning.sweep.hydra_settings import OURS, is_ours, logging_for
from gil_lightning.sweep.launchers import launcher_executor
from gil_lightning.sweep.overrides import for_hydra, literal
from gil_lightning.sweep.point import Point
from gil_lightning.sweep.requests import TypedRequest, requests, tell_apart
from gil_lightning.utils import rules
from gil_lightning.utils.errors import UserError, describe
from gil_lightning.workers import machine
from gil_lightning.workers.executor import Executor
from gil_lightning.workers.plan import Plan, Planner
from gil_lightning.workers.pool import Pool
from gil_lightning.workers.progress import Display
from gil_lightning.workers.search import Search
from gil_lightning.workers.session import RunFailed, Session, lower_is_better

LISTED = 20
REPORTING = ("gil_lightning.report", "matplotlib.backends.backend_pdf")


@dataclass(frozen=True)
class SweepSettings:
    """The study's folder, and the number of workers."""

    study: Path
    workers: int


def sweep_settings(config: DictConfig, typed: Grid) -> SweepSettings:
    for key in SWEEP_KEYS:
        if key in typed:
            values = typed[key].values
            if not isinstance(values, list) or len(values) != 1:
                raise UserError(f"{key} takes one value, and cannot be swept.")
            config[key] = values[0]
    try:
        out, study = (rules.TEXT.check(key, config[key]) for key in ("out", "study"))
    except OmegaConfBaseException as error:
        raise UserError(f"{error.full_key} cannot be resolved: {str(error).splitlines()[0]}") from None
    if study in (".", "..") or Path(study).name != study:
        raise UserError(f"study={study} is not allowed: use a folder's name, and out=... for where it lies.")
    workers = rules.optional(rules.whole(1, 1024)).check("workers", config.workers)
    return SweepSettings(Path(out).expanduser() / study, workers or machine.usable_cores())


class Sweep:
    """The task of our Hydra plug-ins: our sweeper calls `sweep`, and any other reaches `launch`."""

    def __init__(
        self, configs: Configs, config: DictConfig, settings: SweepSettings, choices: list[str]
    ) -> None:
        self.configs, self.config, self.study = configs, config, settings.study
        self.launched: dict[RunFolder, Point] = {}  # by another sweeper
        self.expander, self.hooks = Expander(configs), Callbacks(config)
        self.workers = settings.workers if is_ours(config.hydra.launcher) else None
        executor: Executor = (
            Pool(settings.workers, machine.usable_bytes(), _environment(config), REPORTING)
            if self.workers
            else launcher_executor(configs, config, choices)
        )
        self.session = Session(
            Planner(self.study, self.workers, user_folders(config), config.hydra.launcher),
            executor,
            Display(),
            self.hooks,
        )
        self.joining = Joining[TypedRequest](self.session)

    def run(self, arguments: list[str], multirun: bool) -> int:
        """Trains, writes the report and lists the failures. Returns the exit status."""
        named = {"config": self.config, "config_name": self.configs.name}
        with logging_for(self.configs, self.config), closing(self.joining), closing(self.session):
            self.hooks.notify("on_multirun_start" if multirun else "on_run_start", **named)
            self._drive(arguments)
        try:
            self._report()
        finally:
            self.session.list_failures()
        with logging_for(self.configs, self.config):
            if multirun:
                self.hooks.notify("on_multirun_end", **named)
            else:
                self.hooks.notify("on_run_end", job_return=self.hooks.last, **named)
        return 1 if self.session.failures else 0

    def sweep(self, arguments: list[str]) -> None:
        """Trains the runs of a grid, and those that its questions ask for."""
        grids = experiment_grids(as_grid(arguments), self.config.hydra.sweeper)
        for grid in grids:
            if "goal" in grid and (not isinstance(goals := grid["goal"].values, list) or len(goals) > 1):
                raise UserError("goal takes one value, and cannot be swept. Type the command once for each.")
        asked = self.joining.admit(requests(self.expander.points(grids), self.configs.flags))
        plain = [request for request in asked if not request.chooses_runs]
        if not (questions := [request for request in asked if request.chooses_runs]):
            self._add(plain).announce(self.study, self.workers)
            self.joining.record()
            return self.session.finish()
        tell_apart(questions)
        search = Search(questions, self.session)
        self._add(plain)
        self.joining.record((one.request, one.question) for one in search.open)
        print(f"{self.study}: {search.heading}.", flush=True)
        search.run()

    def launch(self, job_overrides: Sequence[Sequence[str]]) -> list[JobReturn]:
        """Trains the runs that another sweeper chose, and returns each one's score."""
        grids = [as_grid(list(overrides)) for overrides in job_overrides]
        for key in (key for key in SWEEP_KEYS if any(key in grid for grid in grids)):
            raise UserError(f"{key} takes one value, and cannot be swept.")
        points = self.expander.points(grids)
        if any(point.chooses_runs for point in points):
            raise UserError("auto and tune need hydra/sweeper=study, since they choose the runs themselves.")
        if not self.config.hydra.sweeper._target_.endswith(".BasicSweeper"):  # it may steer by the scores
            points = list(map(_as_trial, points))
        folders = [self.session.planner.planned(point.run()).folder for point in points]
        self.launched |= zip(folders, points, strict=True)
        self.session.display.open_ended = True
        self._add(requests(points, self.configs.flags)).announce(self.study, self.workers)
        Path(self.config.hydra.sweep.dir).mkdir(parents=True, exist_ok=True)  # for the sweeper's own files
        self.session.finish()
        return list(map(job_return, map(self.session.outcome, folders), job_overrides))

    def _add(self, plain: list[TypedRequest]) -> Plan:
        """Starts the runs of a typed grid, and stores its goal and how it was typed."""
        runs = [[point.run() for point in request.points] for request in plain]
        goals = [str(request.search.goal_for(own[0])) for request, own in zip(plain, runs, strict=True)]
        words = [request.arguments({}) for request in plain]
        self.session.planner.say_once([line for request in plain for line in request.warnings])
        plan = self.session.add(run for own in runs for run in own)
        if firsts := [self.session.planner.planned(own[0]).run for own in runs]:
            record_goals(self.study, list(zip(firsts, goals, strict=True)))
            record_curves(self.study, list(map(Curve, firsts, words)))
        return plan

    def _drive(self, arguments: list[str]) -> None:
        config = copy.deepcopy(self.config)
        with flag_override(config.hydra, "readonly", False):
            if not is_ours(config.hydra.sweeper):  # a copy would read ${now:...} off the clock again
                config.hydra.sweep.dir = literal(str(self.config.hydra.sweep.dir))
            config.hydra.launcher = {"_target_": f"{OURS}WorkerLauncher"}  # which hands on to the named one
        context = HydraContext(self.configs.loader, self.hooks)  # type: ignore[arg-type]
        axes = [for_hydra(text) for text in arguments if text.lstrip("+").partition("=")[0] not in SWEEP_KEYS]
        try:
            plugins = Plugins.instance()
            plugins.instantiate_sweeper(hydra_context=context, task_function=self, config=config).sweep(axes)  # type: ignore[arg-type]
        except RunFailed:
            pass  # the sweeper gave up, and the failures are listed
        except Exception as error:
            if is_ours(config.hydra.sweeper) or isinstance(error, UserError | OSError):
                raise
            name = config.hydra.runtime.choices["hydra/sweeper"]
            raise UserError(f"hydra/sweeper={name} stopped: {' '.join(describe(error).split())}") from None

    def _report(self) -> None:
        folders, runs = list(self.session.runs), self.session.runs.values()
        if all(run.settings().get("scored_on") == "validation" for run in runs):
            return self._list_trials()
        names = {folder.path.name for folder in folders}

        def report() -> None:
            from gil_lightning.report import write_report

            write_report(self.study, only=names, typed=runs, entered=self.joining.keys).show()

        with locked(self.study):
            report_once(
                self.study,
                (sorted(names), sorted({repr(run.data) for run in runs}), self.joining.keys),
                report,
            )
        if len(folders) == 1:
            print(f"Run folder: {self.study / 'runs' / folders[0].path.name}")

    def _list_trials(self) -> None:
        results = self.session.results
        ranked = sorted(results, key=lambda folder: (lower_is_better(results[folder]), folder.path.name))
        if ranked:
            print("Runs scored on validation go into no report. The best of them, where lower is better:")
        for folder in ranked[:LISTED]:
            print(f"{lower_is_better(results[folder]):10.4g}  {folder.path.name}")
        if ranked and (best := self.launched.get(ranked[0])):
            [request] = requests([best], self.configs.flags)
            words = best.but(request.reserving()).overrides(without=["scored_on"])
            command = shlex.join(["python", "-m", "gil_lightning", *self.configs.flags, *words])
            print(f"To score the best on the test data:\n{command}")


def _as_trial(point: Point) -> Point:
    """The point, scored on validation data unless the user typed otherwise."""
    if "scored_on" in point.settings:
        return point
    if point.run().kind != "trajectory":
        raise UserError(
            "data=regression has no validation data, so this sweeper would be steered by the test loss. "
            "To allow that, add scored_on=test."
        )
    return point.but({"scored_on": "validation"})


def _environment(config: DictConfig) -> dict[str, str]:
    try:
        return dict(config.hydra.job.env_set)
    except OmegaConfBaseException as error:
        raise UserError(f"{error.full_key} cannot be honoured: a worker serves many runs.") from None
