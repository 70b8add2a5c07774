"""The paper's decoder-only Transformer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from gil_lightning.models.base import Network
from gil_lightning.models.draws import EMBEDDING_SITE, FIRST_LAYER_SITE, MASK_SITE, Draws

Attend = Callable[[Tensor, Tensor, Tensor], Tensor]  # on q, k and v, each [N, heads, T, H / heads]


class Block(nn.Module):
    """Self-attention, then a feed-forward layer, with LayerNorm after each residual sum."""

    def __init__(self, hidden: int, heads: int, feedforward: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv, self.mix = nn.Linear(hidden, 3 * hidden), nn.Linear(hidden, hidden)
        self.up, self.down = nn.Linear(hidden, feedforward), nn.Linear(feedforward, hidden)
        self.norm1, self.norm2 = nn.LayerNorm(hidden), nn.LayerNorm(hidden)
        nn.init.xavier_uniform_(self.qkv.weight)  # these three as in nn.MultiheadAttention
        nn.init.zeros_(self.qkv.bias)
        nn.init.zeros_(self.mix.bias)

    def forward(self, x: Tensor, attend: Attend, drop: Callable[[Tensor, int], Tensor], site: int) -> Tensor:
        n, t, hidden = x.shape
        q, k, v = self.qkv(x).view(n, t, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        attended = attend(q, k, v).transpose(1, 2).reshape(n, t, hidden)
        x = self.norm1(x + drop(self.mix(attended), site))
        return self.norm2(x + drop(self.down(self.up(x).relu()), site + 1))


@dataclass
class Cache:
    """What generation carries. Both parts double in length when they are full."""

    positions: Tensor  # [N or 1, capacity, H]
    pairs: list[Tensor] = field(default_factory=list)  # a layer's keys and values, [2, N, heads, capacity, ·]
    length: int = 0


class Transformer(Network):
    p_drop: Tensor

    def __init__(
        self,
        dim: int,
        hidden: int,
        heads: int,
        feedforward: int,
        layers: int,
        position: str,
        position_base: float,
        window: int | None,
        p_drop: float,
        p_mask: float,
    ) -> None:
        super().__init__()
        self.hidden, self.position, self.position_base = hidden, position, position_base
        self.window, self.p_mask, self.drops = window, p_mask, p_drop > 0
        self.register_buffer("p_drop", torch.tensor(p_drop), persistent=False)  # a pack has one a run
        self.embed, self.out = nn.Linear(dim, hidden), nn.Linear(hidden, dim)
        self.blocks = nn.ModuleList(Block(hidden, heads, feedforward) for _ in range(layers))
        self.mask_embedding = nn.Parameter(torch.zeros(hidden)) if p_mask else None

    def sinusoid(self, index: Tensor) -> Tensor:
        """[...] to [..., H]: sines at the even units, cosines at the odd ones."""
        unit = torch.arange(self.hidden, device=index.device)
        angle = index.double()[..., None] / self.position_base ** ((unit - unit % 2).double() / self.hidden)
        return torch.where(unit % 2 == 0, angle.sin(), angle.cos()).to(self.p_drop.dtype)

    def positions(self, trajectory: Tensor, steps: int) -> Tensor:
        """[N or 1, T, H]."""
        if self.position == "trajectory":
            return self.sinusoid(trajectory)[:, None].expand(-1, steps, -1)
        return self.sinusoid(torch.arange(steps, device=trajectory.device))[None] * (self.position == "time")

    def stages(self) -> list[tuple[Block, Tensor | None]]:
        """The blocks in the order they are applied, each with what is added to its input."""
        return [(block, None) for block in self.blocks if isinstance(block, Block)]

    def _attend(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        if self.window is None:
            return scaled_dot_product_attention(q, k, v, is_causal=True)
        visible = torch.ones(q.shape[2], q.shape[2], dtype=torch.bool, device=q.device)
        return scaled_dot_product_attention(q, k, v, visible.tril().triu(1 - self.window))

    def forward(self, x: Tensor, draws: Draws | None = None) -> Tensor:
        def drop(y: Tensor, site: int) -> Tensor:
            return draws.dropout(y, site, self.p_drop) if draws is not None and self.drops else y

        steps, e = x.shape[1], self.embed(x)
        if draws is not None and self.mask_embedding is not None:
            later = torch.arange(steps, device=x.device)[:, None] > 0
            e = torch.where(
                (draws.uniform(MASK_SITE, steps, 1) < self.p_mask) & later, self.mask_embedding, e
            )
        trajectory = torch.arange(len(x), device=x.device) if draws is None else draws.trajectory
        e = drop(e + self.positions(trajectory, steps), EMBEDDING_SITE)
        for depth, (block, added) in enumerate(self.stages()):
            e = block(e if added is None else e + added, self._attend, drop, FIRST_LAYER_SITE + 2 * depth)
        return self.out(e)

    def _attend_cached(self, cache: Cache, depth: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        t = cache.length
        if t == 0:
            cache.pairs.append(k.new_zeros(2, *k.shape))
        elif t == cache.pairs[depth].shape[3]:
            cache.pairs[depth] = cache.pairs[depth].repeat(1, 1, 1, 2, 1)
        pairs = cache.pairs[depth]
        pairs[:, :, :, t : t + 1] = torch.stack([k, v])
        keys, values = pairs[:, :, :, max(0, t + 1 - (self.window or t + 1)) : t + 1]
        # Not is_causal: with one query, that would show it the first key only.
        return scaled_dot_product_attention(q, keys, values)

    def step(self, x: Tensor, state: Cache | None) -> tuple[Tensor, Cache]:
        cache = state or Cache(x.new_zeros(1, 0, self.hidden))
        t = cache.length
        if t == cache.positions.shape[1]:
            cache.positions = self.positions(torch.arange(len(x), device=x.device), 2 * t + 64)
        e = self.embed(x[:, None]) + cache.positions[:, t : t + 1]
        for depth, (block, added) in enumerate(self.stages()):
            attend = partial(self._attend_cached, cache, depth)
            e = block(e if added is None else e + added, attend, lambda y, _: y, 0)
        cache.length += 1
        return self.out(e[:, 0]), cache
