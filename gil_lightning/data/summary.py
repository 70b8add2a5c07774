"""What is known of a source of data once it has been opened and checked."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from gil_lightning.data.sampling import Sampling
from gil_lightning.data.scaling import half_ranges
from gil_lightning.data.split import Splitter
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.rules import MAX_TRAJECTORIES

if TYPE_CHECKING:
    from gil_lightning.data.settings import DataSource

DROWNED = 20  # a range this many times smaller is lost within a goal of 5%


@dataclass(frozen=True)
class DataSummary:
    config: "DataSource"  # completed by the digest of what it reads
    columns: list[str]
    inputs: list[str]
    steps: int  # of the longest trajectory
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)  # coordinates that no model sees
    splitter: Splitter | None = None
    shortest: int | None = None  # steps, where trajectories differ
    folded: bool = False  # an angle or a clock is shown by a function of it

    @property
    def dim(self) -> int:
        return len(self.columns)

    @property
    def count(self) -> int | None:
        """Of recordings; an equation has any number."""
        return len(self.splitter.names) if self.splitter else None

    def most(self, sampling: Sampling) -> int:
        """The largest `n_seq`. Where some recordings have more copies than others, it depends on the seed."""
        return len(self.splitter(sampling).pool) if self.splitter else MAX_TRAJECTORIES

    def validation_count(self, sampling: Sampling) -> int:
        """How many trajectories tuning is scored on."""
        tuning = replace(sampling, scored_on="validation")
        return len(self.splitter(tuning).scored) if self.splitter else sampling.n_eval

    def check(self, sampling: Sampling) -> list[str]:
        """Refuses a sampling that the data cannot supply, and returns the warnings about it."""
        if self.splitter:
            self.splitter.checked(sampling)
        if sampling.context > (steps := self.shortest or self.steps):
            raise UserError(
                f"context={sampling.context} is not allowed: a trajectory has {steps + 1} points, "
                f"so none would be left to predict. Use at most {steps}."
            )
        if sampling.context > 1 or not (self.hidden or self.folded):
            return []
        cause = (
            f"data.observe hides {', '.join(self.hidden)}, so one point does not"
            if self.hidden
            else f"{self.config.label} is shown with its angles folded, so one point may not"
        )
        return [f"{cause} determine a path. Give each model several true points first, as with context=10."]


def drowning(paths: Sequence[np.ndarray], columns: list[str], scale: str) -> list[str]:
    """A warning where one scale serves axes of very different ranges."""
    half = half_ranges(list(paths))[: len(columns)]
    lost = (half > 0) & (DROWNED * half < half.max())
    if scale == "per_axis" or not lost.any():
        return []
    return [
        f"{columns[half.argmax()]} spans {half.max() / half[lost].max():,.0f} times the range of "
        f"{', '.join(np.array(columns)[lost])} or more, so it drowns the others in training and in "
        "the score. If their units differ, use data.scale=per_axis."
    ]


def copying(splitter: Splitter) -> list[str]:
    """A warning where recordings repeat one another."""
    repeated = [family for family in splitter.families if len(family) > 1]
    if not repeated:
        return []
    first, second = (splitter.names[i] for i in repeated[0][:2])
    found = (
        f"Of {len(splitter.names):,} recordings, {len(splitter.names) - len(splitter.families):,} "
        f"duplicate another, whole or in part: {second} is a copy of {first}, for one."
    )
    if len(splitter.families) > 1:
        effect = f"Copies stay on one side of the split, and only {len(splitter.families):,} examples differ."
    else:
        effect = "So none can be held out, and models are scored on what they were trained on."
    return [f"{found} {effect} If they are separate trials, use data.copies=ignore."]
