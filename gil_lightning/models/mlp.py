"""A network with no memory: the next point is a function of this one."""

from torch import Tensor, nn

from gil_lightning.utils.registry import MLP


class Mlp(nn.Module):
    def __init__(self, dim: int, hidden: int = MLP["hidden"], layers: int = MLP["layers"]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(hidden if i else dim, hidden) for i in range(layers))
        self.out = nn.Linear(hidden, dim)

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            x = layer(x).tanh()
        return self.out(x)

    def step(self, x: Tensor, state: None) -> tuple[Tensor, None]:
        return self(x), None
