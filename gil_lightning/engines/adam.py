"""The optimiser's settings, and the one definition of what they mean at each step. Imports no torch."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gil_lightning.utils.rules import POSITIVE, PROBABILITY, at_least, one_of, optional, setting

CLIP_GUARD = 1e-6  # as in torch.nn.utils.clip_grad_norm_
# The columns of `AdamPlan.coefficients`.
KEEP, RATE, UNBIAS, TAKE1, TAKE2, EPS, CLIP = range(7)


@dataclass(frozen=True)
class Optimiser:
    """AdamW, on a gradient whose norm over all weights is cut to `clip`."""

    lr: float = setting(0.001, POSITIVE)
    beta1: float = setting(0.9, PROBABILITY)
    beta2: float = setting(0.999, PROBABILITY)
    eps: float = setting(1e-8, at_least(1e-30))
    weight_decay: float = setting(0.0, at_least(0))
    clip: float | None = setting(None, optional(POSITIVE))
    schedule: str = setting("constant", one_of("constant", "cosine"))


@dataclass(frozen=True)
class AdamPlan(Optimiser):
    """The optimiser's settings, and the number of steps that the schedule spans."""

    steps: int = 2**31 - 1

    def group_settings(self) -> dict[str, Any]:
        """The settings that a parameter group of torch's AdamW holds, but for the learning rate."""
        return {"betas": (self.beta1, self.beta2), "eps": self.eps, "weight_decay": self.weight_decay}

    def rates(self, first: int, count: int) -> np.ndarray:
        """The learning rates of `count` steps from step `first` on. Steps count from 0."""
        if self.schedule == "constant":
            return np.full(count, self.lr)
        done = np.minimum(np.arange(first, first + count) / self.steps, 1)
        return self.lr * (1 + np.cos(np.pi * done)) / 2

    def coefficients(self, first: int, count: int) -> np.ndarray:
        """[count, 7], for an engine that does the update itself. With gradient g, a step is:

        g *= min(1, CLIP / (norm(g) + CLIP_GUARD)), unless CLIP is infinite
        mean += TAKE1 * (g - mean)
        square += TAKE2 * (g * g - square)
        weight = KEEP * weight - RATE * mean / (sqrt(square) * UNBIAS + EPS)
        """
        rates, taken = self.rates(first, count), np.arange(first + 1, first + count + 1.0)
        changing = (
            1 - rates * self.weight_decay,
            rates / (1 - self.beta1**taken),
            (1 - self.beta2**taken) ** -0.5,
        )
        fixed = 1 - self.beta1, 1 - self.beta2, self.eps, self.clip or np.inf
        return np.stack(np.broadcast_arrays(*changing, *fixed), 1)
