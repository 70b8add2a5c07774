"""Models as a user would write them."""

import math

import torch
from torch import Tensor, nn


class Gated(nn.Module):
    """A cell with one gate: 962 weights."""

    def __init__(self, dim: int, hidden: int = 20) -> None:
        super().__init__()
        self.gate, self.new = nn.Linear(dim + hidden, hidden), nn.Linear(dim + hidden, hidden)
        self.out = nn.Linear(hidden, dim)

    def step(self, x: Tensor, h: Tensor | None) -> tuple[Tensor, Tensor]:
        h = x.new_zeros(len(x), self.out.in_features) if h is None else h
        both = torch.cat([x, h], 1)
        h = h + self.gate(both).sigmoid() * (self.new(both).tanh() - h)
        return self.out(h), h


class CallsGru(nn.Module):
    """994 weights."""

    def __init__(self, dim: int, hidden: int = 16) -> None:
        super().__init__()
        self.gru, self.out = nn.GRU(dim, hidden, batch_first=True), nn.Linear(hidden, dim)

    def forward(self, x: Tensor) -> Tensor:
        return self.out(self.gru(x)[0])


class Encoder(nn.Module):
    """The paper's Transformer, from torch's own layer."""

    positions: Tensor

    def __init__(self, dim: int, hidden: int = 20) -> None:
        super().__init__()
        self.embed, self.out = nn.Linear(dim, hidden), nn.Linear(hidden, dim)
        heads = max(4, hidden // 64)
        self.layer = nn.TransformerEncoderLayer(hidden, heads, 2 * hidden, dropout=0.0, batch_first=True)
        angles = torch.arange(1000)[:, None] * torch.exp(torch.arange(0, hidden, 2) * -math.log(1e4) / hidden)
        self.register_buffer("positions", torch.stack([angles.sin(), angles.cos()], 2).flatten(1))

    def forward(self, x: Tensor) -> Tensor:
        mask = nn.Transformer.generate_square_subsequent_mask(x.shape[1])
        return self.out(self.layer(self.embed(x) + self.positions[: x.shape[1]], mask, is_causal=True))


class Noisy(nn.Module):
    """A cell that samples: noise on its state, and zoneout."""

    def __init__(self, dim: int, hidden: int = 20) -> None:
        super().__init__()
        self.cell, self.out = nn.RNNCell(dim, hidden), nn.Linear(hidden, dim)

    def step(self, x: Tensor, h: Tensor | None) -> tuple[Tensor, Tensor]:
        h = x.new_zeros(len(x), self.cell.hidden_size) if h is None else h
        new = self.cell(x, h)
        if self.training:
            kept = torch.bernoulli(torch.full_like(new, 0.1))
            new = kept * h + (1 - kept) * (new + 0.01 * torch.randn_like(new))
        return self.out(new), new


class LinearAttention(nn.Module):
    """One wide head, with all its scores written out and each row normalised."""

    def __init__(self, dim: int, hidden: int = 16) -> None:
        super().__init__()
        self.embed, self.qkv = nn.Linear(dim, hidden), nn.Linear(hidden, 3 * hidden)
        self.out = nn.Linear(hidden, dim)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(self.embed(x)).chunk(3, -1)
        scores = ((nn.functional.elu(q) + 1) @ (nn.functional.elu(k) + 1).mT).tril()
        return self.out(scores @ v / scores.sum(-1, True))
