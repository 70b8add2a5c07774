"""The paper's decoder-only Transformer."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from gil_lightning.models.draws import EMBEDDING_SITE, FIRST_LAYER_SITE, MASK_SITE, Draws
from gil_lightning.utils.registry import TRANSFORMER

Attend = Callable[[Tensor, Tensor, Tensor], Tensor]  # on q, k and v, each [N, heads, T, H / heads]
Past = tuple[int, list[Tensor]]  # the steps taken, and each layer's keys and values, [2, N, heads, T, ·]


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


class Transformer(nn.Module):
    p_drop: Tensor

    def __init__(
        self,
        dim: int,
        hidden: int = TRANSFORMER["hidden"],
        heads: int = TRANSFORMER["heads"],
        feedforward: int = TRANSFORMER["feedforward"],
        layers: int = TRANSFORMER["layers"],
        position: str = TRANSFORMER["position"],
        position_base: float = TRANSFORMER["position_base"],
        window: int | None = TRANSFORMER["window"],
        p_drop: float = TRANSFORMER["p_drop"],
        p_mask: float = TRANSFORMER["p_mask"],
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

    def positions(self, trajectory: Tensor, steps: Tensor) -> Tensor:
        """[N or 1, T, H]."""
        if self.position == "trajectory":
            return self.sinusoid(trajectory)[:, None].expand(-1, len(steps), -1)
        return self.sinusoid(steps)[None] * (self.position == "time")

    def stages(self) -> list[tuple[Block, Tensor | None]]:
        """The blocks in the order they are applied, each with what is added to its input."""
        return [(block, None) for block in self.blocks if isinstance(block, Block)]

    def _attend(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        if self.window is None:
            return scaled_dot_product_attention(q, k, v, is_causal=True)
        visible = torch.ones(q.shape[2], q.shape[2], dtype=torch.bool, device=q.device)
        return scaled_dot_product_attention(q, k, v, visible.tril().triu(1 - self.window))

    def _layers(self, x: Tensor, first: int, attend: list[Attend], draws: Draws | None) -> Tensor:
        """On the steps from `first` on."""

        def drop(y: Tensor, site: int) -> Tensor:
            return draws.dropout(y, site, self.p_drop) if draws is not None and self.drops else y

        steps, e = torch.arange(first, first + x.shape[1], device=x.device), self.embed(x)
        if draws is not None and self.mask_embedding is not None:
            masked = (draws.uniform(MASK_SITE, len(steps), 1) < self.p_mask) & (steps[:, None] > 0)
            e = torch.where(masked, self.mask_embedding, e)
        trajectory = torch.arange(len(x), device=x.device) if draws is None else draws.trajectory
        e = drop(e + self.positions(trajectory, steps), EMBEDDING_SITE)
        for depth, (block, added) in enumerate(self.stages()):
            e = block(e if added is None else e + added, attend[depth], drop, FIRST_LAYER_SITE + 2 * depth)
        return self.out(e)

    def forward(self, x: Tensor, draws: Draws | None = None) -> Tensor:
        return self._layers(x, 0, [self._attend for _ in self.stages()], draws)

    def step(self, x: Tensor, state: Past | None, draws: Draws | None = None) -> tuple[Tensor, Past]:
        t, before = state or (0, [])
        after: list[Tensor] = []

        def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
            pairs = torch.cat([before[len(after)], torch.stack([k, v])], 3) if t else torch.stack([k, v])
            after.append(pairs[:, :, :, -self.window :] if self.window else pairs)
            # Not is_causal: with one query, that would show it the first key only.
            return scaled_dot_product_attention(q, *after[-1])

        return self._layers(x[:, None], t, [attend for _ in self.stages()], draws)[:, 0], (t + 1, after)
