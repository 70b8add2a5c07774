"""A neural ODE (Chen et al., NeurIPS 2018), followed by Runge-Kutta 4 and trained through the solver."""

import torch
from torch import Tensor, nn

from gil_lightning.models.mlp import Mlp
from gil_lightning.models.runge_kutta import runge_kutta
from gil_lightning.utils.registry import NODE


class Node(nn.Module):
    """dz/dt = f(z), where z is the point and then `latent` unseen coordinates (Dupont et al., 2019).

    These start at zero, and are the state. One step of the data lasts `duration` in f's own time.
    """

    predicts_change = True

    def __init__(
        self,
        dim: int,
        hidden: int = NODE["hidden"],
        layers: int = NODE["layers"],
        latent: int = NODE["latent"],
        duration: float = NODE["duration"],
    ) -> None:
        super().__init__()
        self.dim, self.latent, self.duration = dim, latent, duration
        self.f = Mlp(dim + latent, hidden, layers)

    def step(self, x: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor]:
        state = x.new_zeros(len(x), self.latent) if state is None else state
        change = runge_kutta(self.f, torch.cat([x, state], 1), self.duration)
        return change[:, : self.dim], state + change[:, self.dim :]
