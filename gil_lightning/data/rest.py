"""Whether movements come to rest, and where. Paths are [point, column], in the model's units."""

from dataclasses import dataclass

import numpy as np

from gil_lightning.data.dataset import Dataset
from gil_lightning.utils.errors import UserError

# Distances are shares of the movement's size.
STILL = 0.01  # within it, a path is at rest
LEFT = 0.02  # the way that a path which is slowing down may have left to go
NEAR, FAR = 0.1, 0.3  # of two ends that have one target, and of a point that is well away from it
BLOCKS, LAST = 32, 4  # a path is averaged in so many blocks, of which the last show how it ends
SLOWEST = 0.95  # the most of its speed that a path is taken to keep from one block to the next
GATHERING = 20  # ends that lie so many times closer together than the starts are at a target
GRADUAL = 0.75  # the least `_closing_in` of a damped system
FEWEST = 8  # points, with fewer of which a path shows no end

Paths = list[np.ndarray]


@dataclass(frozen=True)
class Rest:
    """Where the training paths come to rest, in the model's units."""

    targets: dict[int, np.ndarray]  # [C], for each path that rests, by its number
    size: float
    is_gradual: bool  # they close in as a damped system does, and so show by themselves that rest attracts

    @property
    def places(self) -> list[np.ndarray]:
        """The distinct targets."""
        found: list[np.ndarray] = []
        for target in self.targets.values():
            found += [target] * all(np.linalg.norm(target - one) > NEAR * self.size for one in found)
        return found


def size_of(paths: Paths) -> float:
    """The movement's size: how far the median path gets from its end."""
    return float(np.median([np.linalg.norm(path - path[-1], axis=1).max() for path in paths]))


def leaves(path: np.ndarray, place: np.ndarray, size: float) -> bool:
    """Whether the path is near that place, and later well away from it."""
    distance = np.linalg.norm(path - place, axis=1) / size
    return bool((np.maximum.accumulate(distance < NEAR) & (distance > FAR)).any())


def _last_blocks(path: np.ndarray) -> Paths:
    points = max(1, round(len(path) / BLOCKS))
    return np.array_split(path[-LAST * points :], min(LAST, len(path)))


def _closing_in(path: np.ndarray, size: float) -> float:
    """Its time between 20% and 2% of the size from its end, over its time farther out.

    That is 1.4 for an exponential approach, 0.55 for even braking, and 0.3 for a reach of minimum jerk.
    """
    end = _last_blocks(path)[-1].mean(0)
    distance = np.linalg.norm(path - end, axis=1) / size
    return ((distance > LEFT) & (distance <= 10 * LEFT)).sum() / max(1, (distance > 10 * LEFT).sum())


def _stops(path: np.ndarray, size: float) -> bool:
    """Whether it ends standing still, or slowing down so that it soon would."""
    blocks = _last_blocks(path)
    tail, means = np.concatenate(blocks), np.array([block.mean(0) for block in blocks])
    # Noise shows in third differences, whose variance is 20 times its own.
    noise = np.linalg.norm(np.median(np.abs(np.diff(path, 3, axis=0)), 0)) / 0.6745 / 20**0.5
    doubt = 3 * min(noise, NEAR * size / 2) / len(blocks[-1]) ** 0.5
    is_compact = np.linalg.norm(tail - means[-1], axis=1).max() < NEAR * size
    if is_compact and np.linalg.norm(means - means[-1], axis=1).max() < STILL * size + doubt:
        return True
    if leaves(path[np.argmax(np.linalg.norm(path - path[-1], axis=1) > FAR * size) :], path[-1], size):
        return False  # it is only turning round
    before, _, last = np.linalg.norm(np.diff(means, axis=0), axis=1)
    kept = min(SLOWEST, (last / before) ** 0.5) if before else SLOWEST
    return bool(last * kept / (1 - kept) < LEFT * size)


def _scatter(points: np.ndarray) -> float:
    return float(np.median(np.linalg.norm(points - np.median(points, 0), axis=1)))


def _neighbours(ends: np.ndarray, size: float) -> np.ndarray:
    return np.array([np.linalg.norm(ends - end, axis=1) <= NEAR * size for end in ends])


def rest_of(data: Dataset) -> Rest | None:
    """None unless the training paths are recorded movements, and at least half of them come to rest.

    An equation's paths are exact up to their last point, and stretches of one record end where they were cut.
    """
    if data.pool_points is None or (data.in_time and data.truth):
        return None
    paths = [data.scaling.to_model(path) for path in data.train]
    if not (size := size_of(paths)):
        return None
    starts, ends = (np.array([path[i] for path in paths]) for i in (0, -1))
    stops = np.array([len(path) >= FEWEST and _stops(path, size) for path in paths])
    if GATHERING * _scatter(ends) < _scatter(starts) and not data.inputs:
        arrives = np.array([not leaves(path, path[-1], size) for path in paths])
        stops |= arrives & (np.linalg.norm(ends - np.median(ends, 0), axis=1) < LEFT * size)
    if not stops.any():
        return None
    near = _neighbours(ends, size)
    resting = np.flatnonzero(near[:, stops].any(1)).tolist()
    if 2 * len(resting) < len(paths):
        return None
    is_gradual = np.median([_closing_in(paths[i], size) for i in resting]) > GRADUAL
    return Rest({i: ends[near[i] & stops].mean(0) for i in resting}, size, bool(is_gradual))


def common_end(paths: Paths) -> tuple[np.ndarray, np.ndarray]:
    """The place where most paths end, and for each path whether it ends there."""
    ends = np.array([path[-1] for path in paths])
    near = _neighbours(ends, size_of(paths))
    there = near[near.sum(1).argmax()]
    return ends[there].mean(0), there


def require_target(data: Dataset, label: str) -> None:
    """Refuses data whose movements do not all go to one place and end there."""

    def refuse(cause: str) -> None:
        raise UserError(
            f"{label} needs movements that come to rest at one common target, and {cause}. Use another model."
        )

    if data.inputs:
        refuse(f"this data is driven by {', '.join(data.inputs)}")
    if data.in_time:
        whole = [np.concatenate(data.train + data.truth)]
    else:  # the training paths may have been cut short
        whole = [
            *(data.truth + data.demonstrations or data.train),
            *(() if data.examples is None else data.examples),
        ]
    paths = [data.scaling.to_model(path) for path in whole]
    if not (size := size_of(paths)):
        refuse("these stand still")
    passing = [
        leaves(path, path[-1], size) and not (len(path) >= FEWEST and _stops(path, size)) for path in paths
    ]
    if 2 * sum(passing) > len(paths):
        refuse("these keep moving")
    if (there := common_end(paths)[1]).mean() < 0.9:
        refuse(
            f"only {there.sum()} of {len(paths)} of these end within {NEAR:.0%} of their size of one place"
        )
