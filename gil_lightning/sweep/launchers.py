"""Running jobs through a Hydra launcher other than ours."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from hydra.core.plugins import Plugins
from hydra.core.singleton import Singleton
from hydra.core.utils import JobReturn, JobStatus
from hydra.types import HydraContext
from omegaconf import DictConfig

from gil_lightning.sweep.callbacks import Callbacks
from gil_lightning.sweep.configs import Configs
from gil_lightning.sweep.overrides import literal, quote
from gil_lightning.utils import signals
from gil_lightning.utils.errors import Stopped, UserError, describe
from gil_lightning.workers.executor import Event
from gil_lightning.workers.job import Job, execute

POLL_SECONDS = 0.5


def _requeue_signal() -> int | None:
    """The signal on which submitit requeues this process, or None if submitit does not handle one."""
    if "SUBMITIT_FOLDER" not in os.environ:
        return None
    from submitit import JobEnvironment

    number = JobEnvironment._usr_sig()
    return number if callable(signal.getsignal(number)) else None


@contextmanager
def _saving_before_exit() -> Iterator[list[BaseException]]:
    """Lets submitit requeue the job at once, but holds back its exit until the work is saved.

    Its handler raises SystemExit wherever the job happens to be, which would count as the run's failure.
    The list holds what the handler has raised.
    """
    held: list[BaseException] = []
    if (number := _requeue_signal()) is None:
        yield held
        return
    requeue: Any = signal.getsignal(number)

    def handler(number: int, frame: Any) -> None:
        try:
            requeue(number, frame)
        except BaseException as ending:  # the exit, or the error of a job that is requeued no more
            held.append(ending)
            signals.request_stop(number)

    signal.signal(number, handler)
    try:
        yield held
    finally:
        signal.signal(number, requeue)
        if held:
            raise held[0] from None


def run_task(config: DictConfig) -> str | None:
    """Runs one job for a launcher, and returns None or why it failed. A signal saves the work first."""
    with _saving_before_exit() as held:
        while True:
            try:
                return execute(Job.decode(config.job), wait=True)
            except Stopped as stop:
                if held:
                    raise
                signal.raise_signal(stop.signal)  # submitit ignores SIGTERM, and the job goes on


def _failure(returned: JobReturn) -> str | None:
    try:
        return returned.return_value
    except Exception as error:
        return describe(error) if returned.status == JobStatus.FAILED else "It ended without a result."


class LauncherExecutor:
    """Runs jobs through any Hydra launcher. Its `launch` returns only when all of them have ended."""

    def __init__(self, configs: Configs, config: DictConfig, choices: list[str]) -> None:
        context = HydraContext(configs.loader, Callbacks())  # type: ignore[arg-type]
        self.launcher: Any = Plugins.instance().instantiate_launcher(context, run_task, config)
        self.common = [*choices, *(f"{key}={quote(literal(str(config[key])))}" for key in ("out", "study"))]
        self.config, self.count = config, 0
        self.queue: list[Job] = []

    def expect(self, runs: int) -> None:
        pass

    def add(self, jobs: list[Job]) -> None:
        self.queue += jobs

    def poll(self) -> Iterator[Event]:
        jobs, self.queue = self.queue, []
        yield from (Event(job, "started") for job in jobs)
        yield from self._launch(jobs, [[*self.common, f"+job={job.encode()}"] for job in jobs])
        self.count += len(jobs)

    def _launch(self, jobs: list[Job], overrides: list[list[str]]) -> Iterator[Event]:
        for job, returned in zip(jobs, self.launcher.launch(overrides, self.count), strict=True):
            yield Event(job, "ended", _failure(returned))

    def close(self) -> None:
        pass


class SubmititExecutor(LauncherExecutor):
    """Runs jobs through submitit. Its own launcher waits for all jobs, and fails if one is cancelled."""

    def __init__(self, configs: Configs, config: DictConfig, choices: list[str]) -> None:
        super().__init__(configs, config, choices)
        self.submitted: dict[Job, Any] = {}

    def _launch(self, jobs: list[Job], overrides: list[list[str]]) -> Iterator[Event]:
        from submitit.core.utils import UncompletedJobError

        if jobs:
            rest = " On a cluster, they go on if this command stops." * (self.count == 0)
            yield Event(jobs[0], "note", f"Submitting jobs: {len(jobs)}.{rest}")
            self.submitted |= zip(jobs, self._submit(overrides), strict=True)
        time.sleep(POLL_SECONDS)
        for job in [job for job, task in self.submitted.items() if task.done()]:
            task = self.submitted.pop(job)
            try:
                failure = _failure(task.results()[0])
            except UncompletedJobError:
                failure = f"Job {task.job_id} ended without a result ({task.state}); see {task.paths.stderr}."
                yield Event(job, "ended", failure, is_final=True)
            else:
                yield Event(job, "ended", failure)

    def _submit(self, overrides: list[list[str]]) -> list[Any]:
        """Submits one job array. Each task calls the launcher, whose `checkpoint` lets it be requeued."""
        from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf
        from submitit import AutoExecutor
        from submitit.core.utils import FailedJobError

        sweep = self.config.hydra.sweep
        Path(sweep.dir).mkdir(parents=True, exist_ok=True)
        if "mode" in sweep:
            os.chmod(sweep.dir, int(str(sweep.mode), 8))
        cluster = "slurm" if self.config.hydra.launcher._target_.endswith("SlurmLauncher") else "local"
        general = {field.name for field in fields(BaseQueueConf)}
        settings = {k if k in general else f"{cluster}_{k}": v for k, v in self.launcher.params.items()}
        requeues = {key: settings.pop(key) for key in list(settings) if key.endswith("max_num_timeout")}
        executor = AutoExecutor(settings.pop("submitit_folder"), cluster, **requeues)
        executor.update_parameters(**settings)
        state = Singleton.get_state()
        calls = [(one, "hydra.sweep.dir", n, str(n), state) for n, one in enumerate(overrides, self.count)]
        try:
            return executor.map_array(self.launcher, *zip(*calls, strict=True))
        except FailedJobError as error:
            raise UserError(f"The jobs could not be submitted: {' '.join(str(error).split())}") from None


def launcher_executor(configs: Configs, config: DictConfig, choices: list[str]) -> LauncherExecutor:
    """The executor for the config's launcher. `choices` selects the config groups again in each job."""
    submits = config.hydra.launcher._target_.startswith("hydra_plugins.hydra_submitit_launcher.")
    return (SubmititExecutor if submits else LauncherExecutor)(configs, config, choices)
