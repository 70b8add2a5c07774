"""A gated recurrent unit."""

from torch import Tensor, nn

from gil_lightning.models.recurrent import Recurrent


class Gru(Recurrent):
    layer_type = nn.GRU

    @staticmethod
    def cell(from_input: Tensor, from_state: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        x_reset, x_update, x_new = from_input.chunk(3, -1)
        h_reset, h_update, h_new = from_state.chunk(3, -1)
        new = (x_new + (x_reset + h_reset).sigmoid() * h_new).tanh()
        return new + (x_update + h_update).sigmoid() * (h - new), c
