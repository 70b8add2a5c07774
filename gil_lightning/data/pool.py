"""Recordings that are ready to be split, and the Dataset that each run takes from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gil_lightning.data.dataset import Dataset, axis_weights, digest
from gil_lightning.data.hidden_state import CONTEXT, needed_context
from gil_lightning.data.pieces import Piece
from gil_lightning.data.sampling import EVALUATION, Sampling
from gil_lightning.data.scaling import Scaling, half_ranges
from gil_lightning.data.split import Splitter
from gil_lightning.data.summary import copying, drowning
from gil_lightning.data.units import chosen_scale, spans

LEAST_GAP = 10  # points, in a record of 400 or more
DEMONSTRATIONS = 10  # recordings replayed against the held-out ones


@dataclass(frozen=True)
class Pool:
    """Recordings and their splitter. Every path is [point, C]: the coordinates, then the inputs."""

    paths: list[np.ndarray]
    columns: list[str]
    inputs: list[str]
    splitter: Splitter
    scale: str  # auto is replaced by what it means
    dt: float | None = None
    time_unit: str | None = None
    measured: list[np.ndarray] | None = None  # for each path, False at the points that were filled in
    hides: bool = False  # data.observe left out a coordinate
    shift_inputs: bool = False  # as in `Dataset`

    def __post_init__(self) -> None:
        if self.scale == "auto":
            vars(self)["scale"] = chosen_scale(self.paths, self.columns)
        if self.hides or self.inputs or len(self.columns) == 1:
            vars(self)["splitter"] = replace(self.splitter, drawable=False)
        if 2 * min(self.splitter.lengths) < self.splitter.typical_length and self.context > 1:
            vars(self)["splitter"] = self.splitter.longer_than(self.context)

    @cached_property
    def _spans(self) -> np.ndarray:
        return spans(self.paths, self.columns)

    @cached_property
    def context(self) -> int:
        """The number of true points that reveal the state: at most a quarter of a typical path."""
        splitter, moving = self.splitter, np.flatnonzero(self._spans)
        paths = [path[:, moving] for path in splitter.untested(self.paths)]
        varies = np.ptp(np.concatenate(paths), axis=0) > 0 if paths else moving < 0
        dim = int((moving[varies] < len(self.columns)).sum())
        needed = needed_context([path[:, varies] for path in paths], dim) if dim else 1
        # Tuning judges by a twelfth of one record.
        most = splitter.typical_length // (30 if len(splitter.families) == 1 else 4)
        most = min([most, *(splitter.lengths[i] // 4 for i in splitter.named())])
        return min(max(needed, CONTEXT[0] * self.hides), max(most, min(2, min(splitter.lengths) - 1)))

    @property
    def hidden(self) -> str | None:
        """A clause that says why one point does not determine a path. None where it does."""
        if self.context == 1:
            return None
        if self.hides:
            return "data.observe hides a coordinate, so one point does not determine a path"
        return f"In these recordings one point of {', '.join(self.columns)} does not determine the next"

    @property
    def warnings(self) -> list[str]:
        splitter = self.splitter
        short = len(self.paths) - len(splitter.separate) - sum(map(len, splitter.families))
        left_out = (
            [f"Recordings no longer than the context of {self.context}, left out: {short:,}."]
            if short
            else []
        )
        return [*copying(splitter), *drowning(self.paths, self.columns, self.scale), *left_out]

    def dataset(self, sampling: Sampling) -> Dataset:
        if sampling.context is None:
            sampling = replace(sampling, context=1 if self.splitter.is_drawing(sampling) else self.context)
        split, dim = self.splitter.checked(sampling), len(self.columns)
        trained = split.training(sampling)
        train, truth, pool = (_cut(self.paths, each) for each in (trained, split.scored, split.pool))
        wider = np.where(self._spans > 0, half_ranges(pool), 0)
        bounds = train[0].min(0)[:dim], train[0].max(0)[:dim]
        shown = [piece.part(len(truth[0])) for piece in split.pool[:1]] if split.in_time else split.pool
        return Dataset(
            train,
            truth,
            Scaling.fit(train, self.scale, len(self.inputs), wider),
            self.columns,
            self.inputs,
            sampling.warm_up,
            self.dt or 1.0,
            _cut(self.paths, self.splitter.unused(split, sampling)).copy,
            held_out=[self.splitter.name_of(piece) for piece in split.scored],
            weights=axis_weights(self._spans[:dim], self.scale),
            free_starts=None
            if truth
            else sampling.stream(EVALUATION).uniform(*bounds, (sampling.n_eval, dim)),
            demonstrations=_cut(self.paths, shown[:DEMONSTRATIONS]) if truth else [],
            measured=self.measured and _cut(self.measured, split.scored or trained),
            train_measured=self.measured and _cut(self.measured, trained),
            in_time=split.in_time,
            has_time=self.dt is not None,
            time_unit=self.time_unit,
            pool_points=split.most_points,
            trajectory_points=self.splitter.typical_length,
            shift_inputs=self.shift_inputs,
        )


def _cut(arrays: Sequence[np.ndarray], pieces: Sequence[Piece]) -> list[np.ndarray]:
    return [arrays[piece.path][piece.start : piece.stop] for piece in pieces]


def _memory(record: np.ndarray) -> int:
    """The steps after which every column's autocorrelation has once been below 1/e."""
    centred = record - record.mean(0)
    spectrum = np.abs(np.fft.rfft(centred, 2 * len(record), axis=0)) ** 2
    covariance = np.fft.irfft(spectrum, axis=0)[: len(record)]
    return int((covariance <= covariance[0] / np.e).argmax(0).max())


_repeats: dict[str, Any] = {}  # of the paths last seen, which every run of a sweep shares


def splitter_of(paths: list[np.ndarray], names: Sequence[str] | None = None, copies: bool = True) -> Splitter:
    """The splitter of these paths. Without `copies`, every recording counts as a trial of its own."""
    from gil_lightning.data.copies import repeats  # SciPy takes long to import

    if copies and (key := digest(paths)) not in _repeats:
        _repeats.clear()
        _repeats[key] = repeats(paths)
    found, places = _repeats[key] if copies else ([[i] for i in range(len(paths))], {})
    record = paths[found[0][0]]
    gap = min(max(_memory(record), LEAST_GAP), len(record) // 40 + 1) if len(found) == 1 else 0
    names = list(names or map(str, range(len(paths))))
    return Splitter(found, names, [len(path) for path in paths], places, gap)
