"""A job, which is the runs that one process trains together, and running it."""

import json
import signal
import traceback
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from gil_lightning.config import RunConfig
from gil_lightning.store import RunFolder
from gil_lightning.store.lock import Busy, locked
from gil_lightning.store.unfinished import lack_of
from gil_lightning.utils import signals
from gil_lightning.utils.errors import UserError, describe
from gil_lightning.utils.user_code import search_in, source_digest


@dataclass(frozen=True)
class Job:
    folders: tuple[str, ...]
    engine: str
    gpu: int | None
    seconds: float  # estimates
    memory: float
    search_path: tuple[str, ...] = ()  # where a user's code lies

    def encode(self) -> str:
        """The job as text that is safe in a Hydra override, whatever characters its paths have."""
        return "x" + json.dumps(asdict(self)).encode().hex()

    @staticmethod
    def decode(text: str) -> "Job":
        fields = json.loads(bytes.fromhex(text[1:]))
        return Job(**fields | {key: tuple(fields[key]) for key in ("folders", "search_path")})


def is_finished(folder: RunFolder) -> bool:
    with suppress(UserError):  # from a user's equation or score
        return lack_of(folder) is None
    return False


def _check_sources(run: RunConfig) -> None:
    function, digest = getattr(run.data, "function", None), getattr(run.data, "digest", None)
    changed = [run.model.module] * (run.model.with_present_source() != run.model)
    changed += [run.loss] * (run.present_loss_digest() != run.loss_digest)
    for name in changed + [function] * bool(function and source_digest("data.function", function) != digest):
        raise UserError(f"The source of {name} has changed since the sweep began. Type the command again.")


def note_failure(job: Job, text: str) -> None:
    """Appends `text` to the log of each of the job's runs."""
    for folder in job.folders:
        with suppress(OSError), RunFolder(Path(folder)).log.open("a", encoding="utf-8") as log:
            print(text, file=log)


def execute(
    job: Job,
    wait: bool,
    report: Callable[[float], None] = lambda share: None,
    warn: Callable[[str], None] = print,
    status: Callable[[str], None] = lambda text: None,
) -> str | None:
    """Trains what the job still lacks, and returns None or why it failed.

    The locks are the operating system's, so they end with their process and are never stale.
    """
    try:
        with ExitStack() as locks:
            folders = [RunFolder(Path(folder)) for folder in job.folders]
            for path in sorted(job.folders):
                locks.enter_context(locked(Path(path), wait))
            search_in(job.search_path)
            planned = [(folder.read_config(), folder) for folder in folders]
            _check_sources(planned[0][0])
            lacks = {folder: lack for run, folder in planned if (lack := lack_of(folder, run))}
            if runs := [(run, folder) for run, folder in planned if folder in lacks]:
                from gil_lightning.study.fit import fit

                for folder in (folder for folder, lack in lacks.items() if lack.retrain):
                    folder.set_aside()
                with signals.deferred(signal.SIGTERM):
                    fit(runs, job.engine, job.gpu, report, warn, status)
    except Busy:
        raise
    except (Exception, SystemExit) as error:
        note_failure(job, traceback.format_exc())
        return describe(error)
    return None
