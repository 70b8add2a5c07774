"""Our sweeper and launcher. Every Hydra program on the machine imports this, so it imports nothing heavy."""

from collections.abc import Sequence
from typing import Any

from hydra.core.utils import JobReturn, JobStatus
from hydra.plugins.launcher import Launcher
from hydra.plugins.sweeper import Sweeper


class StudySweeper(Sweeper):
    def __init__(self, **_: Any) -> None:
        """Its settings are read from the config."""

    def setup(self, *, hydra_context: Any, task_function: Any, config: Any) -> None:
        self.given = hydra_context, task_function, config

    def sweep(self, arguments: list[str]) -> int:
        from gil_lightning.sweep.sweeper import sweep

        return sweep(*self.given, arguments)


class WorkerLauncher(Launcher):
    def setup(self, *, hydra_context: Any, task_function: Any, config: Any) -> None:
        self.config = config

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Sequence[JobReturn]:
        from gil_lightning.sweep.launchers import run_on_workers

        failures = run_on_workers(job_overrides, self.config.workers)
        return [JobReturn(status=JobStatus.COMPLETED, _return_value=failure) for failure in failures]
