"""Between the data's own units and a model's."""

from dataclasses import dataclass

import numpy as np

DROWNED = 20  # a range this many times smaller than another is lost within a goal of 5%
ROUNDING = 1e-13  # of a value: a column that varies by less is constant


def half_ranges(paths: list[np.ndarray]) -> np.ndarray:
    """Half of each column's range; zero for a constant one."""
    points = np.concatenate(paths)
    half = np.ptp(points, axis=0) / 2
    return np.where(half > ROUNDING * np.abs(points).max(0), half, 0.0)


@dataclass(frozen=True)
class Scaling:
    """Over all C columns. Points with fewer are taken to hold the first ones."""

    centre: np.ndarray  # [C]
    size: np.ndarray  # [C]

    @staticmethod
    def fit(
        paths: list[np.ndarray], mode: str, inputs: int = 0, wider: np.ndarray | None = None
    ) -> "Scaling":
        """Into [-1, 1], with one scale for all coordinates ("shared") or one each ("per_axis").

        Each input has its own. A column that is constant in `paths` is zero to the model at any size.
        It takes its half range in `wider`, or else the smallest size, so that it keeps the data's units.
        """
        points = np.concatenate(paths)
        low, high = points.min(0), points.max(0)
        if mode == "none":
            return Scaling(np.zeros_like(low), np.ones_like(low))
        size, dim = np.zeros_like(low), len(low) - inputs
        for half in (half_ranges(paths), size if wider is None else wider.copy()):
            if mode == "shared":
                half[:dim] = half[:dim].max()
            size = np.where(size > 0, size, half)
        return Scaling((low + high) / 2, np.where(size > 0, size, min(size[size > 0], default=1.0)))

    def to_model(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre[: points.shape[-1]]) / self.size[: points.shape[-1]]

    def to_data(self, points: np.ndarray) -> np.ndarray:
        return points * self.size[: points.shape[-1]] + self.centre[: points.shape[-1]]
