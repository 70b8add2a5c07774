"""Training through a model's own predictions, with generalised teacher forcing (Hess et al., ICML 2023)."""

import torch
from torch import Tensor

from gil_lightning.objectives.base import Objective
from gil_lightning.utils.registry import ROLLOUT


class Rollout(Objective):
    """Each input is the last prediction, moved `forcing` of the way to the true point.

    Every `horizon` steps it is the true point. Hess et al. force the latent state; here it is the point
    fed back, which every model has.
    """

    feeds_back = True

    def __init__(self, forcing: float = ROLLOUT["forcing"], horizon: int | None = ROLLOUT["horizon"]) -> None:
        self.forcing, self.horizon = forcing, horizon

    def forcings(self, steps: int, context: int) -> Tensor:
        alone = torch.arange(steps) - (context - 1)  # steps since the last given point
        true = (alone <= 0) | (alone % (self.horizon or steps) == 0)
        return torch.full((steps,), self.forcing, dtype=torch.float64).masked_fill(true, 1)

    def feed(self, true: Tensor, predicted: Tensor, forcing: Tensor) -> Tensor:
        return true + (1 - forcing) * (predicted - true)
