"""How a network is trained. Imports no torch."""

from dataclasses import dataclass

from gil_lightning.engines.adam import AdamPlan, Optimiser
from gil_lightning.utils.rules import Rule, at_least, one_of, setting, values_of, whole

USUAL_FIT_STEPS = 2000  # a guess for progress, costs and curves, since recipe=fit ends by itself
LOSSES = ("mse", "mae", "huber", "gaussian_nll")
LOSS = Rule(
    f"{', '.join(LOSSES)} or your own FILE.FUNCTION",
    lambda value: isinstance(value, str) and (value in LOSSES or "." in value),
)


@dataclass(frozen=True)
class Training(Optimiser):
    recipe: str = setting("paper", one_of("paper", "fit"))
    loss: str = setting("mse", LOSS)
    epochs: int = setting(25_000, whole(1, 10**7))  # optimiser steps
    input_noise: float = setting(0.0, at_least(0))
    predict: str = setting("next", one_of("next", "change"))
    engine: str = setting("auto", one_of("auto", "fused", "torch", "packed"))

    def plan(self, steps: int) -> AdamPlan:
        return AdamPlan(**values_of(self, Optimiser), steps=steps)
