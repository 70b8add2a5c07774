"""Datasets of recordings in files."""

import os
from dataclasses import replace
from functools import lru_cache

from gil_lightning.data.dataset import Dataset, digest, observed
from gil_lightning.data.pool import Pool, splitter_of
from gil_lightning.data.recordings.read import Recordings, read_recordings
from gil_lightning.data.recordings.settings import RecordingConfig
from gil_lightning.data.sampling import MAX_POINTS, Sampling
from gil_lightning.data.split import Splitter
from gil_lightning.data.summary import DataSummary, overlapping
from gil_lightning.data.windows import Overlap, exact_overlaps, placed
from gil_lightning.utils.errors import UserError

SAME_STEP = 0.01  # the most by which the time steps of a test record and the training data may differ


def _read_test(config: RecordingConfig, found: Recordings) -> Recordings | None:
    """The test record that the data.test_ settings name, with the training data's order of columns."""
    if not (config.test_rows or config.test_path or config.test_columns):
        if config.test_inputs:
            raise UserError("data.test_inputs needs data.test_columns, the outputs of the test record.")
        return None
    if config.test:
        raise UserError("data.test and a test record both say what is scored. Use one of them.")
    reading = replace(
        config,
        path=config.test_path or config.path,
        rows=config.test_rows,
        columns=config.test_columns or config.columns,
        inputs=config.test_inputs or config.inputs,
    )
    try:
        test = read_recordings(reading)
    except UserError as error:
        raise UserError(f"In the test record: {error}".replace("data.path=", "data.test_path=")) from None
    theirs, ours = ([*each.columns, *each.inputs] for each in (test, found))
    renamed = bool(config.test_columns or config.columns)
    alike = (len(test.columns), len(test.inputs)) == (len(found.columns), len(found.inputs))
    if not alike or not (renamed or sorted(test.columns) == sorted(found.columns)):
        raise UserError(
            f"The test record has the columns {', '.join(theirs)}, and the training data has "
            f"{', '.join(ours)}. Name the test's with data.test_columns and data.test_inputs."
        )
    if abs(test.dt - found.dt) > SAME_STEP * found.dt:
        raise UserError(
            f"The test record has a time step of {test.dt:.4g}, and the training data one of {found.dt:.4g}. "
            + ("Leave out data.steps." if config.steps else "Resample one of them, or check data.time.")
        )
    if renamed:
        return test
    order = [*map(test.columns.index, found.columns), *range(len(found.columns), len(ours))]
    return replace(test, paths=[path.take(order, 1) for path in test.paths])


def _is_same_table(config: RecordingConfig) -> bool:
    """Whether the test record differs from the training data in its rows alone."""
    test, own = (os.path.realpath(_absolute(path)) for path in (config.test_path or config.path, config.path))
    return test == own and config.test_columns in (None, config.columns)


def _offset_of_test_rows(config: RecordingConfig, found: Recordings) -> int | None:
    """The point of the record at which data.test_rows begin. None where they lie outside data.rows."""
    if not config.test_rows or not _is_same_table(config):
        return None
    (first, end), (start, stop) = config.rows or (0, config.test_rows[1]), config.test_rows
    if stop <= first or end <= start:
        return None
    if len(found.paths) > 1:
        raise UserError(
            f"data.test_rows overlap the rows of {len(found.paths)} recordings. Name recordings with "
            "data.test, or choose other rows to train on with data.rows."
        )
    if start - first < 10:  # too few rows to read alone, and within the gap
        return start - first
    return sum(map(len, read_recordings(replace(config, rows=(first, start))).paths))


def _with_test(config: RecordingConfig, found: Recordings, test: Recordings, splitter: Splitter) -> Splitter:
    """Adds the test record, placed on any recording with which it shares points."""
    count, places = len(found.paths), dict(splitter.places)
    if (offset := _offset_of_test_rows(config, found)) is not None:
        for i, path in enumerate(test.paths):
            places[count + i], offset = (0, offset), offset + len(path)
    elif config.copies != "ignore" and not (config.test_rows and _is_same_table(config)):
        known = [Overlap(i, record, offset) for i, (record, offset) in places.items()]
        places = placed([*known, *exact_overlaps(found.paths + test.paths)])
    rows = "[{}:{}]".format(*config.test_rows) if config.test_rows else ""
    return replace(
        splitter,
        names=[*splitter.names, *(f"test:{name}{rows}" for name in test.names)],
        lengths=[*splitter.lengths, *map(len, test.paths)],
        places=places,
        separate=range(count, count + len(test.paths)),
    )


def _pool(config: RecordingConfig, found: Recordings, test: Recordings | None) -> Pool:
    """The pool, with the test record and without the coordinates that data.observe hides."""
    splitter = splitter_of(found.paths, found.names, config.copies != "ignore")
    splitter = replace(
        splitter, rotate=config.split == "rotate", test=config.test or (), reserve=config.reserve
    )
    both = [found, test] if test else [found]
    seen = observed(found.columns, config.observe)
    kept = [*seen, *range(len(found.columns), found.paths[0].shape[1])]
    return Pool(
        [path.take(kept, 1) for each in both for path in each.paths],
        [found.columns[i] for i in seen],
        found.inputs,
        _with_test(config, found, test, splitter) if test else splitter,
        config.scale,
        found.dt if found.timed else None,
        found.time_unit,
        [mask for each in both for mask in each.measured],
        len(seen) < len(found.columns),
        bool(config.shift_inputs),
    )


def _and_test(config: RecordingConfig, found: Recordings) -> tuple[Recordings, Recordings | None]:
    """The recordings with the test record's warnings added, and that record."""
    test = _read_test(config, found)
    warnings = [f"In the test record: {w}" for w in test.warnings if w not in found.warnings] if test else []
    return replace(found, warnings=found.warnings + warnings), test


def _open(config: RecordingConfig) -> tuple[Recordings, Pool, str]:
    """The recordings as read, their pool, and the digest of all their points."""
    found, test = _and_test(config, read_recordings(config))
    if (points := sum(map(len, found.paths))) > MAX_POINTS:
        raise UserError(
            f"{config.path} has {points:,} points, and the limit is {MAX_POINTS:,}. "
            "Take part of it with data.rows."
        )
    return found, _pool(config, found, test), digest(found.paths + (test.paths if test else []))


@lru_cache(maxsize=2)
def _read(config: RecordingConfig) -> Pool:
    _, pool, found = _open(replace(config, digest=None))
    if config.digest not in (None, found):
        raise UserError(f"{config.path} has changed since the sweep began. Type the command again.")
    return pool


def dataset(config: RecordingConfig, sampling: Sampling) -> Dataset:
    read = _read if config.digest else _read.__wrapped__  # only a digest names the points
    return replace(read(config).dataset(sampling), scores=config.wanted_scores)


def _notes(config: RecordingConfig, found: Recordings, pool: Pool) -> list[str]:
    own = "Each coordinate has a scale of its own, and they weigh alike in a goal that is a share."
    is_own = config.scale == "auto" and pool.scale == "per_axis"
    return [*found.notes, *overlapping(pool.splitter), *[own] * is_own]


def remarks_of(config: RecordingConfig, found: Recordings) -> tuple[list[str], list[str]]:
    """The notes and the warnings that a sweep would give on these recordings."""
    found, test = _and_test(config, found)
    pool = _pool(config, found, test)
    notes = _notes(config, found, pool)
    if test:
        notes.append(f"Test record: {sum(map(len, test.paths)):,} points, which every seed scores.")
    if pool.hidden:
        notes.append(f"{pool.hidden}. Models are given context={pool.context} true points first.")
    return notes, found.warnings + pool.warnings


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def summary(config: RecordingConfig) -> DataSummary:
    if config.export is not None:
        raise UserError("data.export works with preview only: python -m gil_lightning preview ...")
    found, pool, points = _open(config)
    test_path = config.test_path and _absolute(config.test_path)
    return DataSummary(
        replace(config, path=_absolute(config.path), test_path=test_path, scale=pool.scale, digest=points),
        pool.columns,
        pool.inputs,
        max(map(len, pool.paths)) - 1,
        _notes(config, found, pool),
        found.warnings + pool.warnings,
        pool.splitter,
        pool.context,
        pool.hidden,
        dt=pool.dt,
        time_unit=pool.time_unit,
        sample=replace(pool.dataset(Sampling(n_eval=1)), scores=config.wanted_scores),
    )
