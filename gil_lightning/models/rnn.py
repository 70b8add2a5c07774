"""The paper's Elman network."""

from torch import Tensor, nn

from gil_lightning.models.recurrent import Recurrent


class Rnn(Recurrent):
    layer_type = nn.RNN

    @staticmethod
    def cell(from_input: Tensor, from_state: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        return (from_input + from_state).tanh(), c
