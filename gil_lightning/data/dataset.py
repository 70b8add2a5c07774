"""What one run trains on and is scored against, in the data's own units. Imports no torch."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gil_lightning.data.scaling import Scaling
from gil_lightning.data.summary import context_too_long
from gil_lightning.utils.errors import UserError


@dataclass(frozen=True)
class Dataset:
    """The data of one run. Every path is [T + 1, C]: the D coordinates, then the U inputs."""

    train: list[np.ndarray]
    truth: list[np.ndarray]  # what is held out and scored; empty where everything is trained on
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
    measured: list[np.ndarray] | None = None  # for each of `scored`, False at points that were filled in
    train_measured: list[np.ndarray] | None = None  # likewise for `train`
    in_time: bool = False  # `train` and `truth` are stretches of one record, and no movements with an end
    has_time: bool = True  # if not, `dt` is 1
    time_unit: str | None = None
    pool_points: int | None = None  # all that the run could have trained on; None for an equation
    trajectory_points: int | None = None  # of a typical whole trajectory, or of the one record
    shift_inputs: bool = False  # the inputs of every path have been moved up by one row

    def __post_init__(self) -> None:
        if self.context >= (points := min(map(len, self.train + self.truth))):
            raise context_too_long(self.context, points)

    @cached_property
    def validation(self) -> list[np.ndarray]:
        """Paths that are neither trained on nor scored. Recordings may have none to spare."""
        return [path for path in self.spare() if len(path) > self.context]

    @property
    def scored(self) -> list[np.ndarray]:
        """The held-out paths, or those of training where none is held out."""
        return self.truth or self.train

    @property
    def dim(self) -> int:
        return len(self.columns)

    @property
    def starts(self) -> np.ndarray:
        """The points from which the model is scored: [start, D]."""
        return np.array([path[0, : self.dim] for path in self.truth]) if self.truth else self.free_starts  # type: ignore[return-value]

    @property
    def steps(self) -> int:
        return max(map(len, self.scored)) - 1

    def scaled(self) -> list[np.ndarray]:
        return [self.scaling.to_model(path).astype(np.float32) for path in self.train]


def pad(paths: Sequence[np.ndarray], fill: float | None = np.nan, points: int = 0) -> np.ndarray:
    """The paths as one array of at least `points` points. Where `fill` is None, each last point is held."""
    padded = np.empty((len(paths), max(points, *map(len, paths)), paths[0].shape[1]), paths[0].dtype)
    for row, path in zip(padded, paths, strict=True):
        row[: len(path)], row[len(path) :] = path, path[-1] if fill is None else fill
    return padded


def shifted(inputs: np.ndarray) -> np.ndarray:
    """Inputs [..., point, input], with each row replaced by the next. The last is repeated."""
    return inputs.take(np.arange(1, inputs.shape[-2] + 1), -2, mode="clip")


def digest(paths: Sequence[np.ndarray]) -> str:
    total = hashlib.sha256()
    for path in paths:
        total.update(repr(path.shape).encode() + np.ascontiguousarray(path, "<f8").tobytes())
    return total.hexdigest()[:16]


def axis_names(dim: int) -> list[str]:
    return list("xyz")[:dim] if dim <= 3 else [f"x{i + 1}" for i in range(dim)]


def axis_weights(half: np.ndarray, scale: str) -> np.ndarray | None:
    """Under per_axis, the factors that make the coordinates weigh alike. A constant one weighs nothing."""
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
