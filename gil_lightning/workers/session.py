"""Training runs as they are asked for: planning them, handing them to an executor, and following them."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from gil_lightning.config import RunConfig
from gil_lightning.scores import score_named
from gil_lightning.store import RunFolder
from gil_lightning.store.result import Result
from gil_lightning.workers.executor import Event, Executor
from gil_lightning.workers.job import is_finished
from gil_lightning.workers.plan import Plan, Planner
from gil_lightning.workers.progress import Display


class RunFailed(Exception):
    """The outcome of a run that has no result."""


class Listener:
    """Is told when each run starts and ends. This one does nothing."""

    def run_started(self, run: RunConfig, folder: RunFolder) -> None:
        pass

    def run_ended(self, folder: RunFolder, outcome: float | RunFailed) -> None:
        pass


def lower_is_better(result: Result) -> float:
    """The score that its data is ranked by, as a Hydra job's return value. A share becomes what it lacks."""
    if not result.dtw:
        loss = result.metrics.get("test_loss")
        return float("inf") if loss is None else loss
    score = score_named(result.config.rank_by)
    return 1 - score.of(result) if score.share else score.of(result)


class Session:
    """The runs of one command or call, with the result or the failure of each that has ended."""

    def __init__(
        self, planner: Planner, executor: Executor, display: Display, hooks: Listener | None = None
    ) -> None:
        self.planner, self.executor, self.display = planner, executor, display
        self.hooks = hooks or Listener()
        self.runs: dict[RunFolder, RunConfig] = {}
        self.results: dict[RunFolder, Result] = {}
        self.failures: dict[RunFolder, str] = {}

    @property
    def under_way(self) -> int:
        """The number of runs that have not ended."""
        return len(self.runs) - len(self.results) - len(self.failures)

    def add(self, runs: Iterable[RunConfig]) -> Plan:
        plan = self.planner.plan(list(runs), self.executor.expect)
        plan.write_configs()
        pending = {planned.folder for planned in plan.pending}
        for planned in plan.runs:
            self.runs[planned.folder] = planned.run
            self.failures.pop(planned.folder, None)
            if planned.folder not in pending:
                self.hooks.run_started(planned.run, planned.folder)
                self._end(planned.folder, None)
        self.display.add(plan.jobs)
        self.executor.add(plan.jobs)
        return plan

    def wait(self) -> None:
        """Waits until a job has ended, if any is under way."""
        ended = False
        while self.under_way and not ended:
            self.display.start()
            for event in self.executor.poll():
                self._handle(event)
                ended |= event.kind == "ended"

    def finish(self) -> None:
        while self.under_way:
            self.wait()

    def outcome(self, folder: RunFolder) -> float | RunFailed:
        if folder in self.results:
            return lower_is_better(self.results[folder])
        return RunFailed(self.failures[folder])

    def close(self) -> None:
        try:
            self.executor.close()
        finally:
            self.display.close()

    def list_failures(self) -> None:
        if self.failures:
            sys.stdout.flush()
            count = f"{len(self.failures)} of {len(self.runs)}"
            print(f"\n{count} runs failed. The same command tries only those.", file=sys.stderr)
        for folder in (folder for folder in self.runs if folder in self.failures):
            log = os.path.relpath(folder.log)
            print(f"- {folder.path.name}: {self.failures[folder]}\n  Log: {log}", file=sys.stderr)

    def _handle(self, event: Event) -> None:
        folders = [RunFolder(Path(folder)) for folder in event.job.folders]
        match event.kind:
            case "started":
                for folder in folders:
                    self.hooks.run_started(self.runs[folder], folder)
            case "progress":
                self.display.advance(event.job, event.value)
            case "status":
                self.display.status(event.job, event.value)
            case "warning":
                self.display.say(f"Warning: {event.value}")
            case "note":
                self.display.say(event.value)
            case "ended":
                self.display.finish(event.job)
                again = (
                    self.planner.again(event.job, event.value) if event.value and not event.is_final else []
                )
                self.display.add(again, again=True)
                self.executor.add(again)
                for folder in folders:
                    if not any(str(folder.path) in job.folders for job in again):
                        self._end(folder, event.value)

    def _end(self, folder: RunFolder, failure: str | None) -> None:
        result = folder.read_result() if failure is None or is_finished(folder) else None
        if result is None:
            self.failures[folder] = failure or "It ended without a result."
        else:
            self.results[folder] = result
        self.hooks.run_ended(folder, self.outcome(folder))
