"""Handing jobs to a Hydra launcher, and what ours does with them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from unittest.mock import patch

from hydra.core.utils import JobReturn, JobStatus
from hydra.plugins.launcher import Launcher
from omegaconf import DictConfig

from gil_lightning.errors import UserError
from gil_lightning.sweep import machine
from gil_lightning.sweep.job import Job
from gil_lightning.sweep.overrides import literal, quote
from gil_lightning.sweep.pool import Pool
from gil_lightning.sweep.progress import Display


@contextmanager
def _waiting_for_every_submitted_job() -> Iterator[None]:
    """Hydra's submitit launcher would stop waiting at the first job that is cancelled or killed."""
    from submitit import Job as Submitted
    from submitit.core.utils import FailedJobError, UncompletedJobError

    def results(job: Submitted) -> list[JobReturn]:
        try:
            return original(job)
        except UncompletedJobError:
            reason = f"Job {job.job_id} ended without a result ({job.state}); see {job.paths.stderr}."
            return [JobReturn(status=JobStatus.COMPLETED, _return_value=reason)]

    original = Submitted.results
    try:
        with patch.object(Submitted, "results", results):
            yield
    except FailedJobError as error:
        raise UserError(f"The jobs could not be submitted: {' '.join(str(error).split())}") from None


def launch(launcher: Launcher, jobs: list[Job], config: DictConfig) -> dict[Job, str]:
    """Returns why each failed job failed."""
    place = [f"{key}={quote(literal(str(config[key])))}" for key in ("out", "study")]
    submits = "submitit" in config.hydra.launcher._target_
    if submits:
        print(f"Submitting jobs: {len(jobs)}. On a cluster, they go on if this command stops.", flush=True)
    with _waiting_for_every_submitted_job() if submits else nullcontext():
        returns = launcher.launch([[*place, f"+job={job.encode()}"] for job in jobs], initial_job_idx=0)
    outcomes = [r.return_value if r.status == JobStatus.COMPLETED else repr(r._return_value) for r in returns]
    return {job: outcome for job, outcome in zip(jobs, outcomes, strict=True) if outcome}


def run_on_workers(job_overrides: Sequence[Sequence[str]], workers: int | None) -> list[str | None]:
    """Why each job failed, or None. Unlike other launchers, this composes no config for a job."""
    jobs = [Job.decode(overrides[-1].removeprefix("+job=")) for overrides in job_overrides]
    with Display(jobs).shown() as display:
        failures = Pool(jobs, workers or machine.usable_cores(), machine.usable_bytes(), display).run()
    return [failures.get(job) for job in jobs]
