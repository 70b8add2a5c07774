"""What the Elman RNN, the GRU and the LSTM share."""

from abc import ABC
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from gil_lightning.models.draws import Draws
from gil_lightning.utils.registry import RNN

State = list[tuple[Tensor, Tensor]]  # for each layer, the hidden state and the LSTM's memory, both [N, H]


class Recurrent(nn.Module, ABC):
    """Recurrent layers and an output layer.

    With `h0="learned"` each training trajectory has its own trainable initial state.
    Evaluation always starts from zero.
    """

    layer_type: ClassVar[type[nn.RNN | nn.GRU | nn.LSTM]]
    per_trajectory = ("h0",)

    def __init__(
        self,
        dim: int,
        hidden: int = RNN["hidden"],
        layers: int = RNN["layers"],
        h0: str = RNN["h0"],
    ) -> None:
        super().__init__()
        self.core = self.layer_type(dim, hidden, layers, batch_first=True)
        self.out = nn.Linear(hidden, dim)
        self.h0 = nn.Parameter(torch.zeros(1, layers, hidden)) if h0 == "learned" else None
        self.unrolled = False  # torch's whole-sequence layers cannot be stacked into a pack

    @staticmethod
    def cell(from_input: Tensor, from_state: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        """The new (h, c), from the two linear maps and the old (h, c)."""
        raise NotImplementedError

    def layer_weights(self, layer: int) -> list[nn.Parameter]:
        return [getattr(self.core, f"{n}_l{layer}") for n in ("weight_ih", "bias_ih", "weight_hh", "bias_hh")]

    def _start(self, x: Tensor, draws: Draws | None) -> tuple[Tensor, Tensor]:
        """The hidden state and the memory, both [layers, N, H]."""
        zero = x.new_zeros(self.core.num_layers, len(x), self.core.hidden_size)
        return zero if draws is None or self.h0 is None else self.h0.transpose(0, 1).contiguous(), zero

    def forward(self, x: Tensor, draws: Draws | None = None) -> Tensor:
        h0, zero = self._start(x, draws)
        if not self.unrolled:
            return self.out(self.core(x, (h0, zero) if isinstance(self.core, nn.LSTM) else h0)[0])
        for layer, (h, c) in enumerate(zip(h0, zero, strict=True)):
            w_in, b_in, w_state, b_state = self.layer_weights(layer)
            states = []
            for from_input in linear(x, w_in, b_in).unbind(1):
                h, c = self.cell(from_input, linear(h, w_state, b_state), h, c)
                states.append(h)
            x = torch.stack(states, 1)
        return self.out(x)

    def step(self, x: Tensor, state: State | None, draws: Draws | None = None) -> tuple[Tensor, State]:
        after = []
        for layer, (h, c) in enumerate(state or zip(*self._start(x, draws), strict=True)):
            w_in, b_in, w_state, b_state = self.layer_weights(layer)
            x, c = self.cell(linear(x, w_in, b_in), linear(h, w_state, b_state), h, c)
            after.append((x, c))
        return self.out(x), after
