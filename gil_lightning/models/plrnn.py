"""The shallow piecewise-linear RNN (Hess, Monfared, Brenner and Durstewitz, ICML 2023)."""

import torch
from torch import Tensor, nn

from gil_lightning.utils.registry import PLRNN


class Plrnn(nn.Module):
    """z' = A z + W1 relu(W2 z + h2) + h1, with A diagonal. The paper trains it as `objective=rollout` does.

    z is the point and then `latent` unseen coordinates, which start at zero and are the state.
    """

    predicts_change = True

    def __init__(self, dim: int, hidden: int = PLRNN["hidden"], latent: int = PLRNN["latent"]) -> None:
        super().__init__()
        self.dim, self.latent = dim, latent
        self.a = nn.Parameter(torch.full((dim + latent,), 0.9))
        self.w2, self.w1 = nn.Linear(dim + latent, hidden), nn.Linear(hidden, dim + latent)
        for p in self.w1.parameters():  # near z' = A z, so that the first rollouts stay bounded
            p.data *= 0.1

    def step(self, x: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor]:
        z = torch.cat([x, x.new_zeros(len(x), self.latent) if state is None else state], 1)
        z = self.a * z + self.w1(self.w2(z).relu())
        return z[:, : self.dim] - x, z[:, self.dim :]
