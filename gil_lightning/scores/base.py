"""What a score is, and how it is read from a finished run and held against the goal."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gil_lightning.scores.attempt import Attempt

THRESHOLD = 0.1
EQUATION, RECORDINGS, DRAWING = "an equation", "recordings", "a single drawing"
RUNAWAY = "runaway"  # the metric that holds the share of the starts from which a path ran away


def for_demonstrations(attempt: Attempt) -> bool:
    """Whether whole recordings are scored, each a movement with an end."""
    data = attempt.data
    return data.long_run is None and not data.in_time and bool(data.truth or data.train[1:])


class Scored(Protocol):
    """An evaluation, or a stored result."""

    @property
    def status(self) -> str: ...
    @property
    def dtw_mean(self) -> float | None: ...
    @property
    def metrics(self) -> Mapping[str, float | None]: ...


@dataclass(frozen=True)
class Score:
    name: str
    title: str
    compute: Callable[[Attempt], float | list[float]]  # a value for each start, or one for them all
    data: tuple[str, ...] = (EQUATION, RECORDINGS, DRAWING)  # what it applies to
    share: bool = False  # from 0 to 1, higher is better, and the goal is near 1; otherwise a distance
    against_still: bool = True  # a distance's goal is a share of what standing still scores, or there is none
    has_units: bool = True  # those of the coordinates; if not, it is measured where the axes weigh alike
    long_run: bool = False  # infinite once any long path ran away
    pairwise: bool = True  # needs only generated paths and true ones of the same length
    is_usual: Callable[[Attempt], bool] = lambda _: True  # measured without being asked for
    of_still: Callable[[Attempt], float] | None = None  # a quicker `measure` for standing still

    def measure(self, attempt: Attempt) -> float:
        """The score: the mean over the starts."""
        return float(np.mean(self.compute(attempt)))

    @property
    def sign(self) -> int:
        """1 if lower is better, and -1 if higher is."""
        return -1 if self.share else 1

    @property
    def still(self) -> str | None:
        """The metric that holds this score for standing still."""
        return f"still_{self.name}" if self.against_still and not self.share else None

    @property
    def has_goal(self) -> bool:
        return self.share or self.against_still

    @property
    def heading(self) -> str:
        return self.title[0].upper() + self.title[1:]

    def of(self, run: Scored) -> float:
        """The run's score, in the data's units: the worst possible after a failure, and NaN if absent."""
        if run.status == "diverged":
            return self.sign * math.inf
        metrics = {"dtw": run.dtw_mean, **run.metrics}
        if self.name not in metrics:
            return math.nan
        value = metrics[self.name]
        return self.sign * math.inf if value is None or math.isnan(value) else value

    def relative(self, run: Scored) -> float:
        """The threshold at which the run would just meet the goal. It has no units."""
        value, reference = self._judged(run)
        if math.isinf(value):
            return value
        return value / reference if reference else math.inf if value else 0.0

    def goal(self, run: Scored, threshold: float = THRESHOLD) -> float:
        """The goal in the data's units, for display. `shortfall` decides whether it is met."""
        return 1 - threshold if self.share else threshold * _metric(run, self.still)

    def shortfall(self, run: Scored, threshold: float = THRESHOLD) -> float:
        """Below zero when the run meets the goal. Its mean over seeds says whether a model does."""
        value, reference = self._judged(run)
        return value if math.isinf(value) else value - threshold * reference - (1e-9 if self.share else 0)

    def is_balanced(self, run: Scored) -> bool:
        """Whether the goal is judged where the axes weigh alike, and not in the data's units."""
        return f"balanced_{self.still}" in run.metrics

    def criterion(self, threshold: float = THRESHOLD) -> str:
        if self.share:
            return f"{self.title} stays at or above {1 - threshold:g}"
        return f"{self.title} stays under {100 * threshold:g}% of what standing still scores"

    def _judged(self, run: Scored) -> tuple[float, float]:
        """What falls short of perfect, and what the goal is a share of."""
        value = self.of(run)
        if self.share:
            return 1 - value, 1.0
        if self.is_balanced(run) and math.isfinite(value):
            return _metric(run, f"balanced_{self.name}"), _metric(run, f"balanced_{self.still}")
        return value, _metric(run, self.still)


def _metric(run: Scored, name: str | None) -> float:
    value = run.metrics.get(name or "")
    return math.nan if value is None else value
