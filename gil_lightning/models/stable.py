"""A flow that reaches its target from any start, whatever its weights. docs/models.md has the proof.

It contracts in coordinates that an invertible network gives, as in Rana et al.'s Euclideanizing flows (2020).
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from gil_lightning.data.rest import common_end, size_of
from gil_lightning.utils.registry import STABLE

SLOWEST = 0.05  # of the demonstrations' mean speed
FAR = 3.0  # sizes from the target, past which the least speed grows with the distance
SPREAD = 2.0  # of the first weights of a coupling, for inputs of about one
GAIN = 0.1  # of its output: a prior on the weights then favours little warping
DETAIL = 3.0  # the scale at which the network of the point sees it
STRETCH = 0.5  # the logarithm of the most by which a coupling scales a coordinate


class Coupling(nn.Module):
    """Scales and shifts some coordinates by functions of the others. It keeps the origin in place."""

    kept: Tensor

    def __init__(self, dim: int, hidden: int, number: int) -> None:
        super().__init__()
        bit = number // 2 % max(1, (dim - 1).bit_length())  # so that any two coordinates get to be apart
        self.register_buffer(
            "kept", ((torch.arange(dim) >> bit) + number).remainder(2).float(), persistent=False
        )
        self.hidden, self.out = nn.Linear(dim, hidden), nn.Linear(hidden, 2 * dim, bias=False)
        nn.init.normal_(self.hidden.weight, std=SPREAD)
        nn.init.zeros_(self.out.weight)

    def _scale_and_shift(self, z: Tensor) -> tuple[Tensor, Tensor]:
        log_scale, shift = (
            GAIN * self.out(self.hidden(z * self.kept).tanh() - self.hidden.bias.tanh())
        ).chunk(2, -1)
        return (STRETCH * log_scale.tanh() * (1 - self.kept)).exp(), shift * (1 - self.kept)

    def forward(self, z: Tensor) -> Tensor:
        scale, shift = self._scale_and_shift(z)
        return z * scale + shift

    def inverse(self, z: Tensor) -> Tensor:
        scale, shift = self._scale_and_shift(z)
        return (z - shift) / scale


def _square(z: Tensor) -> Tensor:
    return (z * z).sum(-1, keepdim=True)


class Stable(nn.Module):
    """Each step maps the point to z, turns z about the origin, shortens it, and maps it back.

    A network of the point says how far to turn and to shorten. The target is where z is zero.
    """

    predicts_change = True
    target: Tensor
    size: Tensor
    speed: Tensor

    def __init__(self, dim: int, hidden: int = STABLE["hidden"], layers: int = STABLE["layers"]) -> None:
        super().__init__()
        self.couplings: list[Coupling] = nn.ModuleList(  # type: ignore[assignment]
            Coupling(dim, hidden, number) for number in range(layers if dim > 1 else 0)
        )
        self.field = nn.Sequential(
            nn.Linear(dim, hidden),
            nn.Tanh(),
            nn.Linear(hidden, hidden),
            nn.Tanh(),
            nn.Linear(hidden, dim + 1),
        )
        self.register_buffer("target", torch.zeros(dim))
        self.register_buffer("size", torch.ones(1))
        self.register_buffer("speed", torch.full((1,), 0.02))  # in sizes a step

    def prepare(self, paths: list[Tensor], dim: int, context: int) -> None:
        """Takes the target from the ends of the paths, and the units from their size and speed."""
        arrays = [path.numpy() for path in paths]
        self.target.copy_(torch.from_numpy(common_end(arrays)[0]))
        if size := size_of(arrays):
            self.size.fill_(size)
            self.speed.fill_(torch.cat([path.diff(dim=0) for path in paths]).norm(dim=1).mean() / size)

    def latent(self, x: Tensor) -> Tensor:
        """The coordinates z, whose length falls at every step."""
        z = (x - self.target) / self.size
        for coupling in self.couplings:
            z = coupling(z)
        return z

    def forward(self, x: Tensor) -> Tensor:
        u, z = (x - self.target) / self.size, self.latent(x)
        field = self.field(DETAIL * u)
        radius = (_square(z) + self.speed**2).sqrt()  # never zero
        push = self.speed * field[..., 1:]
        turn = (push * _square(z) - z * (push * z).sum(-1, keepdim=True)) / radius**2  # at right angles to z
        afar = _square(u) / (FAR**2 + _square(u))
        inward = self.speed * (SLOWEST + softplus(field[..., :1]) + afar * radius)
        z = (z + turn) / ((1 + _square(push) / radius**2).sqrt() * (1 + inward / radius))
        for coupling in reversed(self.couplings):
            z = coupling.inverse(z)
        return (z - u) * self.size

    def step(self, x: Tensor, state: None) -> tuple[Tensor, None]:
        return self(x), None
