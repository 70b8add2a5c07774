"""What a model is. Axes throughout: N trajectories, T steps, D coordinates, H hidden units."""

from typing import Any

from torch import Tensor, nn

from gil_lightning.models.draws import Draws


class Network(nn.Module):
    """Predicts every next point of a batch at once, and generates step by step."""

    def forward(self, x: Tensor, draws: Draws | None = None) -> Tensor:
        """[N, T, D] to [N, T, D]. `draws` is given in training only."""
        raise NotImplementedError

    def step(self, x: Tensor, state: Any) -> tuple[Tensor, Any]:
        """[N, D] to the prediction [N, D] and the state to carry, which is None at the start."""
        raise NotImplementedError


class Baseline(Network):
    """A method without gradients: `fit` fills its buffers."""

    def fit(self, paths: list[Tensor]) -> None:
        """From trajectories of shape [T + 1, D], in float64."""
        raise NotImplementedError

    @property
    def n_params(self) -> int:
        """How many numbers the fit determines."""
        raise NotImplementedError
