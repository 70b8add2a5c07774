"""A long short-term memory. `h0` is its hidden state; the memory always starts at zero."""

from torch import Tensor, nn

from gil_lightning.models.recurrent import Recurrent


class Lstm(Recurrent):
    layer_type = nn.LSTM

    @staticmethod
    def cell(from_input: Tensor, from_state: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        write, forget, new, read = (from_input + from_state).chunk(4, -1)
        c = forget.sigmoid() * c + write.sigmoid() * new.tanh()
        return read.sigmoid() * c.tanh(), c
