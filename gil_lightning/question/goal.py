"""The score that a model has to reach."""

import math
from dataclasses import dataclass
from typing import Any

from gil_lightning.scores import THRESHOLD, Score
from gil_lightning.store import Result
from gil_lightning.utils.errors import UserError

ROUNDING = 1e-9  # nine starts of ten meet a goal of 0.9, however the division rounds


@dataclass(frozen=True)
class Goal:
    """A score with a limit.

    `threshold` is a share of what standing still scores or, with `in_units`, a value of the score itself.
    For a score that is a share, such as valid time, `10%` and `0.9` both mean 0.9 or more.
    """

    score: Score
    threshold: float = THRESHOLD
    in_units: bool = False

    @classmethod
    def parse(cls, given: Any, score: Score) -> "Goal":
        """The goal that a user typed, such as `10%` or `0.002`."""
        text = str(given).strip()
        in_units = not text.endswith("%")
        try:
            value = float(text.removesuffix("%")) / (1 if in_units else 100)
        except ValueError:
            value = math.nan
        if not 0 < value < (math.inf if in_units else 1) or (score.share and value > 1):
            number = "0.9, up to 1" if score.share else "0.002, above zero"
            raise UserError(
                f"goal={text} is not allowed. Use a share between 0% and 100%, such as 10%, "
                f"or a value of the {score.title}, such as {number}."
            )
        return cls(score, value, in_units)

    def __str__(self) -> str:
        """The goal as a user types it."""
        return f"{self.threshold:.10g}" if self.in_units else f"{100 * self.threshold:.10g}%"

    @property
    def exists(self) -> bool:
        """Whether a run can be judged: a share needs a value of the score for standing still."""
        return self.in_units or self.score.has_goal

    @property
    def limit(self) -> float:
        """The largest `error` that meets the goal."""
        return 1 - self.threshold if self.in_units and self.score.share else self.threshold

    def with_limit(self, limit: float) -> "Goal":
        """A stricter or looser goal of the same kind."""
        return Goal(self.score, limit, self.in_units and not self.score.share)

    def value(self, result: Result) -> float:
        """The score that would just meet the goal in this run, in the data's units."""
        if not self.exists:
            return math.nan
        return self.threshold if self.in_units else self.score.goal(result, self.threshold)

    def error(self, result: Result) -> float:
        """The run's score on the scale of `limit`: 0 is perfect, a failure infinite, and no score NaN."""
        if self.score.share or (self.exists and not self.in_units):
            return self.score.relative(result)
        return self.score.of(result)

    def training_error(self, result: Result) -> float:
        """`error` on the data that the run was trained on, or NaN where that was not measured."""
        if result.status == "diverged":
            return math.inf
        if math.isnan(error := self.error_of("train", result)) and self.score.name == "dtw":
            relative = _metric(result, "train_relative")
            return relative * _metric(result, "still_dtw") if self.in_units else relative
        return error

    def error_of(self, what: str, result: Result) -> float:
        """`error` of the metric `<what>_<score>`, where `what` is train, replay or noise."""
        name = self.score.name
        keys = [f"{what}_{name}", f"train_still_{name}" if what == "train" else f"still_{name}"]
        if not self.in_units and all(f"balanced_{key}" in result.metrics for key in keys):
            keys = [f"balanced_{key}" for key in keys]
        value, still = (_metric(result, key) for key in keys)
        if math.isinf(value):
            return value
        if self.score.share:
            return 1 - value
        if self.in_units:
            return value
        return value / still if still else math.nan

    def still_error(self, result: Result) -> float:
        """`error` of standing still, or NaN where that was not measured."""
        return self.error_of("still", result) if self.in_units and not self.score.share else 1.0

    def allows(self, error: float) -> bool:
        """Whether an error meets the goal. NaN does not."""
        return error <= self.limit + ROUNDING * self.score.share

    def met(self, result: Result) -> bool:
        """Whether the run meets the goal on the data that was held out."""
        return self.allows(self.error(result))

    def fitted(self, result: Result) -> bool | None:
        """Whether the run meets the goal on its own training data, or None where that was not measured."""
        error = self.training_error(result)
        return None if math.isnan(error) else self.allows(error)


def _metric(result: Result, name: str) -> float:
    """A stored metric: NaN if the run lacks it, and infinite if it was not finite."""
    value = result.metrics.get(name, math.nan)
    return math.inf if value is None else value
