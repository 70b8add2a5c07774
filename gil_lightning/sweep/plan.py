"""A sweep's plan: every run checked, duplicates and finished runs dropped, and the rest made into jobs."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from gil_lightning.config import RunConfig
from gil_lightning.errors import UserError
from gil_lightning.store import DamagedFile, RunFolder, folder_name
from gil_lightning.store.study import check_study
from gil_lightning.sweep import cost, machine
from gil_lightning.sweep.inputs import Inputs
from gil_lightning.sweep.job import Job
from gil_lightning.sweep.progress import duration
from gil_lightning.sweep.schedule import Planned, cpu_engine, may_use_gpu, schedule

LONG_SECONDS = 3600
REMOTE_GPU_BYTES = 16 * 10**9  # assumed for a cluster's GPU, which cannot be asked from here


@dataclass(frozen=True)
class Plan:
    runs: list[Planned]
    pending: list[Planned]
    jobs: list[Job]

    def write_configs(self) -> None:
        for planned in self.pending:
            planned.folder.write_config(planned.run)

    def announce(self, study: Path, workers: int | None) -> None:
        """`workers` is None where another launcher decides."""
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


def _is_pending(planned: Planned) -> bool:
    try:
        if planned.folder.read_result() is not None:
            return False
    except DamagedFile as error:
        print(f"Warning: {error} It will be made again.")
    return True


def _check_memory(planned: Planned, available: int) -> None:
    run, shape = planned.run, planned.shape
    on_cpu = not (may_use_gpu(run) and run.accelerator == "gpu")
    need = cost.data_bytes(run, shape) + on_cpu * cost.training_bytes(run, shape, cpu_engine(run))
    if need > available:
        raise UserError(
            f"model={run.model.name} with n_seq={run.n_seq} and {shape.steps:,} steps needs about "
            f"{need / 1e9:,.1f} GB, and {available / 1e9:,.1f} GB is free. Attention and DTW grow with the "
            "square of the length: lower data.steps, or else n_seq or the model's size."
        )


def make_plan(configs: list[RunConfig], study: Path, workers: int | None, search_path: list[str]) -> Plan:
    """Writes nothing. `workers` is None when the jobs may run on other machines."""
    inputs, available, runs = Inputs(print), machine.usable_bytes(), {}
    for config in configs:
        cpu_engine(config)
        run, shape = inputs.checked(config)
        name = folder_name(run)
        runs[name] = Planned(run, shape, RunFolder(study.absolute() / "runs" / name))
    check_study(study)
    pending = [planned for planned in runs.values() if _is_pending(planned)]
    for planned in pending if workers else ():
        _check_memory(planned, available)

    wanted = {planned.run.accelerator for planned in pending if may_use_gpu(planned.run)}
    if workers is None:
        gpus = [REMOTE_GPU_BYTES] if "gpu" in wanted else []
    else:
        gpus = machine.free_gpu_bytes(insist="gpu" in wanted) if wanted else []
    if "gpu" in wanted and not gpus:
        raise UserError("accelerator=gpu is not possible: PyTorch finds no CUDA GPU here. Use auto or cpu.")
    jobs = [replace(job, search_path=tuple(search_path)) for job in schedule(pending, gpus, workers or 1)]
    return Plan(list(runs.values()), pending, jobs)
