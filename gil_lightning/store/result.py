"""What a finished run measured: result.json, typed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from gil_lightning import __version__
from gil_lightning.config import RunConfig, parse_run
from gil_lightning.utils.rules import is_number

FORMAT = 3


@cache
def installed_versions(*more: str) -> dict[str, str]:
    packages = ("torch", "pytorch-lightning", "hydra-core", "tslearn", "numba", "numpy", "scipy", *more)
    return {"gil_lightning": __version__} | {name: version(name) for name in packages}


@dataclass(frozen=True)
class Result:
    """A number that does not apply is None. So, once stored, is one that is not finite."""

    config: RunConfig
    status: str  # done or diverged
    n_params: int
    train_loss: float | None = None
    train_seconds: float | None = None
    metrics: Mapping[str, float | None] = field(default_factory=dict)  # a regression run's losses too
    # Of a run that generates paths:
    engine: str | None = None
    dtw: Sequence[float | None] = ()  # one a start
    columns: Sequence[str] = ()
    held_out: Sequence[str] = ()  # the names of the recordings that were scored
    train_points: int | None = None  # all that training was given, in points
    dt: float | None = None  # the time between two points, where the data has one
    time_unit: str | None = None  # of `dt`, where the data names one
    pool_points: int | None = None  # all that this seed could have trained on; None for an equation
    trajectory_points: int | None = None  # of a typical whole trajectory, or of the one record
    per_start: Mapping[str, Sequence[float | None]] = field(default_factory=dict)  # metrics, as `dtw` is
    stopped: str | None = None  # why training ended
    versions: Mapping[str, str] = field(default_factory=installed_versions)
    format: int = FORMAT
    dtw_mean: float | None = field(init=False)
    dtw_se: float | None = field(init=False)

    def __post_init__(self) -> None:
        dtw = np.array(self.dtw, float)
        known = len(dtw) * bool(np.isfinite(dtw).all())
        vars(self)["dtw_mean"] = float(dtw.mean()) if known else None
        vars(self)["dtw_se"] = float(dtw.std(ddof=1)) / known**0.5 if known > 1 else None

    @property
    def is_held_out(self) -> bool:
        """Whether the scores are of data that the run did not train on: not so for a drawing or n_seq=all."""
        return bool(self.held_out) or self.config.data.kind not in ("recording", "eight")

    @property
    def train_trajectories(self) -> float:
        """The amount trained on, in typical trajectories: 0.4 of a record, or `n_seq`."""
        if self.config.n_points and self.train_points and self.trajectory_points:
            return self.train_points / self.trajectory_points
        return self.config.n_seq

    def scalars(self) -> dict[str, str | float | None]:
        run = self.config
        head = {"format": self.format, "kind": run.kind, "data": run.data.name, "model": run.model.name}
        cost = {"n_params": self.n_params, "train_loss": self.train_loss, "train_seconds": self.train_seconds}
        epochs = run.epochs if run.model.by_gradient else None
        training = {"n_seq": run.n_seq, "p_drop": run.p_drop, "p_mask": run.p_mask, "epochs": epochs}
        scores = {"dtw_mean": self.dtw_mean, "dtw_se": self.dtw_se}
        amounts = ("train_points", "dt", "time_unit", "pool_points", "trajectory_points", "stopped")
        told = {"n_points": run.n_points} | {key: getattr(self, key) for key in amounts}
        training |= {key: value for key, value in told.items() if value is not None}
        rest = {**training, "engine": self.engine, **cost, **scores} if self.dtw else cost
        return strict({**head, "seed": run.seed, "status": self.status, **rest})

    def as_dict(self) -> dict[str, Any]:
        """The content of result.json."""
        names = ("dtw", "metrics", "per_start", "columns", "held_out")
        lists = {key: getattr(self, key) for key in names}
        tail = {"config": self.config.as_dict(), "versions": self.versions}
        return strict(self.scalars() | {k: v for k, v in lists.items() if v or k == "metrics"} | tail)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Result":
        """Raises if it is not what `as_dict` gives."""
        values: dict[str, Any] = {"versions": {}}
        values |= {f.name: stored[f.name] for f in fields(cls) if f.init and f.name in stored}
        values["config"] = parse_run(stored["config"])
        result = cls(**values)
        summary = {key: stored[key] for key in ("dtw_mean", "dtw_se") if key in stored}
        vars(result).update(summary)
        numbers = [
            stored["train_loss"],
            result.train_seconds,
            *summary.values(),
            *result.dtw,
            *result.metrics.values(),
            *(value for values in result.per_start.values() for value in values),
        ]
        if not (
            result.status in ("done", "diverged")
            and isinstance(result.n_params, int)
            and all(value is None or is_number(value) for value in numbers)
            and all(isinstance(name, str) for name in (*result.columns, *result.held_out))
        ):
            raise ValueError("A value has the wrong type.")
        return result


def strict(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, Mapping):
        return {key: strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
