"""Scoring a model's generated paths. Needs no Trainer."""

import math
from dataclasses import dataclass

import numpy as np

from gil_lightning.data.dataset import Dataset, pad
from gil_lightning.metrics import attractor
from gil_lightning.metrics.attractor import second_half
from gil_lightning.metrics.dtw import dtw
from gil_lightning.models import Forecaster
from gil_lightning.training.rollout import generate


@dataclass(frozen=True)
class Scores:
    dtw: list[float]  # one a start; all NaN when the run diverged
    metrics: dict[str, float]
    rollouts: dict[str, np.ndarray]


def _judged(data: Dataset) -> tuple[np.ndarray, list[np.ndarray]]:
    """The starts and true paths of the DTW. A single drawing is judged from its own first point."""
    return (data.starts, data.truth) if data.truth else (data.train[0][:1], data.train)


def _distances(paths: np.ndarray, truth: list[np.ndarray]) -> list[float]:
    return [dtw(path[: len(true)], true) for path, true in zip(paths, truth, strict=True)]


def mean_dtw(model: Forecaster, data: Dataset) -> float:
    starts, truth = _judged(data)
    return float(np.mean(_distances(generate(model, data.scaling, starts, data.steps), truth)))


def _usable(paths: np.ndarray) -> bool:
    return bool(np.abs(paths).max() < np.finfo(np.float32).max)  # also False for NaN


def _references(data: Dataset) -> dict[str, float]:
    """What standing still and replaying a demonstration would score."""
    truth = _judged(data)[1]
    scores = {"still_dtw": np.mean([np.linalg.norm(true - true[0], axis=1).sum() for true in truth])}
    if data.demonstrations:
        scores["replay_dtw"] = np.mean([dtw(shown, true) for shown in data.demonstrations for true in truth])
    if data.long_run is not None:
        states = np.concatenate([second_half(true) for true in data.long_run])
        scores["still_distribution"] = attractor.distribution_distance(data.starts, states)
    return {name: float(value) for name, value in scores.items()}


def _long_run_scores(paths: np.ndarray, truth: np.ndarray, within: float) -> dict[str, float]:
    right = [
        _usable(path) and attractor.ends_on_attractor(path, true, within)
        for path, true in zip(paths, truth, strict=True)
    ]
    states = [np.concatenate([second_half(path) for path in each]) for each in (paths, truth)]
    distance = attractor.distribution_distance(*states) if _usable(paths) else math.nan
    return {"right_attractor": float(np.mean(right)), "distribution": distance}


def final_scores(model: Forecaster, data: Dataset, loss_diverged: bool) -> Scores:
    starts, truth = _judged(data)
    steps = data.steps if data.long_run is None else data.long_run.shape[1] - 1
    long_run = generate(model, data.scaling, data.starts, steps)
    judged = long_run if data.truth else generate(model, data.scaling, starts, steps)
    if loss_diverged:  # the weights then depend on when training noticed
        long_run[:, 1:] = judged[:, 1:] = np.nan
    judged_paths = [path[: len(true)] for path, true in zip(judged, truth, strict=True)]
    rollouts = {"train": pad(data.train)}
    if data.truth:
        rollouts |= {"generated": pad(judged_paths), "truth": pad(truth)}
    else:
        rollouts |= {"generated": long_run, "replayed": judged}
    if data.examples is not None:
        rollouts["examples"] = data.examples

    metrics = _references(data)
    if not all(map(_usable, [*judged_paths, *([] if data.truth else long_run)])):
        return Scores([math.nan] * len(truth), metrics, rollouts)
    within = attractor.tolerance(truth)
    valid = [attractor.valid_time(path, true, within) for path, true in zip(judged_paths, truth, strict=True)]
    metrics["valid_time"] = float(np.mean(valid))
    if data.long_run is not None:
        metrics |= _long_run_scores(long_run, data.long_run, within)
    if not data.truth:
        drawing, *paths = map(data.scaling.to_model, [data.train[0], *long_run])
        distances = [attractor.curve_distance(second_half(path), drawing) for path in paths]
        metrics["curve_distance"] = float(np.mean(distances))
    return Scores(_distances(judged, truth), metrics, rollouts)
