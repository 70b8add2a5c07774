"""What runs jobs: the workers, a cluster, a Hydra launcher, or this very process."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from gil_lightning.workers.job import Job


@dataclass(frozen=True)
class Event:
    """Each job has one `started`, and one `ended` whose value is None or why it failed.

    Between them may come `progress` with a share, and `status`, `warning` or `note` with a text.
    """

    job: Job
    kind: str
    value: Any = None
    is_final: bool = False  # an end that someone may have wished, so that its runs are not tried again


class Executor(Protocol):
    def expect(self, runs: int) -> None:
        """Gets ready for so many runs, while they are still being planned."""

    def add(self, jobs: list[Job]) -> None: ...

    def poll(self) -> Iterator[Event]:
        """Waits a moment for something to happen."""

    def close(self) -> None: ...
