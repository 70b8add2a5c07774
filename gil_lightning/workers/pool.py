"""Running jobs on worker processes, one a core, so that no failure stops the others."""

import os
import signal
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from importlib import import_module
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any

import psutil

from gil_lightning.utils import exiting, signals
from gil_lightning.workers import forking
from gil_lightning.workers.executor import Event
from gil_lightning.workers.job import Job, note_failure
from gil_lightning.workers.worker import preload, serve

SECONDS_TO_SAVE = 3.5
RETRY_SECONDS = 1.0  # after finding a job in another sweep's hands


def _spawn(connection: Connection, lifeline: int, environment: Mapping[str, str]) -> psutil.Process:
    """Starts a worker as a plain subprocess, since multiprocessing would run a user's script again."""
    search_path = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    return psutil.Popen(
        [sys.executable, "-P", "-m", "gil_lightning.workers.worker", str(connection.fileno())],
        stdin=lifeline,
        pass_fds=[connection.fileno()],
        env={**os.environ, **forking.ONE_THREAD, **search_path, **environment},
    )


class Worker:
    """A process that serves one device. Lightning and Adam start CUDA wherever they can see a GPU."""

    def __init__(self, environment: Mapping[str, str], gpu: int | None, fork: bool = False) -> None:
        self.gpu = gpu
        environment = {**environment, **({"CUDA_VISIBLE_DEVICES": ""} if gpu is None else {})}
        self.connection, theirs = Pipe()
        lifeline, self._lifeline = os.pipe()  # its stdin, which closes when this process ends in any way
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # it starts deaf to Ctrl-C
        try:
            self.process = (self._fork if fork else _spawn)(theirs, lifeline, environment)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
            theirs.close()
            os.close(lifeline)
        self.job: Job | None = None

    def _fork(self, connection: Connection, lifeline: int, environment: Mapping[str, str]) -> psutil.Process:
        exiting.flush()  # or both processes would write it
        if pid := os.fork():
            return psutil.Process(pid)
        try:
            signals.reset()
            self.connection.close()
            os.close(self._lifeline)
            os.dup2(lifeline, 0)
            os.environ.update(environment)
            sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__  # the progress bar redirects them
            serve(connection)
        finally:
            os._exit(1)

    def give(self, job: Job) -> None:
        self.job = job
        with suppress(ConnectionError):  # it has died, which `receive` will tell
            self.connection.send(job)

    def receive(self) -> tuple[str, Any]:
        try:
            return self.connection.recv()
        except (EOFError, ConnectionError):
            code = self.end(SECONDS_TO_SAVE)
            cause = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
            return "died", f"Its worker {cause}" + (", perhaps for lack of memory." if code == -9 else ".")

    def end(self, seconds: float) -> int:
        """Waits so long for it to exit, and then kills it. Returns its exit status."""
        try:
            return self.process.wait(seconds) or 0
        except psutil.TimeoutExpired:
            self.process.kill()
            return self.process.wait() or 0
        finally:
            self.connection.close()
            os.close(self._lifeline)


class Pool:
    """Runs jobs on up to `size` workers. They live until `close`, however many times jobs are added.

    The modules in `needed_later` are imported while the first jobs run.
    """

    def __init__(
        self, size: int, memory: float, environment: Mapping[str, str], needed_later: Sequence[str] = ()
    ) -> None:
        self.size, self.memory, self.environment = size, memory, environment
        self.needed_later = list(needed_later)
        self.queue: list[Job] = []
        self.not_before: dict[Job, float] = {}
        self.workers: list[Worker] = []
        self.deferring, self.has_begun = ExitStack(), False

    def _forks(self) -> bool:
        """Not with an environment of the user's, which libraries may read as they are imported."""
        return not self.environment and forking.is_safe()

    def expect(self, runs: int) -> None:
        if runs and self._forks():
            preload()
        while len(self.workers) < min(runs, self.size) and not self._forks():
            self.workers.append(Worker(self.environment, None))

    def add(self, jobs: list[Job]) -> None:
        """The longest go first, so that short ones fill the time in which a search's last seeds go on."""
        self.queue = sorted([*self.queue, *jobs], key=lambda job: -job.seconds)

    def poll(self) -> Iterator[Event]:
        yield from self._dispatch()
        while self.needed_later:
            import_module(self.needed_later.pop())
        ready = wait([worker.connection for worker in self.workers], timeout=0.2)
        signals.raise_if_received()
        heard = [worker for worker in self.workers if worker.connection in ready]
        events = [event for worker in heard for event in self._handle(worker, *worker.receive())]
        yield from [*events, *self._dispatch()]  # no worker waits while the caller looks at the results

    def _fits(self, job: Job, running: list[Job]) -> bool:
        if self.not_before.get(job, 0) > time.monotonic():
            return False
        gpu_is_free = job.gpu is None or all(other.gpu != job.gpu for other in running)
        return not running or (
            gpu_is_free and job.memory + sum(other.memory for other in running) <= self.memory
        )

    def _dispatch(self) -> Iterator[Event]:
        while len(running := [worker.job for worker in self.workers if worker.job]) < self.size:
            job = next((job for job in self.queue if self._fits(job, running)), None)
            if job is None:
                return
            if not self.has_begun:
                self.deferring.enter_context(signals.deferred(signal.SIGINT, signal.SIGTERM))
                self.has_begun = True
            worker = self._worker_for(job)
            self.queue.remove(job)
            if job not in self.not_before:
                yield Event(job, "started")
            worker.give(job)

    def _worker_for(self, job: Job) -> Worker:
        idle = [worker for worker in self.workers if not worker.job]
        if suited := [worker for worker in idle if worker.gpu == job.gpu]:
            return suited[0]
        if len(self.workers) == self.size:
            self._dismiss(idle[0])
        self.workers.append(Worker(self.environment, job.gpu, job.gpu is None and self._forks()))
        return self.workers[-1]

    def _dismiss(self, idle: Worker) -> None:
        self.workers.remove(idle)
        idle.end(0)

    def _handle(self, worker: Worker, kind: str, value: Any) -> Iterator[Event]:
        job = worker.job
        if kind == "died":
            self.workers.remove(worker)
        if job is None:
            return
        if kind == "busy":
            if not self.not_before:
                text = "Another sweep is training some of these runs; their results will be shared."
                yield Event(job, "note", text)
            worker.job, self.not_before[job] = None, time.monotonic() + RETRY_SECONDS
            self.queue.append(job)
        elif kind in ("ended", "died"):
            worker.job = None
            if kind == "died":
                note_failure(job, value)
            elif value and worker.gpu is not None:  # some CUDA errors last as long as their process
                self._dismiss(worker)
            yield Event(job, "ended", value)
        else:
            yield Event(job, kind, value)

    def close(self) -> None:
        """Ends the workers. Those that are still training get a moment to save."""
        deadline = time.monotonic() + SECONDS_TO_SAVE
        with self.deferring:
            for worker in self.workers:
                with suppress(ConnectionError):  # it has died
                    worker.connection.send(None)
                    if worker.job:
                        worker.process.terminate()
            for worker in self.workers:
                worker.end(max(0, deadline - time.monotonic()) if worker.job else 0)
