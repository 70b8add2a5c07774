"""A baseline: move as the closest training point moved."""

from typing import Any

import torch
from torch import Tensor

from gil_lightning.models.base import Baseline


class Nearest(Baseline):
    points: Tensor
    moves: Tensor

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.register_buffer("points", torch.zeros(0, dim, dtype=torch.float64))
        self.register_buffer("moves", torch.zeros(0, dim, dtype=torch.float64))

    @staticmethod
    def bytes_needed(columns: int, points: int, steps: int, starts: int, /, **settings: Any) -> float:
        return 8 * points * (starts + 2 * columns)

    def fit(self, paths: list[Tensor], dim: int, context: int = 1) -> None:
        self.points = torch.cat([path[:-1] for path in paths])
        self.moves = torch.cat([path[:, :dim].diff(dim=0) for path in paths])

    @property
    def n_fitted(self) -> int:
        return self.points.numel() + self.moves.numel()

    def step(self, x: Tensor, state: None) -> tuple[Tensor, None]:
        if torch.compiler.is_compiling():  # ONNX has no cdist
            distances = (x[:, None] - self.points).square().sum(2)
        else:
            distances = torch.cdist(x, self.points, compute_mode="donot_use_mm_for_euclid_dist")
        return x[:, : self.moves.shape[1]] + self.moves[distances.argmin(1)], None
