"""What several scores share. Paths are [point, D]."""

import numpy as np

from gil_lightning.data.scaling import bounds

TOLERANCE = 0.1  # of the true paths' radius
RUNAWAY_RADII = 1000
ALL_PAIRS = 2**17  # up to so many pairs of points, measuring all is quicker than building trees
LONGEST_ALIGNED, SEGMENT = 3000, 500  # points: longer paths are aligned a segment at a time


def segments(path: np.ndarray, truth: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """The pairs of parts to align. Long paths are cut, so that time and memory are linear."""
    shorter, longer = sorted((len(path), len(truth)))
    if longer <= LONGEST_ALIGNED:
        return [(path, truth)]
    count = min(shorter, -(-longer // SEGMENT))
    return list(zip(np.array_split(path, count), np.array_split(truth, count), strict=True))


def second_half(path: np.ndarray) -> np.ndarray:
    return path[len(path) // 2 :]


def radius(paths: list[np.ndarray]) -> float:
    """Half the diagonal of the box that holds the paths."""
    low, high = bounds(paths)
    return float(np.linalg.norm(high - low)) / 2


def tolerance(truth: list[np.ndarray]) -> float:
    return TOLERANCE * radius(truth)


def ran_away(paths: list[np.ndarray], known: np.ndarray) -> list[bool]:
    """Whether each path is not finite, or goes absurdly far from all that is `known` of the data."""
    reach = RUNAWAY_RADII * radius([known]) or np.finfo(np.float32).max
    return [not np.abs(path - known[0]).max() <= reach for path in paths]


def nearest(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Each point's distance to the nearest of the others."""
    from scipy.spatial import KDTree  # the report imports the scores, and SciPy takes long

    return KDTree(others).query(points)[0]


def curve_distance(path: np.ndarray, curve: np.ndarray) -> float:
    """The mean distance to the other's nearest point, averaged over both directions."""
    if len(path) * len(curve) <= ALL_PAIRS:
        from scipy.spatial.distance import cdist

        squares = cdist(path, curve, "sqeuclidean")
        return float(np.sqrt(squares.min(1)).mean() + np.sqrt(squares.min(0)).mean()) / 2
    return float(nearest(path, curve).mean() + nearest(curve, path).mean()) / 2
