"""Which of a source's trajectories one run takes."""

from dataclasses import dataclass

import numpy as np

from gil_lightning.utils.rules import MAX_STEPS, MAX_TRAJECTORIES, SEED, one_of, setting, whole

TRAINING, EVALUATION, NOISE, SPLIT, TUNING, STOPPING, DRIVE = range(7)  # a seed's independent streams


@dataclass(frozen=True)
class Sampling:
    seed: int = setting(0, SEED)
    n_seq: int = setting(1, whole(1, MAX_TRAJECTORIES))
    n_eval: int = setting(10, whole(1, 1000))
    context: int = setting(
        1, whole(1, MAX_STEPS)
    )  # true points that a model is given before it generates alone
    scored_on: str = setting("test", one_of("test", "validation"))  # the latter for tuning

    def stream(self, *which: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *which])
