"""The one progress display of a sweep."""

import time
from functools import cached_property
from typing import Any

from gil_lightning.workers.job import Job

LINE_SECONDS = 30  # between two lines, where there is no terminal
NOTEBOOK_SECONDS = 0.5  # between two updates of the one line in a notebook


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} hours"


class Display:
    """A bar in a terminal, a line in a notebook, or lines in a log. Each job weighs its estimated cost."""

    def __init__(self) -> None:
        self.open_ended = False  # more jobs will come, so no time left can be told
        self.shares: dict[Job, float] = {}
        self.statuses: dict[Job, str] = {}
        self.total, self.done, self.worked, self.runs, self.finished = 0.0, 0.0, 0.0, 0, 0
        self.began: float | None = None
        self.printed = time.monotonic()
        self.told: set[str] = set()
        self.line = ""  # that a notebook shows, until a carriage return overwrites it

    @cached_property
    def bar(self) -> Any:
        """It is drawn without a thread of its own, so that workers can be forked."""
        from rich.console import Console  # a command that has nothing to train is spared the import
        from rich.progress import BarColumn, Progress, TextColumn

        text = TextColumn("{task.description}", markup=False)
        bar = Progress(BarColumn(), text, console=Console(), transient=True, auto_refresh=False)
        bar.add_task("")
        return bar

    def say(self, text: str) -> None:
        """Prints a line that stays."""
        if not self.runs:
            print(text, flush=True)
        elif self.bar.console.is_jupyter:
            self._overwrite("")
            print(text, flush=True)
        else:
            self.bar.console.out(text, highlight=False)

    def add(self, jobs: list[Job], again: bool = False) -> None:
        """Counts these jobs in. With `again`, their runs were counted as finished when a job failed."""
        self.total += sum(job.seconds for job in jobs)
        count = sum(len(job.folders) for job in jobs)
        self.runs, self.finished = self.runs + count * (not again), self.finished - count * again
        if self.runs:
            self._show()

    def advance(self, job: Job, share: float) -> None:
        if self.began is None:
            self.began = time.monotonic()
        self.done += job.seconds * (share - self.shares.get(job, 0))
        self.worked += job.seconds * (share - self.shares.get(job, share))  # not what a checkpoint held
        self.shares[job] = share
        self.statuses.pop(job, None)
        self._show()

    def status(self, job: Job, text: str) -> None:
        """Shows what a job does in place of training, until it next advances."""
        self.statuses[job] = text
        self._show(at_once=text not in self.told)
        self.told.add(text)

    def finish(self, job: Job) -> None:
        self.finished += len(job.folders)
        self.advance(job, 1.0)

    def start(self) -> None:
        if self.bar.console.is_terminal and not self.bar.console.is_jupyter:
            self.bar.start()

    def close(self) -> None:
        if self.line:
            self._overwrite(f"{self.finished}/{self.runs} runs")
            print()
        if self.runs and self.bar.live.is_started:
            self.bar.stop()

    def _show(self, at_once: bool = False) -> None:
        now, parts = time.monotonic(), [f"{self.finished}/{self.runs} runs{' so far' * self.open_ended}"]
        if self.began is not None and not self.open_ended:
            parts.append(f"{self.done / self.total:.0%}")
            if self.worked > 0 and (spent := now - self.began) > 2:
                parts.append(f"{duration(max(0, self.total - self.done) * spent / self.worked)} left")
        doing = sorted(set(self.statuses.values()) - {""})
        text = ", ".join(parts + (doing or ["starting"] * (self.began is None)))
        self.bar.update(self.bar.task_ids[0], completed=self.done, total=self.total, description=text)
        if self.bar.console.is_jupyter:
            if not self.line or now - self.printed > NOTEBOOK_SECONDS:
                self.printed = now
                self._overwrite(text)
        elif self.bar.console.is_terminal:
            self.bar.refresh()
        elif at_once or now - self.printed > LINE_SECONDS:
            self.printed = now
            self.say(text)

    def _overwrite(self, text: str) -> None:
        """rich's own live display would need ipywidgets in a notebook."""
        print(f"\r{text:<{len(self.line)}}", end="\r" * (not text), flush=True)
        self.line = text
