"""Recordings that are ready to be split, and the Dataset that each run takes from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gil_lightning.data.dataset import Dataset, axis_weights, digest
from gil_lightning.data.sampling import EVALUATION, Sampling
from gil_lightning.data.scaling import Scaling, half_ranges
from gil_lightning.data.split import Piece, Splitter

DEMONSTRATIONS = 10  # recordings replayed against the held-out ones


@dataclass(frozen=True)
class Pool:
    """Every path is [point, C]: the coordinates, then the inputs."""

    paths: list[np.ndarray]
    columns: list[str]
    inputs: list[str]
    splitter: Splitter
    scale: str
    dt: float | None = None
    time_unit: str | None = None
    measured: list[np.ndarray] | None = None  # for each path, False at the points that were filled in
    hides: bool = False  # data.observe left out a coordinate

    @cached_property
    def context(self) -> int:
        return 1

    def dataset(self, sampling: Sampling) -> Dataset:
        sampling = replace(sampling, context=sampling.context or self.context)
        split, dim = self.splitter.checked(sampling), len(self.columns)
        trained = split.training(sampling)
        train, truth, pool = (_cut(self.paths, each) for each in (trained, split.scored, split.pool))
        half = half_ranges(truth + pool)
        box = train[0].min(0)[:dim], train[0].max(0)[:dim]
        shown = [piece.part(len(truth[0])) for piece in split.pool[:1]] if split.in_time else split.pool
        return Dataset(
            train,
            truth,
            Scaling.fit(train, self.scale, len(self.inputs), half_ranges(pool)),
            self.columns,
            self.inputs,
            sampling.warm_up,
            self.dt or 1.0,
            _cut(self.paths, self.splitter.unused(split, sampling)).copy,
            held_out=[self.splitter.name_of(piece) for piece in split.scored],
            weights=axis_weights(half[:dim], self.scale),
            free_starts=None if truth else sampling.stream(EVALUATION).uniform(*box, (sampling.n_eval, dim)),
            demonstrations=_cut(self.paths, shown[:DEMONSTRATIONS]) if truth else [],
            measured=self.measured and _cut(self.measured, split.scored or trained),
            train_measured=self.measured and _cut(self.measured, trained),
            in_time=split.in_time,
            has_time=self.dt is not None,
            time_unit=self.time_unit,
            pool_points=split.most_points,
            trajectory_points=self.splitter.typical_length,
        )


def _cut(arrays: Sequence[np.ndarray], pieces: Sequence[Piece]) -> list[np.ndarray]:
    return [arrays[piece.path][piece.start : piece.stop] for piece in pieces]


def memory_of(record: np.ndarray) -> int:
    """The steps after which every column's autocorrelation has once been below 1/e."""
    centred = record - record.mean(0)
    spectrum = np.abs(np.fft.rfft(centred, 2 * len(record), axis=0)) ** 2
    covariance = np.fft.irfft(spectrum, axis=0)[: len(record)]
    return int((covariance <= covariance[0] / np.e).argmax(0).max())


_repeats: dict[str, Any] = {}  # of the paths last seen, which every run of a sweep shares


def splitter_of(
    paths: list[np.ndarray], names: Sequence[str] | None = None, inputs: int = 0, copies: bool = True
) -> Splitter:
    """Without `copies`, every recording counts as a trial of its own."""
    from gil_lightning.data.copies import families  # SciPy takes long to import

    if copies and (key := digest(paths)) not in _repeats:
        _repeats.clear()
        _repeats[key] = families(paths), {}
    found, places = _repeats[key] if copies else ([[i] for i in range(len(paths))], {})
    record = paths[found[0][0]]
    gap = min(max(memory_of(record), 10), len(record) // 40 + 1) if len(found) == 1 else 0
    names = list(names or map(str, range(len(paths))))
    return Splitter(found, names, [len(path) for path in paths], places, gap, inputs > 0)
