"""The base class of models that are fitted directly, without gradients."""

from typing import Any

from torch import Tensor, nn


class Baseline(nn.Module):
    """A model whose `fit` fills its buffers in one go, in float64."""

    can_hold_target = False  # whether `fit` heeds `target`
    target: Tensor | None = None  # [C]: a point that the fit must make a fixed point, exactly

    @staticmethod
    def bytes_needed(columns: int, points: int, steps: int, starts: int, /, **settings: Any) -> float:
        """An estimate of the memory to fit `points` steps in all, and to generate `starts` paths at once."""
        return 32 * points * columns

    def fit(self, paths: list[Tensor], dim: int, context: int = 1) -> None:
        """Fits trajectories [T + 1, C]. The first `dim` columns are coordinates, and the rest inputs.

        In use, the first `context` points of a path will be given.
        """
        raise NotImplementedError

    def set_units(self, size: list[float]) -> None:
        """Receives each column's scale, in the data's units, before `fit`."""

    def step(self, x: Tensor, state: Any) -> tuple[Tensor, Any]:
        """[N, C] to the next point [N, D] and the state to carry, which is None at the start."""
        raise NotImplementedError

    @property
    def n_fitted(self) -> int:
        """How many numbers the fit determines."""
        raise NotImplementedError
