"""Handing jobs to a Hydra launcher, and what ours does with them."""

from collections.abc import Sequence

from hydra.core.utils import JobStatus
from hydra.plugins.launcher import Launcher
from omegaconf import DictConfig

from gil_lightning.sweep import machine
from gil_lightning.sweep.job import Job
from gil_lightning.sweep.overrides import literal, quote
from gil_lightning.sweep.pool import Pool
from gil_lightning.sweep.progress import Display


def launch(launcher: Launcher, jobs: list[Job], config: DictConfig) -> dict[Job, str]:
    """Returns why each failed job failed."""
    place = [f"{key}={quote(literal(str(config[key])))}" for key in ("out", "study")]
    returns = launcher.launch([[*place, f"+job={job.encode()}"] for job in jobs], initial_job_idx=0)
    outcomes = [r.return_value if r.status == JobStatus.COMPLETED else repr(r._return_value) for r in returns]
    return {job: outcome for job, outcome in zip(jobs, outcomes, strict=True) if outcome}


def run_on_workers(job_overrides: Sequence[Sequence[str]], workers: int | None) -> list[str | None]:
    """Why each job failed, or None. Unlike other launchers, this composes no config for a job."""
    jobs = [Job.decode(overrides[-1].removeprefix("+job=")) for overrides in job_overrides]
    with Display(jobs).shown() as display:
        failures = Pool(jobs, workers or machine.usable_cores(), machine.usable_bytes(), display).run()
    return [failures.get(job) for job in jobs]
