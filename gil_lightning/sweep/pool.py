"""Running jobs on worker processes, one a core, so that no failure stops the others."""

import multiprocessing
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import wait
from typing import Any

from gil_lightning import signals
from gil_lightning.sweep.job import Job, note_failure
from gil_lightning.sweep.progress import Display
from gil_lightning.sweep.worker import serve

SECONDS_TO_SAVE = 3.5
RETRY_SECONDS = 1.0  # after finding a job in another sweep's hands
ONE_THREAD = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")


@contextmanager
def _worker_environment() -> Iterator[None]:
    """What a starting worker inherits: one thread, and deafness to Ctrl-C."""
    before = dict(os.environ)
    os.environ.update(dict.fromkeys(ONE_THREAD, "1"))
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        os.environ.clear()
        os.environ.update(before)


class Worker:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs,))
        resource_tracker.ensure_running()  # its first start would unblock Ctrl-C
        with _worker_environment():
            self.process.start()
        theirs.close()
        self.job: Job | None = None

    def give(self, job: Job) -> None:
        self.job = job
        with suppress(ConnectionError):  # it has died, which `receive` will tell
            self.connection.send(job)

    def receive(self) -> tuple[str, Any]:
        try:
            return self.connection.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            code = self.process.exitcode or 0
            cause = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
            return "died", f"Its worker {cause}" + (", perhaps for lack of memory." if code == -9 else ".")


class Pool:
    def __init__(self, jobs: list[Job], size: int, memory: float, display: Display) -> None:
        self.size, self.memory, self.display = size, memory, display
        self.queue = list(jobs)
        self.not_before: dict[Job, float] = {}
        self.workers: list[Worker] = []
        self.failures: dict[Job, str] = {}

    def run(self) -> dict[Job, str]:
        """Returns why each failed job failed. On a signal, lets the workers save and raises Stopped."""
        with signals.deferred(signal.SIGINT, signal.SIGTERM):
            try:
                while self.queue or any(worker.job for worker in self.workers):
                    self._dispatch()
                    ready = wait([worker.connection for worker in self.workers], timeout=0.2)
                    signals.raise_if_received()
                    for worker in [worker for worker in self.workers if worker.connection in ready]:
                        self._handle(worker, *worker.receive())
            finally:
                self._stop()
        return self.failures

    def _fits(self, job: Job, running: list[Job]) -> bool:
        if self.not_before.get(job, 0) > time.monotonic():
            return False
        gpu_is_free = job.gpu is None or all(other.gpu != job.gpu for other in running)
        return not running or (
            gpu_is_free and job.memory + sum(other.memory for other in running) <= self.memory
        )

    def _dispatch(self) -> None:
        while len(running := [worker.job for worker in self.workers if worker.job]) < self.size:
            job = next((job for job in self.queue if self._fits(job, running)), None)
            if job is None:
                return
            if len(running) == len(self.workers):
                self.workers.append(Worker())
            self.queue.remove(job)
            next(worker for worker in self.workers if not worker.job).give(job)

    def _handle(self, worker: Worker, kind: str, value: Any) -> None:
        job = worker.job
        if kind == "died":
            self.workers.remove(worker)
        if job is None:
            return
        if kind == "progress":
            self.display.advance(job, value)
        elif kind == "warning":
            self.display.say(f"Warning: {value}")
        elif kind == "busy":
            if not self.not_before:
                self.display.say(
                    "Another sweep is training some of these runs; their results will be shared."
                )
            worker.job, self.not_before[job] = None, time.monotonic() + RETRY_SECONDS
            self.queue.append(job)
        else:
            worker.job = None
            self.display.finish(job)
            if value is not None:
                self.failures[job] = value
            if kind == "died":
                note_failure(job, value)

    def _stop(self) -> None:
        deadline = time.monotonic() + SECONDS_TO_SAVE
        for worker in self.workers:
            with suppress(ConnectionError):
                worker.connection.send(None)
            if worker.job:
                worker.process.terminate()
        for worker in self.workers:
            worker.process.join(max(0, deadline - time.monotonic()))
            worker.process.kill()
            worker.process.join()
