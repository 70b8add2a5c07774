"""The one progress display of a sweep."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from gil_lightning.sweep.job import Job

LINE_SECONDS = 30  # between two lines, where there is no terminal


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} hours"


class Display:
    """Weighs each job by its estimated cost, and takes the time left from the pace so far."""

    def __init__(self, jobs: list[Job]) -> None:
        self.bar = Progress(BarColumn(), TextColumn("{task.description}"), console=Console(), transient=True)
        self.total, self.runs = sum(job.seconds for job in jobs), sum(len(job.folders) for job in jobs)
        self.task = self.bar.add_task(f"0/{self.runs} runs, starting", total=self.total)
        self.shares: dict[Job, float] = {}
        self.done, self.worked, self.finished = 0.0, 0.0, 0
        self.began: float | None = None
        self.printed = time.monotonic()

    @contextmanager
    def shown(self) -> Iterator["Display"]:
        if not self.bar.console.is_terminal:
            yield self
            return
        with self.bar:
            yield self

    def say(self, text: str) -> None:
        self.bar.console.out(text, highlight=False)

    def advance(self, job: Job, share: float) -> None:
        now = time.monotonic()
        self.began = self.began or now
        self.done += job.seconds * (share - self.shares.get(job, 0))
        self.worked += job.seconds * (share - self.shares.get(job, share))  # not what a checkpoint held
        self.shares[job] = share
        text = f"{self.finished}/{self.runs} runs, {self.done / self.total:.0%}"
        if self.worked > 0 and now - self.began > 2:
            text += f", {duration(max(0, self.total - self.done) * (now - self.began) / self.worked)} left"
        self.bar.update(self.task, completed=self.done, description=text)
        if not self.bar.console.is_terminal and now - self.printed > LINE_SECONDS:
            self.printed = now
            self.say(text)

    def finish(self, job: Job) -> None:
        self.finished += len(job.folders)
        self.advance(job, 1.0)
