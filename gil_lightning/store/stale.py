"""Whether a finished run still says what its settings would give now. Imports no torch."""

import math
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError

import numpy as np

from gil_lightning.config import RunConfig
from gil_lightning.data.dataset import Dataset, pad
from gil_lightning.data.scaling import half_ranges
from gil_lightning.data.settings import TrajectorySource
from gil_lightning.scores import SCORES, score_named
from gil_lightning.scores.attempt import Attempt
from gil_lightning.scores.base import RUNAWAY
from gil_lightning.scores.geometry import tolerance
from gil_lightning.scores.right_attractor import attractors
from gil_lightning.store.result import Result, installed_versions
from gil_lightning.store.run import RunFolder

SAME = 1e-6  # of a coordinate's range, which leaves room for another processor's rounding


@dataclass(frozen=True)
class Stale:
    reason: str  # follows "because"
    retrain: bool = False  # or else its checkpoint only needs scoring again


def why_stale(folder: RunFolder, run: RunConfig) -> Stale | None:
    """Why a finished run must be made again, or None. `run` holds its settings, with today's digests."""
    source, result = run.data, folder.read_result()
    if result is None:
        return None
    for role in result.config.old_revisions:
        return Stale(f"{result.config.parts[role].replace('.', '=')} has a newer revision", retrain=True)
    if not isinstance(source, TrajectorySource):
        return None
    early = RUNAWAY not in result.metrics  # scored under format 1
    own_scores = [name for name in source.wanted_scores if name not in SCORES]
    if early or own_scores or _may_have_changed(source, result):
        data, stored = source.dataset(run.sampling), folder.read_arrays("rollouts")
        if stale := _other_paths(data, stored):
            return stale
        generated = stored["generated" if data.truth else "replayed"]
        paths = [path[: len(true)] for path, true in zip(generated, data.scored, strict=True)]
        attempt = Attempt(data, None, paths)
        if stale := (early and _mended(result, attempt, source)) or _edited(result, attempt, own_scores):
            return stale
    if result.format < 3 and (stale := _scored_otherwise(result, source)):
        return stale
    lacking = [name for name in source.wanted_scores if math.isnan(score_named(name).of(result))]
    return Stale(f"it has no {lacking[0]} score yet") if lacking else None


def _may_have_changed(source: TrajectorySource, result: Result) -> bool:
    """Whether its data may give other trajectories now. The catalogue's stay while the packages do."""
    if source.packages:
        with suppress(PackageNotFoundError):  # opening the data says so
            return result.versions != installed_versions(*source.packages)
    return source.can_change


def _scored_otherwise(result: Result, source: TrajectorySource) -> Stale | None:
    """Whether a score of this run of format 1 or 2 is measured differently since."""
    if source.kind == "dysts" and "lyapunov_error" in result.metrics:
        return Stale("the true Lyapunov exponent of a catalogue system is now measured differently")
    if getattr(source, "steps", 0) >= 3000:
        return Stale("DTW is now measured differently on paths of over 3,000 points")
    return None


def _other_paths(data: Dataset, stored: dict[str, np.ndarray]) -> Stale | None:
    def differ(key: str, paths: list[np.ndarray]) -> bool:
        now = pad(paths)[..., : data.dim]
        room = SAME * half_ranges(paths)[: data.dim]
        return now.shape != stored[key].shape or not np.allclose(now, stored[key], 1e-12, room, True)

    if not differ("train", data.train) and (not data.truth or not differ("truth", data.truth)):
        return None
    return Stale("its data now gives other trajectories", retrain=True)


def _mended(result: Result, attempt: Attempt, source: TrajectorySource) -> Stale | None:
    """Whether a fault that was mended after format 1 affected this run."""
    data, constant = attempt.data, half_ranges(attempt.data.train) == 0
    if source.scale != "none" and (constant.any() if source.scale == "per_axis" else constant.all()):
        return Stale("a constant column now takes its size from the data", retrain=True)
    if result.status == "diverged":
        return None
    if data.weights is not None:
        return Stale("under data.scale=per_axis the goal is now judged where the axes weigh alike")
    distribution, still = (result.metrics.get(key) or 0 for key in ("distribution", "still_distribution"))
    if any(attempt.lost(attempt.generated)) or distribution > 10 * still:
        return Stale("a path that runs away now counts as a failure")
    if result.metrics.get("right_attractor"):
        widest = tolerance(attempt.truth)
        if any(each.states is not None or each.within < widest for each in attractors(attempt)):
            return Stale("right_attractor now tells this attractor from a cycle or a point near it")
    return None


def _edited(result: Result, attempt: Attempt, own_scores: list[str]) -> Stale | None:
    """Whether one of the user's scores now gives another value on the stored paths."""
    for name in own_scores:
        then = result.metrics.get(name)
        if then is not None and not math.isclose(score_named(name).measure(attempt), then, rel_tol=SAME):
            return Stale(f"{name} now gives another score")
    return None
