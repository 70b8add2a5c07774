"""The `direct` engine, for a baseline: its one step is the whole fit."""

from collections.abc import Sequence

import numpy as np
import torch

from gil_lightning.engines.base import Learner


class DirectEngine:
    def __init__(self, learners: Sequence[Learner], device: torch.device) -> None:
        self.learners = learners

    def advance(self, until: int) -> list[np.ndarray]:
        for learner in self.learners:
            points, lengths, context, _ = learner.batch
            paths = [path[: steps + 1] for path, steps in zip(points, lengths.tolist(), strict=True)]
            learner.predictor.cpu().network.fit(paths, learner.predictor.dim, context)
            learner.step = 1
        return [np.zeros(1) for _ in self.learners]
