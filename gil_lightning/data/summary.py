"""What is known of a source of data once it has been opened and checked."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from gil_lightning.data.sampling import MAX_POINTS, Sampling
from gil_lightning.data.scaling import DROWNED, half_ranges, is_white
from gil_lightning.data.split import Splitter
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.rules import MAX_TRAJECTORIES

if TYPE_CHECKING:
    from gil_lightning.data.dataset import Dataset
    from gil_lightning.data.settings import DataSource

S = TypeVar("S", bound=Sampling)


class Amount(NamedTuple):
    """An amount of data. A stretch of one record counts as one recording."""

    recordings: int
    points: int


@dataclass(frozen=True)
class DataSummary:
    config: "DataSource"  # completed by the digest of what it reads
    columns: list[str]
    inputs: list[str]
    steps: int  # of the longest trajectory
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    splitter: Splitter | None = None  # None for an equation
    context: int = 1  # the true points that reveal the state
    hidden: str | None = None  # a clause that says why one point does not
    dt: float | None = None  # None where the data has no time
    time_unit: str | None = None
    sample: "Dataset | None" = None  # a small one, to try scores on

    @property
    def dim(self) -> int:
        return len(self.columns)

    @property
    def count(self) -> int | None:
        """The number of recordings, without a separate test record. None for an equation."""
        return len(self.splitter.names) - len(self.splitter.separate) if self.splitter else None

    @property
    def is_one_record(self) -> bool:
        """Whether amounts can only be counted in points."""
        return self.splitter is not None and len(self.splitter.families) == 1

    @property
    def trajectory_points(self) -> int:
        """The points of a typical trajectory."""
        return self.splitter.typical_length if self.splitter else self.steps + 1

    def resolved(self, sampling: S) -> S:
        """The sampling, or RunConfig, with the numbers that `context=null` and `n_seq=all` stand for."""
        if sampling.context is None:
            sampling = replace(sampling, context=1 if self._is_drawing(sampling) else self.context)
        if sampling.scored_on != "train":
            return sampling
        if self.splitter is None:
            raise UserError(
                f"n_seq=all needs recordings, and data={self.config.name} has no end. Give n_seq a number."
            )
        scored_on = "test" if self.splitter.separate else "train"
        return replace(sampling, n_seq=self.most(sampling), scored_on=scored_on)

    def _is_drawing(self, sampling: Sampling) -> bool:
        return self.splitter is not None and self.splitter.is_drawing(sampling)

    def most(self, sampling: Sampling) -> int:
        """The largest `n_seq`. Where recordings repeat or overlap one another, it depends on the seed."""
        return self.splitter(sampling).most if self.splitter else MAX_TRAJECTORIES

    def most_points(self, sampling: Sampling) -> int:
        """The largest `n_points` at this seed."""
        if self.splitter is None:
            return min(MAX_POINTS, MAX_TRAJECTORIES * (self.steps + 1))
        in_points = sampling if sampling.scored_on == "train" else replace(sampling, n_seq=1, n_points=2)
        return self.splitter(in_points).most_points

    def least_points(self, sampling: Sampling) -> int:
        """The smallest `n_points`: the context, and two steps to learn from."""
        return (sampling.context or self.context) + 2

    def trained_lengths(self, sampling: Sampling) -> list[int]:
        """The points of each path that a run trains on."""
        sampling = self.resolved(sampling)
        if self.splitter is None:
            return equation_lengths(sampling, self.steps + 1)
        return [piece.points for piece in self.splitter(sampling).training(sampling)]

    def scored_lengths(self, sampling: Sampling) -> list[int]:
        """The points of each path that a run is scored on."""
        if self.splitter is None:
            return [self.steps + 1] * sampling.n_eval
        return [piece.points for piece in self.splitter(sampling).scored] or self.trained_lengths(sampling)

    def validation_count(self, sampling: Sampling) -> int:
        """How many trajectories a tuning run is judged by."""
        return len(self.scored_lengths(replace(sampling, scored_on="validation")))

    def tuning_amount(self, sampling: Sampling) -> Amount:
        """The size of the tuning set. For an equation, what one trial with this sampling looks at."""
        if self.splitter is None:
            lengths = self.trained_lengths(sampling) + self.scored_lengths(sampling)
        else:
            lengths = [piece.points for piece in self.splitter.tuning_set(sampling)]
        return Amount(len(lengths), sum(lengths))

    def check(self, sampling: Sampling) -> list[str]:
        """Refuses a sampling that the data cannot supply, and returns the warnings about it."""
        sampling, warnings = self.resolved(sampling), []
        split = self.splitter.checked(sampling) if self.splitter else None
        if sampling.warm_up >= (points := min(self.scored_lengths(sampling))):
            raise context_too_long(sampling.warm_up, points)
        least, most = self.least_points(sampling), MAX_TRAJECTORIES * (self.steps + 1)
        if sampling.n_points is not None and not least <= sampling.n_points <= most:
            raise UserError(
                f"n_points={sampling.n_points} is not allowed with context={sampling.context}: "
                f"use a whole number from {least} to {self.most_points(sampling):,}."
            )
        if sampling.warm_up >= (points := min(self.trained_lengths(sampling))):
            raise context_too_long(sampling.warm_up, points)
        if sampling.context == 1 and self.hidden and not self._is_drawing(sampling):
            warnings.append(
                f"{self.hidden}, and context=1 gives a model no more. Leave context out, or use "
                f"context={self.context}."
            )
        if split and not split.scored:
            other = "" if sampling.scored_on == "train" else " To hold out a stretch of it, set n_points."
            warnings.append(f"Nothing is held out, so the scores are those of the training data.{other}")
        if self.splitter and sampling.scored_on == "validation" and not self.splitter.reserve:
            warnings.append(
                "Score what you choose with data.reserve=true, which never scores the tuning set."
            )
        return warnings


def context_too_long(context: int, points: int) -> UserError:
    return UserError(
        f"context={context} is not allowed: a trajectory has {points} points, "
        f"so none would be left to predict. Use at most {points - 1}."
    )


def equation_lengths(sampling: Sampling, points: int) -> list[int]:
    """The points of each training path, where a whole trajectory has `points`."""
    if sampling.n_points is None:
        return [points] * sampling.n_seq
    count, rest = divmod(sampling.n_points, points)
    return [points] * count + [rest] * (rest > sampling.warm_up or not count)


def drowning(paths: Sequence[np.ndarray], columns: list[str], scale: str) -> list[str]:
    """A warning where one scale serves axes of very different ranges."""
    half = half_ranges(list(paths))[: len(columns)]
    lost = (half > 0) & (DROWNED * half < half.max())
    lost &= lost.any() and ~is_white(list(paths))[: len(columns)]
    if scale == "per_axis" or not lost.any():
        return []
    return [
        f"{columns[half.argmax()]} spans {half.max() / half[lost].max():,.0f} times the range of "
        f"{', '.join(np.array(columns)[lost])} or more, so it drowns the others in training"
        f"{' and in the score' * (scale == 'shared')}. If their units differ, use data.scale=per_axis."
    ]


def copying(splitter: Splitter) -> list[str]:
    """A warning where recordings repeat one another."""
    repeated = [family for family in splitter.families if len(family) > 1]
    if not repeated:
        return []
    first, second = (splitter.names[i] for i in repeated[0][:2])
    count, different = sum(map(len, splitter.families)), len(splitter.families)
    return [
        f"Of {count:,} recordings, {count - different:,} duplicate another, whole or in part: {second} is a "
        f"copy of {first}, for one. Copies stay on one side of the split, and only {different:,} "
        f"example{'s differ' if different > 1 else ' differs'}. If they are separate trials, use "
        "data.copies=ignore."
    ]


def overlapping(splitter: Splitter) -> list[str]:
    """A note where recordings are windows of one record."""
    records = Counter(splitter.places[f[0]][0] for f in splitter.families if f[0] in splitter.places)
    count = sum(windows for windows in records.values() if windows > 1)
    note = f"{count:,} recordings overlap in time. Those that overlap a scored one are not trained on."
    return [note] if count else []
