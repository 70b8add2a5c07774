"""Resting points. Recordings stop when a movement ends, so they do not show that it stays there."""

import math

import numpy as np

from gil_lightning.data.dataset import Dataset
from gil_lightning.data.rest import NEAR, Paths, Rest, leaves, rest_of

HELD = 0.5  # of a path's length: the resting points that follow it
SETTLING = 0.03  # of a path's length: the time in which the distance to the target falls by a factor e
APPROACHES, MOST_TARGETS = 8, 4  # short paths into each target, and the most targets that get them


def with_rest(data: Dataset) -> Paths:
    """The training paths in the model's units. Where they come to rest, points are added that stay there.

    Each such path goes on to its target and holds it. That makes the target a fixed point, and short paths
    into it from all sides make it attract.
    """
    paths = [data.scaling.to_model(path) for path in data.train]
    if (rest := rest_of(data)) is None or rest.is_gradual:
        return paths
    approaches = _approaches(paths, rest, data.dim, data.context)
    for i, target in rest.targets.items():
        held = _settling(paths[i][-1], target, SETTLING * len(paths[i]), math.ceil(HELD * len(paths[i])))
        paths[i] = np.concatenate([paths[i], held[1:]])
    return paths + approaches


def _settling(start: np.ndarray, target: np.ndarray, time: float, steps: int) -> np.ndarray:
    return target + np.exp(-np.arange(steps + 1) / max(time, 1.5))[:, None] * (start - target)


def _approaches(paths: Paths, rest: Rest, dim: int, context: int) -> Paths:
    """None go into a target that some path also leaves, which they would contradict."""
    if len(rest.places) > MOST_TARGETS:
        return []
    rng = np.random.default_rng(0)
    axes = np.concatenate([np.linalg.qr(rng.normal(size=(dim, dim))).Q for _ in range(APPROACHES)])
    axes = np.pad(axes[: max(dim, APPROACHES // 2)], [(0, 0), (0, paths[0].shape[1] - dim)])
    time = max(SETTLING * float(np.median([len(path) for path in paths])), context / 2)
    return [
        _settling(place + NEAR * rest.size * direction, place, time, context + 4 + math.ceil(5 * time))
        for place in rest.places
        if not any(leaves(path, place, rest.size) for path in paths)
        for direction in (*axes, *-axes)
    ]
