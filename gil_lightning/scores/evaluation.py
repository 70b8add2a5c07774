"""Scoring the paths that a model generates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gil_lightning.data.dataset import Dataset, pad
from gil_lightning.scores.attempt import Attempt, Generate, continued
from gil_lightning.scores.base import DRAWING, EQUATION, RECORDINGS, RUNAWAY, Score
from gil_lightning.scores.catalogue import SCORE, SCORES, score_named
from gil_lightning.scores.memo import memoised
from gil_lightning.scores.noise import noise_deviation
from gil_lightning.utils.errors import UserError

FITTED = 10  # training trajectories that are generated again
DRAWN = 3  # long runs that are kept for figures


@dataclass(frozen=True)
class Evaluation:
    dtw: list[float]  # one a start; all NaN when the run diverged
    metrics: dict[str, float]
    rollouts: dict[str, np.ndarray]
    per_start: dict[str, list[float]] = field(default_factory=dict)  # by the name of the metric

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
    """The mean DTW of a free run against `paths`. With `balanced`, the axes weigh alike."""
    if paths is not data.scored:
        data = replace(data, truth=paths, measured=data.train_measured if paths is data.train else None)
    attempt = Attempt(data, generate, _cut(continued(generate, data, paths), paths))
    return SCORES["dtw"].measure(attempt.balanced() if balanced else attempt)


def _kind(data: Dataset) -> str:
    return EQUATION if data.long_run is not None else RECORDINGS if data.truth or data.train[1:] else DRAWING


def _asked_for(data: Dataset) -> list[Score]:
    """The scores that the settings name. Refuses one that such data cannot have."""
    kind, found = _kind(data), [score_named(name) for name in data.scores]
    for score in found:
        if kind not in score.data:
            others = [name for name, other in SCORES.items() if kind in other.data]
            raise UserError(f"{score.name} is no score of {kind}. Use {', '.join(others)} or your own.")
    return found


def check_scores(data: Dataset) -> None:
    """Refuses an unknown or faulty score, by trying it on the true paths before any training."""
    for i, name in enumerate(data.scores):
        SCORE.check("data.scores" if i else "data.rank_by", name)
    for score in _asked_for(data):
        if score.name not in SCORES:
            score.measure(Attempt(data, None, [path[:, : data.dim] for path in data.scored]))


def _scores(attempt: Attempt) -> list[Score]:
    kind = _kind(attempt.data)
    usual = [score for score in SCORES.values() if kind in score.data and score.is_usual(attempt)]
    return list({score.name: score for score in usual + _asked_for(attempt.data)}.values())


def _attempt(generate: Generate, data: Dataset) -> Attempt:
    if data.long_run is not None:
        long_paths = continued(generate, data, list(data.long_run))
        paths = _cut(long_paths, data.truth)
    else:
        paths, long_paths = _cut(continued(generate, data, data.scored), data.scored), np.empty(0)
    if _kind(data) == DRAWING:
        moved = np.tile(drawing := data.train[0], (len(data.starts), 1, 1))
        moved[..., : data.dim] = drawing[:, : data.dim] - drawing[0, : data.dim] + data.starts[:, None]
        long_paths = continued(generate, data, list(moved))
    # A score may ask for the same paths in each of its units.
    return Attempt(data, memoised(32)(generate), paths, list(long_paths))


def _rollouts(attempt: Attempt) -> dict[str, np.ndarray]:
    data = attempt.data
    train, truth = ([path[:, : data.dim] for path in each] for each in (data.train, data.scored))
    rollouts = {"train": pad(train)}
    if data.truth:
        rollouts |= {"generated": pad(attempt.generated), "truth": pad(truth)}
    else:
        free = attempt.long_generated or attempt.generated
        rollouts |= {"generated": pad(free), "replayed": pad(attempt.generated)}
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


def _on_training(attempt: Attempt) -> Attempt:
    """A free run over the first training paths, without an equation's noise."""
    data = attempt.data
    if not data.truth:
        return attempt
    paths, measured = (data.noise_free or data.train)[:FITTED], data.train_measured
    trained = replace(data, truth=paths, measured=measured and measured[:FITTED])
    return Attempt(trained, attempt.generate, _cut(attempt.follow(paths, 0), paths))


def _replays(attempt: Attempt) -> list[Attempt]:
    """For each recording that is not held out, that recording in place of every generated path."""
    data = attempt.data
    held = [pad([path[:, : data.dim]], None, data.steps + 1)[0] for path in data.demonstrations]
    return [Attempt(data, None, [path[: len(true)] for true in data.scored]) for path in held]


def _with_noise(attempt: Attempt) -> Attempt | None:
    """Paths that miss the recordings by their estimated noise alone. An equation's truth has none."""
    data = attempt.data
    known = [*data.truth, *data.train]  # a held-out stretch alone is often too short
    if data.long_run is not None or (deviation := noise_deviation(known, data.dim)) is None:
        return None
    rng = np.random.default_rng(0)
    paths = [path[:, : data.dim] + deviation * rng.normal(size=(len(path), data.dim)) for path in data.scored]
    return Attempt(data, None, paths)


def _references(attempt: Attempt, scores: list[Score], diverged: bool) -> dict[str, float]:
    """What these scores are on the training data, for a replayed recording, and at the noise floor."""
    trained, replays, noisy = _on_training(attempt), _replays(attempt), _with_noise(attempt)
    failed, found = diverged or any(trained.lost(trained.generated)), {}
    for score in scores:
        for prefix, view in _views(score, trained).items():
            found[f"{prefix}train_{score.name}"] = score.sign * math.inf if failed else score.measure(view)
            if score.still:
                found[f"{prefix}train_{score.still}"] = score.measure(view.standing_still())
        for name, others in (("replay", replays), ("noise", [noisy] if noisy else [])):
            for prefix in _views(score, attempt) if others else ():
                values = [score.measure(_views(score, other)[prefix]) for other in others]
                found[f"{prefix}{name}_{score.name}"] = float(np.mean(values))
    judged = "" if attempt.data.weights is None else "balanced_"
    made, still = found[f"{judged}train_dtw"], found[f"{judged}train_still_dtw"]
    return found | {"train_relative": math.inf if failed else made / still if still else math.nan}


def evaluate(generate: Generate, data: Dataset, diverged: bool = False) -> Evaluation:
    """Scores a model. With `diverged`, its loss did, so its weights are arbitrary and no path counts."""
    attempt = _attempt(generate, data)
    for path in [*attempt.generated, *attempt.long_generated] if diverged else ():
        path[data.context :] = np.nan
    lost, long_lost = attempt.lost(attempt.generated), attempt.lost(attempt.long_generated)
    failed = any(lost) or (not data.truth and any(long_lost))
    main = [score_named(name) for name in dict.fromkeys(("dtw", "rmse", *data.scores[:1]))]
    values: dict[str, float | list[float]] = {RUNAWAY: float(np.mean(long_lost or lost))}
    per_start: dict[str, list[float]] = {}
    for score in _scores(attempt):
        for prefix, view in _views(score, attempt).items():
            own: dict[str, float | list[float]] = {}
            if score.still:
                own[prefix + score.still] = (score.of_still or score.compute)(view.standing_still())
            if not failed:
                own[prefix + score.name] = (
                    math.inf if score.long_run and any(long_lost) else score.compute(view)
                )
            values |= own
            if score.name in (each.name for each in main):
                per_start |= {name: value for name, value in own.items() if isinstance(value, list)}
    metrics = {name: float(np.mean(value)) for name, value in values.items() if name != "dtw"}
    metrics |= _references(attempt, [score for score in main if score.pairwise], diverged)
    distances = per_start.get("dtw", [math.nan] * len(data.scored))
    return Evaluation(distances, metrics, _rollouts(attempt), per_start)
