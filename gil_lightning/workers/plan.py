"""A sweep's plan: every run checked, duplicates and finished runs dropped, and the rest made into jobs."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gil_lightning.config import RunConfig
from gil_lightning.store import RunFolder, folder_name
from gil_lightning.store.study import finished_runs
from gil_lightning.store.unfinished import lack_of, of_other_trajectories, remakes
from gil_lightning.utils.errors import GPU_FAILED, UserError
from gil_lightning.workers import machine
from gil_lightning.workers.cost import GPU_START_SECONDS, check_memory, is_fitted
from gil_lightning.workers.estimates import Estimates
from gil_lightning.workers.gpus import Gpus
from gil_lightning.workers.inputs import Inputs
from gil_lightning.workers.job import Job
from gil_lightning.workers.progress import duration
from gil_lightning.workers.schedule import Costed, Planned, may_use_gpu, schedule

LONG_SECONDS = 3600


@dataclass(frozen=True)
class Plan:
    runs: list[Planned]
    pending: list[Planned]
    jobs: list[Job]
    outdated: list[RunFolder]  # of the study's other runs

    def write_configs(self) -> None:
        for folder in self.outdated:
            folder.set_aside()
        for planned in self.pending:
            planned.folder.write_config(planned.run)

    def announce(self, study: Path, workers: int | None) -> None:
        """Prints how many runs are left, and on which engines. `workers` is None under another launcher."""
        total, left = len(self.runs), len(self.pending)
        engines: Counter[str] = Counter()
        for job in self.jobs:
            engines[job.engine + ("" if job.gpu is None else f" on GPU {job.gpu}")] += len(job.folders)
        using = ", ".join(name if len(engines) == 1 else f"{name} for {n}" for name, n in engines.items())
        rest = f"{left} to train (engine: {using})" if left else "nothing to train"
        print(f"{study}: {total} run{'s' * (total != 1)}, {total - left} finished, {rest}.", flush=True)
        if self.jobs and workers:
            seconds = max(self.jobs[0].seconds, sum(job.seconds for job in self.jobs) / workers)
            if seconds > LONG_SECONDS:
                print(
                    f"This will take roughly {duration(seconds)}. Fewer epochs or a lower data.steps would "
                    "shorten it. Ctrl-C saves, and the same command continues.",
                    flush=True,
                )


class Planner:
    """Checks runs and makes jobs of them. Each input is opened once, and each model measured once."""

    def __init__(
        self,
        study: Path,
        workers: int | None,
        search_path: list[str],
        launcher: Mapping[str, Any] | None = None,
        say: Callable[[str], None] = print,
    ) -> None:
        """`workers` is None when the jobs may run on other machines, by a `launcher` with these settings."""
        self.study, self.workers, self.search_path = study, workers, tuple(search_path)
        self.say, self._said = say, set[str]()
        earlier = [run.config for run in finished_runs(study)]
        self._trained = {repr((run.model, run.data)) for run in earlier}
        self.inputs = Inputs(say, earlier)
        self.estimates = Estimates(lambda line: self.say_once([line]))
        self._planned: dict[str, Planned] = {}
        self._compared: set[str] = set()
        self.gpus = Gpus(None if workers else launcher or {}, print)
        self._members: dict[str, Costed] = {}  # of every job so far, by folder

    def has_trained(self, run: RunConfig) -> bool:
        """Whether the study held a finished run of this model on this data when the command began."""
        return repr((run.model, run.data)) in self._trained

    def say_once(self, lines: Iterable[str]) -> None:
        for line in lines:
            if line not in self._said:
                self._said.add(line)
                self.say(line)

    def planned(self, config: RunConfig) -> Planned:
        """The run with the digests of what it reads, its sizes and its folder."""
        if (key := repr(config)) not in self._planned:  # a search asks for a run until it has finished
            self._planned[key] = self._checked(config)
        return self._planned[key]

    def _checked(self, config: RunConfig) -> Planned:
        if is_fitted(config) and (config.engine == "packed" or config.accelerator == "gpu"):
            self.say_once(
                ["Warning: recipe=fit trains on the CPU. A GPU and engine=packed need recipe=paper."]
            )
        if config.trains_network and config.engine == "fused" and config.accelerator == "gpu":
            raise UserError(
                "engine=fused runs on the CPU only. With accelerator=gpu, use auto, packed or torch."
            )
        run, shape = self.inputs.checked(config)
        return Planned(run, shape, RunFolder(self.study.absolute() / "runs" / folder_name(run)))

    def plan(self, configs: list[RunConfig], expect: Callable[[int], None] = lambda runs: None) -> Plan:
        """Makes jobs of the unfinished runs. `expect` is told their number before any model is measured."""
        runs = list({planned.folder: planned for planned in map(self.planned, configs)}.values())
        lacks = {planned.folder: lack for planned in runs if (lack := lack_of(planned.folder, planned.run))}
        pending = [planned for planned in runs if planned.folder in lacks]
        outdated = self._outdated_beside(runs)
        for warning in remakes(lacks.values()):
            print(f"Warning: {warning}")
        available = machine.usable_bytes() if self.workers else math.inf
        for planned in pending:  # before torch is imported
            check_memory(planned.run, planned.shape, 0, available)
        for planned in pending:
            self.inputs.try_out(planned.run)
        expect(len(pending))
        insist = any(p.run.accelerator == "gpu" and may_use_gpu(p.run) for p in pending)
        gpus = self.gpus.free_bytes(insist, could_help=False) if pending else {}
        members = [Costed(p.folder, self.estimates.on_cpu(p.run, p.shape, available)) for p in pending]
        for _, cost in members:
            if not (cost.run.accelerator == "gpu" and may_use_gpu(cost.run)):
                check_memory(cost.run, cost.shape, cost.training_bytes, available)
        movable = [cost for _, cost in members if may_use_gpu(cost.run)]
        is_long = sum(cost.seconds for cost in movable) > GPU_START_SECONDS
        if not gpus and (is_long or any(cost.engine == "packed" for cost in movable)):  # asking takes seconds
            gpus = self.gpus.free_bytes(insist, could_help=True)
        self._members |= {str(member.folder.path): member for member in members}
        jobs = self._placed(schedule(members, self.estimates.on_gpu, gpus, self.workers))
        return Plan(runs, pending, jobs, outdated)

    def _outdated_beside(self, runs: list[Planned]) -> list[RunFolder]:
        """The study's other runs of these equations, which a report would mix with the new ones."""
        sources = {repr(p.run.data): p.run.data for p in runs if repr(p.run.data) not in self._compared}
        self._compared.update(sources)
        found = {*of_other_trajectories(self.study.absolute(), sources.values())} - {p.folder for p in runs}
        if found:
            print(
                f"Warning: {len(found)} other runs of this study were trained on trajectories that their "
                "equation no longer gives. They count as missing until their sweep is typed again."
            )
        return list(found)

    def again(self, job: Job, failure: str) -> list[Job]:
        """The jobs that give the unfinished runs of a failed one another chance."""
        left = [member for member in map(self._members.__getitem__, job.folders) if lack_of(member.folder)]
        if job.gpu is not None and left and left[0].cost.run.accelerator == "auto":
            self.gpus.failed(job.gpu, failure)
            return self._placed(schedule(left, self.estimates.on_gpu, {}, self.workers))
        if len(job.folders) == 1 or failure.startswith(GPU_FAILED):
            return []
        seconds = job.seconds / len(job.folders)  # one run may be at fault, so each goes alone
        return [replace(job, folders=(str(member.folder.path),), seconds=seconds) for member in left]

    def _placed(self, jobs: list[Job]) -> list[Job]:
        return [replace(job, search_path=self.search_path) for job in jobs]
