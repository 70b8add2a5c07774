"""A nonlinear state-space model in innovation form (Ljung, 1999; Beintema, Schoukens and Tóth, 2023)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from gil_lightning.utils.registry import NLSS

GAIN = 0.3  # of the observer, and the rate at which the state decays, before training
SMOOTH = 0.45  # on what every layer is given, so that a prior on the weights counts five times
RATE = 2.5  # f's time in one step, for each step that the data moves in units of its spread
UNLIMITED = 1e30


class Nlss(nn.Module):
    """z' = z + rate f(z, u), and the point is h(z). Each of f and h is linear plus one tanh layer.

    The state z has a number for each column, and `latent` more. The given point acts on it only through the
    error of its prediction. So true points correct the state, as in a Kalman filter, and a free run is
    a simulation from the inputs alone. `saturates` names the ends of the training range that no point passes.
    """

    is_coordinate: Tensor
    rate: Tensor
    low: Tensor
    high: Tensor

    def __init__(
        self,
        dim: int,
        hidden: int = NLSS["hidden"],
        latent: int = NLSS["latent"],
        saturates: str = NLSS["saturates"],
    ) -> None:
        super().__init__()
        self.latent, self.saturates, size = latent, saturates, dim + latent
        self.start, self.gain = nn.Linear(dim, size, bias=False), nn.Linear(dim, size, bias=False)
        self.linear = nn.Linear(size + dim, size)
        self.f = nn.Sequential(nn.Linear(size + dim, hidden), nn.Tanh(), nn.Linear(hidden, size, bias=False))
        half = (hidden + 1) // 2
        self.h = nn.Sequential(nn.Linear(size, half), nn.Tanh(), nn.Linear(half, dim, bias=False))
        for layers in (self.f, self.h):
            layers.get_parameter("0.weight").data /= SMOOTH
        self.register_buffer("is_coordinate", torch.ones(dim))
        self.register_buffer("rate", torch.tensor([0.1]))
        self.register_buffer("low", torch.full((dim,), -UNLIMITED))
        self.register_buffer("high", torch.full((dim,), UNLIMITED))

    def prepare(self, paths: list[Tensor], dim: int, context: int) -> None:
        points, changes = torch.cat(paths), torch.cat([path.diff(dim=0) for path in paths])
        speed = (changes[:, :dim].square().mean() / points[:, :dim].var(0).mean()).sqrt()
        self.rate.fill_((RATE * speed).nan_to_num(1).clamp(1e-4, 1))
        self.is_coordinate[dim:] = 0
        if self.saturates in ("low", "both"):
            self.low[:] = points.min(0).values
        if self.saturates in ("high", "both"):
            self.high[:] = points.max(0).values

    def step(self, x: Tensor, state: tuple[Tensor, Tensor] | None) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        point, inputs, room = x * self.is_coordinate, x * (1 - self.is_coordinate), (0, self.latent)
        z, predicted = state or (pad(point, room) + self.start(SMOOTH * x), x)
        error = point - predicted * self.is_coordinate
        z = z + GAIN * pad(error, room) + self.gain(SMOOTH * error)
        seen = SMOOTH * torch.cat([z, inputs], 1)
        z = z + self.rate * (self.linear(seen) + SMOOTH * self.f(seen) - GAIN * z)
        y = (z[:, : x.shape[1]] + SMOOTH * self.h(SMOOTH * z)).minimum(self.high).maximum(self.low)
        return y, (z, y)
