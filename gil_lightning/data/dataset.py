"""What one run trains on and is scored against, in the data's own units. Imports no torch."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from gil_lightning.data.sampling import EVALUATION, Sampling
from gil_lightning.data.scaling import Scaling, half_ranges
from gil_lightning.data.split import Splitter
from gil_lightning.utils import rules
from gil_lightning.utils.errors import UserError

__all__ = ["Dataset", "Sampling", "digest", "from_paths", "pad"]

DEMONSTRATIONS = 10  # recordings replayed against the held-out ones


@dataclass(frozen=True)
class Dataset:
    """Every path is [T + 1, C]: the D coordinates, then the U inputs."""

    train: list[np.ndarray]
    truth: list[np.ndarray]  # what is scored; none for a single drawing
    scaling: Scaling
    columns: list[str]
    inputs: list[str] = field(default_factory=list)
    context: int = 1
    dt: float = 1.0
    spare: Callable[[], list[np.ndarray]] = list  # makes `validation`
    held_out: list[str] = field(default_factory=list)  # the names of the recordings in `truth`
    weights: np.ndarray | None = None  # [D]. Under per_axis, the factors that make the axes weigh alike
    long_run: np.ndarray | None = None  # an equation's `truth`, followed for `horizon` times as long
    free_starts: np.ndarray | None = None  # a single drawing's random starts, [start, D]
    noise_free: list[np.ndarray] = field(default_factory=list)  # an equation's `train`, before its noise
    examples: np.ndarray | None = None
    demonstrations: list[np.ndarray] = field(default_factory=list)
    exponent: Callable[[], float] | None = None  # gives an equation's largest Lyapunov exponent
    scores: tuple[str, ...] = ()  # asked for beside the usual ones

    def __post_init__(self) -> None:
        if self.context >= (points := min(map(len, self.train + self.truth))):
            raise UserError(
                f"context={self.context} is not allowed: a trajectory has {points} points, "
                f"so none would be left to predict. Use at most {points - 1}."
            )

    @cached_property
    def validation(self) -> list[np.ndarray]:
        """Neither trained on nor scored. Recordings may have none to spare."""
        return [path for path in self.spare() if len(path) > self.context]

    @property
    def scored(self) -> list[np.ndarray]:
        """A single drawing is scored against itself."""
        return self.truth or self.train

    @property
    def dim(self) -> int:
        return len(self.columns)

    @property
    def starts(self) -> np.ndarray:
        """[evaluation start, D]."""
        return np.array([path[0, : self.dim] for path in self.truth]) if self.truth else self.free_starts  # type: ignore[return-value]

    @property
    def steps(self) -> int:
        return max(map(len, self.scored)) - 1

    def scaled(self) -> list[np.ndarray]:
        return [self.scaling.to_model(path).astype(np.float32) for path in self.train]


def pad(paths: Sequence[np.ndarray], fill: float | None = np.nan, points: int = 0) -> np.ndarray:
    """[trajectory, point, column], with at least `points`. Where `fill` is None, each last point is held."""
    padded = np.empty((len(paths), max(points, *map(len, paths)), paths[0].shape[1]), paths[0].dtype)
    for row, path in zip(padded, paths, strict=True):
        row[: len(path)], row[len(path) :] = path, path[-1] if fill is None else fill
    return padded


def digest(paths: Sequence[np.ndarray]) -> str:
    total = hashlib.sha256()
    for path in paths:
        total.update(repr(path.shape).encode() + np.ascontiguousarray(path, "<f8").tobytes())
    return total.hexdigest()[:16]


def axis_names(dim: int) -> list[str]:
    return list("xyz")[:dim] if dim <= 3 else [f"x{i + 1}" for i in range(dim)]


def axis_weights(half: np.ndarray, scale: str) -> np.ndarray | None:
    """A coordinate that never moves has no units of its own, and weighs nothing."""
    if scale != "per_axis" or len(half) == 1 or not half.any():
        return None
    return 1 / np.where(half > 0, half, np.inf)


def observed(columns: list[str], observe: Sequence[str | int] | None) -> list[int]:
    """The numbers of the coordinates that `data.observe` names."""
    known = {key: i for i, name in enumerate(columns) for key in (i, name)}
    chosen = [known.get(key, -1) for key in observe or range(len(columns))]
    if -1 in chosen or len(set(chosen)) < len(chosen):
        raise UserError(
            f"data.observe=[{','.join(map(str, observe or ()))}] is not allowed: use each of "
            f"{', '.join(columns)} at most once, by name or by its number from 0."
        )
    return chosen


def as_paths(paths: Any) -> list[np.ndarray]:
    """One path [point, column], or several, as float64."""
    try:
        listed = (
            paths if isinstance(paths, list | tuple) and np.ndim(paths[0]) == 2 else np.asarray(paths, float)
        )
        several = not isinstance(listed, np.ndarray) or listed.ndim == 3
        found = [np.array(path, float) for path in (listed if several else [listed])]
    except (ValueError, TypeError, IndexError):
        found = []
    if not found or any(path.ndim != 2 or path.shape[1] != found[0].shape[1] for path in found):
        raise UserError(
            "Trajectories must be an array (trajectory, point, coordinate), or a list of arrays "
            "(point, coordinate) with the same coordinates."
        )
    for i, path in enumerate(found):
        if len(path) < 2 or not np.isfinite(path).all():
            raise UserError(f"Trajectory {i} needs two points or more, all finite.")
    return found


_families: dict[str, list[list[int]]] = {}  # of the paths last seen, which every run of a sweep shares


def splitter_of(paths: list[np.ndarray], names: Sequence[str] | None = None, **how: Any) -> Splitter:
    from gil_lightning.data.copies import families  # SciPy takes long to import

    if (key := digest(paths)) not in _families:
        _families.clear()
        _families[key] = families(paths)
    return Splitter(_families[key], list(names or map(str, range(len(paths)))), **how)


def from_paths(
    paths: Any,
    sampling: Sampling,
    scale: str = "shared",
    columns: Sequence[str] | None = None,
    inputs: int | Sequence[str] = 0,
    dt: float = 1.0,
    splitter: Splitter | None = None,
) -> Dataset:
    """Splits trajectories in memory. `inputs` counts or names their last columns."""
    paths, scale = as_paths(paths), rules.SCALE.check("scale", scale)
    inputs = [f"u{i + 1}" for i in range(inputs)] if isinstance(inputs, int) else list(inputs)
    dim = paths[0].shape[1] - len(inputs)
    if dim < 1 or (columns is not None and len(columns) != dim):
        raise UserError(
            f"The trajectories have {paths[0].shape[1]} columns: one a coordinate, then one an input."
        )
    splitter = splitter or splitter_of(paths)
    split = splitter.checked(sampling)
    chosen = set(split.pool[: sampling.n_seq])
    unused = {family[0] for family in splitter.families if chosen.isdisjoint(family)}
    spare = split.reserved or [i for i in split.pool[::-1] if i in unused][: sampling.n_eval]
    truth, pool = [paths[i] for i in split.scored], [paths[i] for i in split.pool]
    train, half = pool[: sampling.n_seq], half_ranges(truth + pool)
    box = train[0].min(0)[:dim], train[0].max(0)[:dim]
    return Dataset(
        train,
        truth,
        Scaling.fit(train, scale, len(inputs), half),
        list(columns or axis_names(dim)),
        inputs,
        sampling.context,
        dt,
        [paths[i] for i in spare].copy,
        held_out=[splitter.names[i] for i in split.scored],
        weights=axis_weights(half[:dim], scale),
        free_starts=None if truth else sampling.stream(EVALUATION).uniform(*box, (sampling.n_eval, dim)),
        demonstrations=pool[:DEMONSTRATIONS] if truth else [],
    )
