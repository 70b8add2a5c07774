"""The settings that say how much of a source one run trains on, and what it is scored on."""

from dataclasses import dataclass

import numpy as np

from gil_lightning.utils.errors import UserError
from gil_lightning.utils.rules import (
    MAX_STEPS,
    MAX_TRAJECTORIES,
    SEED,
    Rule,
    one_of,
    optional,
    setting,
    whole,
)

TRAINING, EVALUATION, NOISE, SPLIT, TUNING, STOPPING, DRIVE = range(7)  # a seed's independent streams
ALL = "all"
MAX_POINTS = 10_000_000

_COUNT = whole(1, MAX_TRAJECTORIES)
N_SEQ = Rule(
    f"{_COUNT.allowed}, or {ALL}",
    lambda v: v == ALL or _COUNT.accepts(v),
    lambda v: v if v == ALL else int(v),
)


@dataclass(frozen=True)
class Sampling:
    """`n_seq=all` is held as `scored_on=train`. `DataSummary.resolved` fills in what depends on the data."""

    seed: int = setting(0, SEED)
    n_seq: int = setting(1, N_SEQ)
    n_eval: int = setting(10, whole(1, 1000))
    context: int | None = setting(1, optional(whole(1, MAX_STEPS)))  # None: as many as the data needs
    scored_on: str = setting("test", one_of("test", "validation", "train"))
    n_points: int | None = setting(None, optional(whole(2, MAX_POINTS)))  # in place of n_seq

    def __post_init__(self) -> None:
        if self.n_points is not None and (self.n_seq != 1 or self.scored_on == "train"):
            raise UserError(f"n_seq={self.n_seq} and n_points={self.n_points} both give the amount. Use one.")
        if str(self.n_seq) == ALL:
            if self.scored_on == "validation":
                raise UserError("n_seq=all leaves nothing for scored_on=validation. Give n_seq a number.")
            vars(self).update(n_seq=1, scored_on="train")

    @property
    def warm_up(self) -> int:
        """The number of true points that a model is given before it generates alone."""
        return self.context or 1

    def stream(self, *which: int) -> np.random.Generator:
        """One of the seed's independent random generators."""
        return np.random.default_rng([self.seed, *which])
