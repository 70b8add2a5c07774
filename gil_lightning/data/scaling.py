"""Between the data's own units and a model's."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Scaling:
    centre: np.ndarray  # [D]
    size: np.ndarray  # [D]

    @staticmethod
    def fit(paths: list[np.ndarray], mode: str) -> "Scaling":
        """Into [-1, 1], with one scale for all axes ("shared") or one each ("per_axis")."""
        points = np.concatenate(paths)
        low, high = points.min(0), points.max(0)
        if mode == "none":
            return Scaling(np.zeros_like(low), np.ones_like(low))
        half = (high - low) / 2 if mode == "per_axis" else np.full_like(low, (high - low).max() / 2)
        return Scaling((low + high) / 2, np.where(half > 0, half, 1.0))

    def to_model(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre) / self.size

    def to_data(self, points: np.ndarray) -> np.ndarray:
        return points * self.size + self.centre
