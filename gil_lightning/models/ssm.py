"""A diagonal selective state-space layer, in one Mamba block (Gu and Dao, 2023, Algorithm 2 and Figure 3)."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import silu, softplus

from gil_lightning.utils.registry import SSM

State = list[Tensor]  # h, and then the inputs that the convolution still sees, oldest first
EPS = 1e-5


class Ssm(nn.Module):
    """Each of H channels has S states: h' = exp(Δ A) h + Δ B u, and y = C h' + D u.

    Δ, B and C depend on the input u. The norms keep the output bounded, however far a path strays.
    """

    def __init__(
        self,
        dim: int,
        hidden: int = SSM["hidden"],
        states: int = SSM["states"],
        conv: int = SSM["conv"],
    ) -> None:
        super().__init__()
        self.sizes = [math.ceil(hidden / 16), states, states]
        self.embed, self.out = nn.Linear(dim, hidden), nn.Linear(hidden, dim)
        self.norm, self.last_norm = nn.RMSNorm(hidden, EPS), nn.RMSNorm(hidden, EPS)
        self.up, self.down = nn.Linear(hidden, 2 * hidden, bias=False), nn.Linear(hidden, hidden, bias=False)
        self.taps = nn.Parameter(torch.empty(conv, hidden).uniform_(-1, 1) / math.sqrt(conv))
        self.bias = nn.Parameter(torch.empty(hidden).uniform_(-1, 1) / math.sqrt(conv))
        self.select = nn.Linear(hidden, sum(self.sizes), bias=False)
        self.delta = nn.Linear(self.sizes[0], hidden)
        first = torch.empty(hidden).uniform_(math.log(1e-3), math.log(1e-1)).exp()
        self.delta.bias.data = first.expm1().log()  # so that Δ starts there
        self.log_a = nn.Parameter(torch.arange(1.0, states + 1).log()[:, None].repeat(1, hidden))
        self.d = nn.Parameter(torch.ones(hidden))

    def step(self, x: Tensor, state: State | None) -> tuple[Tensor, State]:
        e = self.embed(x)
        new, gate = self.up(self.norm(e)).chunk(2, 1)  # [N, H]
        h, *seen = state or [
            x.new_zeros(len(x), *self.log_a.shape),
            *new.new_zeros(len(self.taps) - 1, *new.shape),
        ]
        seen.append(new)
        u = silu(sum((tap * value for tap, value in zip(self.taps, seen, strict=True)), self.bias))
        low_rank, b, c = self.select(u).split(self.sizes, 1)
        delta = softplus(self.delta(low_rank))[:, None]
        h = (-delta * self.log_a.exp()).exp() * h + delta * u[:, None] * b[:, :, None]  # [N, S, H]
        y = (h * c[:, :, None]).sum(1) + self.d * u
        return self.out(self.last_norm(e + self.down(y * silu(gate)))), [h, *seen[1:]]
