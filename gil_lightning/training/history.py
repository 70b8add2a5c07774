"""How far a model has come, and its curves."""

import math
from dataclasses import dataclass, field

import numpy as np

LOSS_POINTS = 250
Points = list[tuple[int, float]]


@dataclass
class History:
    engine: str | None = None  # the last that ran
    step: int = 0
    loss: float = 0.0
    seconds: float = 0.0  # in the engine
    stopped: str | None = None  # why recipe=fit did: "converged" or "epochs"
    curves: dict[str, Points] = field(default_factory=dict)

    @property
    def diverged(self) -> bool:
        return not math.isfinite(self.loss)

    def add(self, tag: str, value: float) -> None:
        """At the present step."""
        self.curves.setdefault(tag, []).append((self.step, value))

    def has(self, tag: str) -> bool:
        """At the present step."""
        return any(step == self.step for step, _ in self.curves.get(tag, [])[-1:])

    def add_losses(self, losses: np.ndarray, total: int) -> None:
        """Those of the next steps of `total`, up to the first that is not finite."""
        if self.diverged or not len(losses):
            return
        if not (finite := np.isfinite(losses)).all():
            losses = losses[: finite.argmin() + 1]
        steps = self.step + 1 + np.arange(len(losses))
        shown = (steps % math.ceil(total / LOSS_POINTS) == 0) | (steps == 1) | (steps == total)
        points = zip(steps[shown].tolist(), losses[shown].tolist(), strict=True)
        self.curves.setdefault("train/loss", []).extend(points)
        self.step, self.loss = int(steps[-1]), float(losses[-1])
