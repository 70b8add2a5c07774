"""Datasets of recordings."""

import os
from dataclasses import replace
from functools import lru_cache

from gil_lightning.data.dataset import Dataset, digest, from_paths, observed, splitter_of
from gil_lightning.data.recordings.read import Recordings, read_recordings
from gil_lightning.data.recordings.settings import RecordingConfig
from gil_lightning.data.sampling import Sampling
from gil_lightning.data.split import Splitter
from gil_lightning.data.summary import DataSummary, copying, drowning
from gil_lightning.scores import check_scores
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.rules import MAX_STEPS


def _prepared(config: RecordingConfig, recordings: Recordings) -> tuple[Recordings, Splitter]:
    """Without the hidden coordinates."""
    if config.copies == "ignore":
        splitter = Splitter([[i] for i in range(len(recordings.paths))], recordings.names)
    else:
        splitter = splitter_of(recordings.paths, recordings.names)
    splitter = replace(
        splitter, rotate=config.split == "rotate", test=config.test or (), reserve=config.reserve
    )
    seen = observed(recordings.columns, config.observe)
    kept = [*seen, *range(len(recordings.columns), recordings.paths[0].shape[1])]
    paths, columns = [path.take(kept, 1) for path in recordings.paths], [recordings.columns[i] for i in seen]
    return replace(recordings, paths=paths, columns=columns), splitter


@lru_cache(maxsize=2)
def _read(config: RecordingConfig) -> tuple[Recordings, Splitter]:
    recordings = read_recordings(replace(config, digest=None))
    if config.digest not in (None, digest(recordings.paths)):
        raise UserError(f"{config.path} has changed since the sweep began. Type the command again.")
    return _prepared(config, recordings)


def _dataset(config: RecordingConfig, found: Recordings, splitter: Splitter, sampling: Sampling) -> Dataset:
    data = from_paths(found.paths, sampling, config.scale, found.columns, found.inputs, found.dt, splitter)
    return replace(data, scores=config.wanted_scores)


def dataset(config: RecordingConfig, sampling: Sampling) -> Dataset:
    read = _read if config.digest else _read.__wrapped__  # only a digest names the points
    return _dataset(config, *read(config), sampling)


def warnings_of(config: RecordingConfig, recordings: Recordings) -> list[str]:
    """All that a sweep would warn of."""
    return _warnings(config, *_prepared(config, recordings))


def _warnings(config: RecordingConfig, found: Recordings, splitter: Splitter) -> list[str]:
    return [*found.warnings, *copying(splitter), *drowning(found.paths, found.columns, config.scale)]


def summary(config: RecordingConfig) -> DataSummary:
    if config.export is not None:
        raise UserError("data.export works with preview only: python -m gil_lightning preview ...")
    whole = read_recordings(config)
    if (steps := max(map(len, whole.paths)) - 1) > MAX_STEPS:
        raise UserError(
            f"{config.path} has a trajectory of {steps:,} steps, and the limit is {MAX_STEPS:,}. "
            "Resample it with data.steps, or take part of it with data.rows."
        )
    found, splitter = _prepared(config, whole)
    check_scores(_dataset(config, found, splitter, Sampling(n_eval=1)))
    return DataSummary(
        replace(config, path=os.path.abspath(os.path.expanduser(config.path)), digest=digest(whole.paths)),
        found.columns,
        found.inputs,
        steps,
        found.notes,
        _warnings(config, found, splitter),
        [name for name in whole.columns if name not in found.columns],
        splitter,
        min(map(len, whole.paths)) - 1,
    )
