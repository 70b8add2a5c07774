"""A baseline: an echo state network, a fixed random reservoir with a ridge readout."""

from typing import Any

import torch
from torch import Tensor

from gil_lightning.models.base import Baseline
from gil_lightning.utils.registry import ESN


class Esn(Baseline):
    """The readout sees the reservoir, the input and a constant.

    The fit discards no steps but the context, because generation too starts from an empty reservoir.
    """

    w_in: Tensor
    w_state: Tensor
    readout: Tensor

    def __init__(
        self,
        dim: int,
        units: int = ESN["units"],
        radius: float = ESN["radius"],
        input_scale: float = ESN["input_scale"],
        ridge: float = ESN["ridge"],
    ) -> None:
        super().__init__()
        self.ridge = ridge
        w_state = torch.randn(units, units, dtype=torch.float64)
        self.register_buffer("w_state", w_state * radius / torch.linalg.eigvals(w_state).abs().max())
        self.register_buffer("w_in", (2 * torch.rand(dim + 1, units, dtype=torch.float64) - 1) * input_scale)
        self.register_buffer("readout", torch.zeros(units + dim + 1, dim, dtype=torch.float64))

    @staticmethod
    def bytes_needed(columns: int, points: int, steps: int, starts: int, /, **settings: Any) -> float:
        return 8 * settings["units"] * (6 * settings["units"] + 3 * steps)

    def _features(self, x: Tensor, h: Tensor | None) -> tuple[Tensor, Tensor]:
        drive = torch.cat([x, x.new_ones(len(x), 1)], 1)
        h = (drive @ self.w_in + (0 if h is None else h @ self.w_state)).tanh()
        return torch.cat([h, drive], 1), h

    def fit(self, paths: list[Tensor], dim: int, context: int = 1) -> None:
        gram = self.ridge * torch.eye(len(self.readout), dtype=torch.float64)
        moment = self.readout.new_zeros(len(self.readout), dim)
        for path in paths:
            rows, h = [], None
            for x in path[:-1, None]:
                row, h = self._features(x, h)
                rows.append(row)
            features = torch.cat(rows)[context - 1 :]
            gram += features.T @ features
            moment += features.T @ path[context:, :dim]
        self.readout = torch.linalg.solve(gram, moment)

    @property
    def n_fitted(self) -> int:
        return self.readout.numel()

    def step(self, x: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor]:
        features, h = self._features(x, state)
        return features @ self.readout, h
