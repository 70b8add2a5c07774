"""Between the data's own units and a model's."""

from dataclasses import dataclass

import numpy as np

DROWNED = 20  # a range this many times smaller than another is lost within a goal of 5%
JITTER = 1e-3  # of a column's value, or of a wider range: variation below it is no motion
ROUNDING = 1e-13  # of a value: a column that varies by less is constant


def bounds(paths: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each column's least and greatest value."""
    points = np.asfortranarray(np.concatenate(paths))  # NumPy is slow to reduce down a few long columns
    return points.min(0), points.max(0)


def half_ranges(paths: list[np.ndarray]) -> np.ndarray:
    """Half of each column's range; zero for a constant one."""
    low, high = bounds(paths)
    half = (high - low) / 2
    return np.where(half > ROUNDING * np.maximum(-low, high), half, 0.0)


def is_white(paths: list[np.ndarray]) -> np.ndarray:
    """For each column, whether its values are uncorrelated from one point to the next three."""
    points = np.concatenate(paths)
    centred = points - points.mean(0)
    owner = np.repeat(np.arange(len(paths)), [len(path) for path in paths])
    white, limit = np.full(points.shape[1], True), min(max(0.25, 3 / len(points) ** 0.5), 0.6)
    for lag in (1, 2, 3):
        if (within := owner[lag:] == owner[:-lag]).any():
            covariance = (centred[lag:] * centred[:-lag])[within].mean(0)
            white &= np.abs(covariance) <= limit * centred.var(0)
    return white


@dataclass(frozen=True)
class Scaling:
    """A centre and a size for each of C columns. Points with fewer are taken to hold the first ones."""

    centre: np.ndarray  # [C]
    size: np.ndarray  # [C]

    @staticmethod
    def fit(
        paths: list[np.ndarray], mode: str, inputs: int = 0, wider: np.ndarray | None = None
    ) -> "Scaling":
        """Into [-1, 1], with one scale for all coordinates ("shared") or one each ("per_axis").

        Each input has its own. `wider` holds the half ranges of more data, zero for a constant column.
        A column that only jitters in `paths` takes its half range there, or else the smallest size.
        """
        low, high = bounds(paths)
        if mode == "none":
            return Scaling(np.zeros_like(low), np.ones_like(low))
        own, dim = half_ranges(paths), len(low) - inputs
        wider = own if wider is None else wider
        still = (wider == 0) | (own < JITTER * wider) | (is_white(paths) & (DROWNED * own < wider))
        size = np.zeros_like(low)
        for half in (np.where(still, 0, own), wider.copy()):
            if mode == "shared":
                half[:dim] = half[:dim].max()
            size = np.where(size > 0, size, half)
        least = np.maximum(min(size[size > 0], default=1.0), own / JITTER)
        return Scaling((low + high) / 2, np.where(size > 0, size, least))

    def to_model(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre[: points.shape[-1]]) / self.size[: points.shape[-1]]

    def to_data(self, points: np.ndarray) -> np.ndarray:
        return points * self.size[: points.shape[-1]] + self.centre[: points.shape[-1]]
