"""What the Elman RNN, the GRU and the LSTM share."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from gil_lightning.models.base import Network
from gil_lightning.models.draws import Draws

State = list[tuple[Tensor, Tensor]]  # for each layer, the hidden state and the LSTM's memory, both [N, H]


class Recurrent(Network):
    """Recurrent layers and an output layer.

    With `h0="learned"` each training trajectory has its own trainable initial state.
    Evaluation always starts from zero.
    """

    layer_type: ClassVar[type[nn.RNN | nn.GRU | nn.LSTM]]

    def __init__(self, dim: int, n_seq: int, hidden: int, layers: int, h0: str) -> None:
        super().__init__()
        self.core = self.layer_type(dim, hidden, layers, batch_first=True)
        self.out = nn.Linear(hidden, dim)
        self.h0 = nn.Parameter(torch.zeros(n_seq, layers, hidden)) if h0 == "learned" else None
        self.unrolled = False  # torch's whole-sequence layers cannot be stacked into a pack

    @staticmethod
    def cell(from_input: Tensor, from_state: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        """The new (h, c), from the two linear maps and the old (h, c)."""
        raise NotImplementedError

    def layer_weights(self, layer: int) -> list[nn.Parameter]:
        return [getattr(self.core, f"{n}_l{layer}") for n in ("weight_ih", "bias_ih", "weight_hh", "bias_hh")]

    def _zero_state(self, x: Tensor) -> Tensor:
        return x.new_zeros(self.core.num_layers, len(x), self.core.hidden_size)

    def forward(self, x: Tensor, draws: Draws | None = None) -> Tensor:
        zero = self._zero_state(x)
        h0 = zero if draws is None or self.h0 is None else self.h0.transpose(0, 1).contiguous()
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

    def step(self, x: Tensor, state: State | None) -> tuple[Tensor, State]:
        after = []
        for layer, (h, c) in enumerate(state or [(zero, zero) for zero in self._zero_state(x)]):
            w_in, b_in, w_state, b_state = self.layer_weights(layer)
            x, c = self.cell(linear(x, w_in, b_in), linear(h, w_state, b_state), h, c)
            after.append((x, c))
        return self.out(x), after
