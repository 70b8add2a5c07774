"""Datasets of an equation's trajectories."""

from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from gil_lightning.data.dataset import Dataset, axis_names, axis_weights, observed, pad
from gil_lightning.data.exponent import growth_rate, nudges, places
from gil_lightning.data.sampling import DRIVE, EVALUATION, NOISE, STOPPING, TRAINING, TUNING, Sampling
from gil_lightning.data.scaling import Scaling, half_ranges
from gil_lightning.data.settings import EquationSource
from gil_lightning.data.summary import DataSummary, drowning, equation_lengths

EXAMPLES = 25  # true trajectories kept for Figure 3
REMEMBERED = 2**18  # the most numbers that a process keeps of one stream
PROBE_STEPS = 2000
CONTEXT = 10  # points, where the state is hidden; Takens' 2 D + 1 if that is more


@lru_cache(maxsize=512)
def _remembered(source: str, seed: int, stream: int, steps: int) -> list[np.ndarray]:
    """The cached trajectories of one stream, which callers extend. The runs of a seed share them."""
    return []


def _states(source: EquationSource, sampling: Sampling, stream: int, count: int, laps: int) -> np.ndarray:
    """A stream's first trajectories, each `laps` times the usual length: [count, point, state and input]."""
    system = source.equation()
    steps = system.steps * laps
    keep = source.is_fixed and count * steps * system.dim <= REMEMBERED
    paths = _remembered(repr(source), sampling.seed, stream, steps) if keep else []
    if len(paths) < count:
        starts = system.starts(sampling.stream(stream), count, stream != TRAINING)
        for i in range(len(paths), count):
            paths.append(system.follow(starts[i], steps, sampling.stream(DRIVE, stream, i)))
    return np.array(paths[:count])


def _paths(source: EquationSource, sampling: Sampling, stream: int, count: int, laps: int = 1) -> np.ndarray:
    """A stream's first trajectories as a model sees them: folded, and without hidden coordinates."""
    system, paths = source.equation(), _states(source, sampling, stream, count, laps)
    if system.fold:
        paths = np.array([system.fold(path) for path in paths])
    seen = observed(axis_names(system.dim), source.observe)
    return paths.take([*seen, *range(system.dim, paths.shape[2])], 2)


def largest_exponent(source: EquationSource, sampling: Sampling, stream: int) -> float:
    """The equation's largest Lyapunov exponent per unit of time, from the starts that a model's has."""
    key = repr((source, sampling.n_eval, sampling.warm_up))
    known = _remembered(key, sampling.seed, stream, 0) if source.is_fixed else []
    if not known:
        system = replace(source.equation(), accuracy=1e-8)
        long_run = _states(source, sampling, stream, sampling.n_eval, source.horizon)
        count, points = long_run.shape[:2]
        half = half_ranges(list(long_run))[: system.dim]
        if system.fold:  # a clock or an angle grows without end, and its size is that of a turn
            half = np.minimum(half, half_ranges([system.fold(path) for path in long_run])[: system.dim])
        firsts = [(i, first + sampling.warm_up - 1) for i, first in places(count, points, sampling.warm_up)]

        def gap(i: int, first: int, nudge: np.ndarray, steps: int) -> np.ndarray:
            start, inputs = np.split(pad([long_run[i, first:]], None, steps + 1)[0], [system.dim], axis=1)
            a, b = (system.driven_by(inputs[: steps + 1], at, first) for at in (start[0] + nudge, start[0]))
            return a - b

        def gaps(steps: int) -> np.ndarray:
            return np.array([gap(*at, nudge, steps) for at, nudge in zip(firsts, nudges(half), strict=True)])

        known.append(np.array(growth_rate(gaps, half, system.steps, points - sampling.warm_up) / system.dt))
    return float(known[0])


def _hidden_state(source: EquationSource) -> tuple[int, str | None]:
    """The default context, and the reason where it is more than one point."""
    system = source.equation()
    names = axis_names(system.dim)
    seen = observed(names, source.observe)
    if hidden := [name for i, name in enumerate(names) if i not in seen]:
        reason = f"data.observe hides {', '.join(hidden)}, so one point does not determine a path"
    elif system.fold:
        reason = f"{source.label} is shown with its angles folded, so one point may not determine a path"
    else:
        return 1, None
    return min(max(CONTEXT, 2 * system.dim + 1), max(2, system.steps // 3)), reason


def _columns(source: EquationSource) -> list[str]:
    names = axis_names(source.equation().dim)
    return [names[i] for i in observed(names, source.observe)]


def dataset(source: EquationSource, sampling: Sampling) -> Dataset:
    system, columns = source.equation(), _columns(source)
    dim, inputs = len(columns), list(system.inputs)
    sampling = replace(sampling, context=sampling.context or _hidden_state(source)[0])
    lengths = equation_lengths(sampling, system.steps + 1)
    pool = _paths(source, sampling, TRAINING, max(len(lengths), EXAMPLES))
    noisy = pool[: len(lengths)].copy()
    noisy[..., :dim] += source.noise * sampling.stream(NOISE).normal(size=noisy[..., :dim].shape)
    train, exact = ([path[:n] for path, n in zip(each, lengths, strict=False)] for each in (noisy, pool))
    stream = TUNING if sampling.scored_on == "validation" else EVALUATION
    long_run = _paths(source, sampling, stream, sampling.n_eval, source.horizon)
    half = half_ranges(list(pool[:EXAMPLES]))
    is_mixed = source.scale == "none" and bool(drowning(list(pool[:EXAMPLES]), columns, source.scale))
    return Dataset(
        train,
        list(long_run[:, : system.steps + 1]),
        Scaling.fit(train, source.scale, len(inputs), half),
        columns,
        inputs,
        sampling.warm_up,
        system.dt,
        partial(_validation, source, sampling),
        weights=axis_weights(half[:dim], "per_axis" if is_mixed else source.scale),
        long_run=long_run,
        noise_free=exact,
        examples=pool[:EXAMPLES, :, :dim],
        exponent=partial(largest_exponent, source, sampling, stream),
        scores=source.wanted_scores,
        trajectory_points=system.steps + 1,
    )


def _validation(source: EquationSource, sampling: Sampling) -> list[np.ndarray]:
    return list(_paths(source, sampling, STOPPING, sampling.n_eval))


def outline(source: EquationSource) -> DataSummary:
    """What the settings tell, before any trajectory is followed."""
    system, (context, hidden) = source.equation(), _hidden_state(source)
    described = _columns(source), list(system.inputs), system.steps, system.notes, system.warnings
    return DataSummary(source, *described, context=context, hidden=hidden, dt=system.dt)


def summary(source: EquationSource) -> DataSummary:
    """The equation's summary. It follows a few trajectories, so that a faulty one is refused early."""
    _remembered.cache_clear()
    known = outline(source)
    probe = dataset(
        replace(source, steps=PROBE_STEPS) if known.steps > PROBE_STEPS else source, Sampling(n_eval=1)
    )
    assert probe.examples is not None
    warnings = known.warnings + drowning(list(probe.examples), probe.columns, source.scale)
    return replace(known, warnings=warnings, sample=probe)
