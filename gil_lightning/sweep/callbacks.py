"""Hydra's callbacks. To them a job is one run, and they all fire in the process of the command."""

import copy
import os
from collections.abc import Sequence
from typing import Any

from hydra.core.utils import JobReturn, JobStatus
from hydra.errors import HydraException
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf, flag_override

from gil_lightning.config import RunConfig
from gil_lightning.store import RunFolder
from gil_lightning.sweep.overrides import as_text, literal
from gil_lightning.utils.errors import UserError, describe
from gil_lightning.workers.session import Listener, RunFailed


def job_return(outcome: float | RunFailed, overrides: Sequence[str]) -> JobReturn:
    returned = JobReturn(overrides, working_dir=os.getcwd())
    returned.status = JobStatus.FAILED if isinstance(outcome, RunFailed) else JobStatus.COMPLETED
    returned.return_value = outcome
    return returned


class Callbacks(Listener):
    """Calls those of `hydra.callbacks`. Also stands for the private class of a `HydraContext`."""

    def __init__(self, config: DictConfig | None = None) -> None:
        self.config = config
        self.callbacks = []
        for name, node in config.hydra.callbacks.items() if config else ():
            try:
                self.callbacks += [instantiate(node)] if node is not None else []
            except HydraException as error:
                reason = " ".join(str(error).split("full_key")[0].split())
                raise UserError(f"hydra.callbacks.{name} cannot be built: {reason}") from None
        self.jobs: dict[RunFolder, DictConfig] = {}
        self.count = 0
        self.last: JobReturn | None = None

    def notify(self, hook: str, **arguments: Any) -> None:
        """Calls a hook of each callback. As in Hydra, ends go in reverse order, and an error is a warning."""
        for callback in self.callbacks[:: -1 if hook.endswith("_end") else 1]:
            try:
                getattr(callback, hook)(**arguments)
            except Exception as error:
                print(f"Warning: {type(callback).__name__}.{hook} raised {describe(error)}")

    def on_job_start(self, **arguments: Any) -> None:
        self.notify("on_job_start", **arguments)

    def on_job_end(self, **arguments: Any) -> None:
        self.notify("on_job_end", **arguments)

    def run_started(self, run: RunConfig, folder: RunFolder) -> None:
        if self.config is None or not self.callbacks or folder in self.jobs:
            return
        from gil_lightning.workers.job import execute

        config = self.jobs[folder] = copy.deepcopy(self.config)
        changed = run.settings(changed_only=True).items()
        with flag_override(config, "struct", False), flag_override(config.hydra, "readonly", False):
            config.update(_literal(run.as_dict()))
            config.hydra.job.num, config.hydra.job.id = self.count, str(self.count)
            config.hydra.runtime.output_dir = literal(str(folder.path))
            config.hydra.overrides.task = [
                literal(f"{k}={as_text(v)}") for k, v in changed if not k.endswith((".kind", ".digest"))
            ]
        self.count += 1
        self.on_job_start(config=config, task_function=execute)

    def run_ended(self, folder: RunFolder, outcome: float | RunFailed) -> None:
        if (config := self.jobs.pop(folder, None)) is None:
            return
        self.last = returned = job_return(outcome, list(config.hydra.overrides.task))
        returned.cfg = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        returned.hydra_cfg, returned.task_name = OmegaConf.masked_copy(config, "hydra"), config.hydra.job.name
        self.on_job_end(config=config, job_return=returned)


def _literal(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _literal(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_literal(item) for item in value]
    return literal(value) if isinstance(value, str) else value
