"""Scoring the paths that a model generates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gil_lightning.data.dataset import Dataset, digest, pad
from gil_lightning.scores.attempt import Attempt, Generate, continued
from gil_lightning.scores.base import DRAWING, EQUATION, RECORDINGS, RUNAWAY, Score
from gil_lightning.scores.catalogue import SCORES, score_named
from gil_lightning.scores.dtw import dtw
from gil_lightning.utils.errors import UserError

FITTED = 10  # training trajectories that are generated again
DRAWN = 3  # long runs that are kept for figures


@dataclass(frozen=True)
class Evaluation:
    dtw: list[float]  # one a start; all NaN when the run diverged
    metrics: dict[str, float]
    rollouts: dict[str, np.ndarray]

    @property
    def dtw_mean(self) -> float:
        return float(np.mean(self.dtw))

    @property
    def diverged(self) -> bool:
        return not math.isfinite(self.dtw_mean)

    @property
    def status(self) -> str:
        return "diverged" if self.diverged else "done"


def _cut(generated: np.ndarray, truth: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [path[: len(true)] for path, true in zip(generated, truth, strict=True)]


def mean_dtw(generate: Generate, data: Dataset, paths: list[np.ndarray], balanced: bool = False) -> float:
    """Against `paths`, such as `data.validation`. With `balanced`, where the goal is judged."""
    attempt = Attempt(data, generate, _cut(continued(generate, data, paths), paths))
    view = attempt.balanced() if balanced else attempt
    return float(np.mean([dtw(*pair) for pair in zip(view.paths, view.counted(paths), strict=True)]))


def _kind(data: Dataset) -> str:
    return EQUATION if data.long_run is not None else RECORDINGS if data.truth else DRAWING


def _asked_for(data: Dataset) -> list[Score]:
    """Refuses a score that such data cannot have."""
    kind, found = _kind(data), [score_named(name) for name in data.scores]
    for score in found:
        if kind not in score.data:
            others = [name for name, other in SCORES.items() if kind in other.data]
            raise UserError(f"{score.name} is no score of {kind}. Use {', '.join(others)} or your own.")
    return found


def check_scores(data: Dataset) -> None:
    """Before any training, so that a user's score is found faulty at once."""
    for score in _asked_for(data):
        if score.name not in SCORES:
            score.measure(Attempt(data, None, [path[:, : data.dim] for path in data.scored]))


def _scores(attempt: Attempt) -> list[Score]:
    kind = _kind(attempt.data)
    usual = [score for score in SCORES.values() if kind in score.data and score.is_usual(attempt)]
    return list({score.name: score for score in usual + _asked_for(attempt.data)}.values())


def _remembering(generate: Generate) -> Generate:
    """A score may ask for the same paths in each of its units."""
    known: dict[str, np.ndarray] = {}

    def remembered(given: np.ndarray, context: int) -> np.ndarray:
        if (key := digest([given])) not in known:
            known[key] = generate(given, context)
        return known[key]

    return remembered


def _attempt(generate: Generate, data: Dataset) -> Attempt:
    if data.long_run is not None:
        long_paths = continued(generate, data, list(data.long_run))
        paths = _cut(long_paths, data.truth)
    else:
        paths, long_paths = _cut(continued(generate, data, data.scored), data.scored), np.empty(0)
    if not data.truth:
        moved = np.tile(drawing := data.train[0], (len(data.starts), 1, 1))
        moved[..., : data.dim] = drawing[:, : data.dim] - drawing[0, : data.dim] + data.starts[:, None]
        long_paths = continued(generate, data, list(moved))
    return Attempt(data, _remembering(generate), paths, list(long_paths))


def _rollouts(attempt: Attempt) -> dict[str, np.ndarray]:
    data = attempt.data
    train, truth = ([path[:, : data.dim] for path in each] for each in (data.train, data.scored))
    rollouts = {"train": pad(train)}
    if data.truth:
        rollouts |= {"generated": pad(attempt.generated), "truth": pad(truth)}
    else:
        rollouts |= {"generated": pad(attempt.long_generated), "replayed": pad(attempt.generated)}
    if data.examples is not None:
        rollouts["examples"] = data.examples
    if data.long_run is not None:
        with np.errstate(over="ignore"):
            rollouts["long_generated"] = np.array(attempt.long_generated[:DRAWN], np.float32)
        rollouts["long_truth"] = data.long_run[:DRAWN, :, : data.dim].astype(np.float32)
    if data.inputs:
        rollouts["inputs"] = pad([path[:, data.dim :] for path in data.scored])
    return rollouts


def _views(score: Score, attempt: Attempt) -> dict[str, Attempt]:
    """The units in which a score is measured, by the prefix of its metric."""
    if not score.has_units:
        return {"": attempt.balanced()}
    both = score.still and attempt.data.weights is not None
    return {"": attempt, "balanced_": attempt.balanced()} if both else {"": attempt}


def _train_relative(attempt: Attempt) -> float:
    """The DTW to what the model was trained on, as a share of standing still's."""
    data = attempt.data
    if data.truth:
        paths = (data.noise_free or data.train)[:FITTED]
        attempt = Attempt(replace(data, truth=paths), None, _cut(attempt.follow(paths, 0), paths))
    if any(attempt.lost(attempt.generated)):
        return math.inf
    made, still = (SCORES["dtw"].measure(each.balanced()) for each in (attempt, attempt.standing_still()))
    return made / still if still else math.nan


def evaluate(generate: Generate, data: Dataset, diverged: bool = False) -> Evaluation:
    """`diverged` says that the loss did. The weights then depend on when training noticed, so none counts."""
    attempt = _attempt(generate, data)
    for path in [*attempt.generated, *attempt.long_generated] if diverged else ():
        path[data.context :] = np.nan
    lost, long_lost = attempt.lost(attempt.generated), attempt.lost(attempt.long_generated)
    failed = any(lost) or (not data.truth and any(long_lost))
    metrics = {RUNAWAY: float(np.mean(long_lost or lost))}
    metrics["train_relative"] = math.inf if diverged else _train_relative(attempt)
    if shown := [path for path in attempt.counted(data.demonstrations) if len(path)]:
        metrics["replay_dtw"] = float(np.mean([dtw(path, true) for true in attempt.truth for path in shown]))
    for score in _scores(attempt):
        for prefix, view in _views(score, attempt).items():
            if score.still:
                metrics[prefix + score.still] = (score.of_still or score.measure)(view.standing_still())
            if not failed and prefix + score.name != "dtw":
                metrics[prefix + score.name] = (
                    math.inf if score.long_run and any(long_lost) else score.measure(view)
                )
    distances = [math.nan if failed else dtw(*pair) for pair in attempt.pairs]
    return Evaluation(distances, metrics, _rollouts(attempt))
