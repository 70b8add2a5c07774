"""Your own model: an nn.Module that predicts every next point from the points up to it.

python -m gil_lightning -m --config-dir examples model=causal_conv,rnn n_seq=1,3
"""

from torch import Tensor, nn


class CausalConv(nn.Module):
    def __init__(self, dim: int, hidden: int, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.ZeroPad1d((width - 1, 0)),  # on the left only, so that no step sees a later one
            nn.Conv1d(dim, hidden, width),
            nn.Tanh(),
            nn.Conv1d(hidden, dim, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        """[N, T, D] to [N, T, D]."""
        return self.layers(x.transpose(1, 2)).transpose(1, 2)
