"""Running jobs through a Hydra launcher other than ours."""

import os
import signal
import time
from collections.abc import Iterator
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
from gil_lightning.sweep.executor import Event
from gil_lightning.sweep.job import Job, execute
from gil_lightning.sweep.overrides import literal, quote
from gil_lightning.utils.errors import Stopped, UserError, describe

POLL_SECONDS = 0.5


def run_task(config: DictConfig) -> str | None:
    """What a launcher calls. SIGTERM saves, and then goes to the launcher."""
    while True:
        try:
            return execute(Job.decode(config.job), wait=True)
        except Stopped as stop:
            signal.raise_signal(stop.signal)  # submitit carries on, until the job is requeued or killed


def _failure(returned: JobReturn) -> str | None:
    try:
        return returned.return_value
    except Exception as error:
        return describe(error) if returned.status == JobStatus.FAILED else "It ended without a result."


class Launched:
    """Any launcher. It returns only when all the jobs that it was given have ended."""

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


class Submitted(Launched):
    """submitit's launchers, whose own `launch` neither returns early nor outlasts a cancelled job."""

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
        """As one job array. The launcher itself is the function that a task calls, and that requeues it."""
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


def launched(configs: Configs, config: DictConfig, choices: list[str]) -> Launched:
    """`choices` selects the config groups again where a job runs."""
    submits = config.hydra.launcher._target_.startswith("hydra_plugins.hydra_submitit_launcher.")
    return (Submitted if submits else Launched)(configs, config, choices)
