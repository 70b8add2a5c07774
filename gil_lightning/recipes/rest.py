"""Resting points. Recordings stop when a movement ends, so they do not show that it stays there."""

import math

import numpy as np
import torch

from gil_lightning.data.dataset import Dataset, pad
from gil_lightning.data.rest import FAR, NEAR, STILL, Paths, Rest, leaves, rest_of
from gil_lightning.models.predictor import Predictor

HELD, LONG_HELD = 0.5, 3  # of a path's length: the resting points that follow it
SETTLING = 0.03  # of a path's length: the time in which the distance to the target falls by a factor e
APPROACHES, MOST_TARGETS = 8, 4  # short paths into each target, and the most targets that get them
RETURNS = (0, *(2**k for k in range(9)))  # numbers of paths that return to a demonstration, tried in turn
RETURNING = 0.1  # as SETTLING, for those
TRIED = 32  # starts, and as many beside them, from which a model must arrive


def with_rest(data: Dataset, holds_longer: bool = False) -> Paths:
    """The training paths in the model's units. Where they come to rest, points are added that stay there.

    Each such path goes on to its target and holds it. That makes the target a fixed point, and short paths
    into it from all sides make it attract. `holds_longer` lengthens the first, as a memory may drift later.
    """
    paths = [data.scaling.to_model(path) for path in data.train]
    if (rest := rest_of(data)) is None or rest.is_gradual:
        return paths
    approaches = _approaches(paths, rest, data.dim, data.context)
    for i, target in rest.targets.items():
        share = LONG_HELD if holds_longer and i == min(rest.targets) else HELD
        held = _settling(paths[i][-1], target, SETTLING * len(paths[i]), math.ceil(share * len(paths[i])))
        paths[i] = np.concatenate([paths[i], held[1:]])
    return paths + approaches


def for_direct_fit(predictor: Predictor, data: Dataset) -> Paths:
    """As `with_rest`. A model that can hold the paths' one target as a fixed point is also given that target.

    While its free runs do not arrive, more paths are added that return to the demonstrations from aside.
    """
    paths, network, rest = with_rest(data), predictor.network, rest_of(data)
    network.target = None
    if not network.can_hold_target or rest is None or rest.is_gradual or data.inputs or len(rest.places) > 1:
        return paths
    resting, rng, tried = [paths[i] for i in rest.targets], np.random.default_rng(0), []
    if any(leaves(path, rest.places[0], rest.size) for path in resting):
        return paths
    network.target, returns = torch.tensor(rest.places[0]), []
    for k, aside in enumerate(FAR * rest.size * _directions(RETURNS[-1], data.dim)):
        length = len(path := resting[k % len(resting)]) / (1 + HELD)
        path = path[rng.integers(int(length)) :]
        returns.append(path + _settling(aside, 0 * aside, RETURNING * length, len(path) - 1))
    for count in RETURNS:
        network.fit(list(map(torch.tensor, paths + returns[:count])), data.dim, data.context)
        tried.append((_strays(predictor, resting, rest.size, data.context), count))
        if not tried[-1][0]:
            break
    return paths + returns[: min(tried)[1]]


def _directions(count: int, dim: int) -> np.ndarray:
    directions = np.random.default_rng(1).normal(size=(count, dim))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def _strays(predictor: Predictor, paths: Paths, size: float, context: int) -> int:
    """How many free runs, from the paths' starts and beside them, do not stay at the target in the end."""
    longest = max(map(len, paths))
    given = pad([paths[i % TRIED % len(paths)] for i in range(2 * TRIED)], None, 2 * longest)
    given[TRIED:] += NEAR / 2 * size * _directions(TRIED, predictor.dim)[:, None]
    late = predictor.generate(torch.from_numpy(given), context)[:, -longest * 2 // 3 :]
    return int((~((late - predictor.network.target).norm(dim=2) < STILL * size)).any(1).sum())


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
