"""From `data.path` to trajectories that share their coordinates."""

import csv
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gil_lightning.data.recordings.clocks import with_stated_step
from gil_lightning.data.recordings.columns import find_roles
from gil_lightning.data.recordings.curves import side_by_side
from gil_lightning.data.recordings.files import find_files
from gil_lightning.data.recordings.formats import read_tables
from gil_lightning.data.recordings.formats.request import Request
from gil_lightning.data.recordings.lag import check_inputs_lead
from gil_lightning.data.recordings.names import AXES, words
from gil_lightning.data.recordings.sampling import check_not_too_fine, too_coarse
from gil_lightning.data.recordings.settings import RecordingConfig
from gil_lightning.data.recordings.table import Remarks, Table
from gil_lightning.data.recordings.timing import evenly_timed
from gil_lightning.data.recordings.tracks import Track, find_tracks
from gil_lightning.utils.errors import UserError

MAX_NOTES = 12


@dataclass(frozen=True)
class Recordings:
    paths: list[np.ndarray]  # each [points, D + U] float64, finite, evenly timed, in the data's own units
    columns: list[str]  # the D coordinates
    inputs: list[str]  # the U inputs, which come last
    names: list[str]  # one for each path, all different
    dt: float  # between points, in the file's unit of time; 1 without times
    timed: bool  # whether any file gives times or a time step
    time_unit: str | None  # of dt, as s or ms, where the files state it
    notes: list[str]  # how the files were understood
    warnings: list[str]  # what was repaired, or is in doubt
    files: list[Path]
    measured: list[np.ndarray]  # each [points] bool: False where a coordinate was filled in


@dataclass(frozen=True)
class _Part:
    file: Path
    key: str
    source: str
    names: list[str] | None
    inputs: list[str]
    tracks: list[Track]
    time_unit: str | None

    @property
    def dim(self) -> int:
        return self.tracks[0].points.shape[1] - len(self.inputs)


def _part(file: Path, table: Table, config: RecordingConfig, remarks: Remarks) -> _Part:
    roles = find_roles(table, config, remarks)
    names = [table.label(column) for column in roles.coordinates] if table.header else None
    inputs = [table.label(c) if table.header else f"u{i + 1}" for i, c in enumerate(roles.inputs)]
    tracks = find_tracks(table, roles, config, remarks)
    unit = roles.clock.unit(table) if roles.clock else None
    return _Part(file, table.key, table.source, names, inputs, tracks, unit)


@contextmanager
def _reading(source: object) -> Iterator[None]:
    try:
        yield
    except (OSError, csv.Error) as error:
        raise UserError(f"Cannot read {source}: {getattr(error, 'strerror', None) or error}.") from None


def _read_parts(files: list[Path], config: RecordingConfig, remarks: Remarks) -> list[_Part]:
    parts, request = [], Request(config, remarks)
    for file in files:
        with _reading(file):
            for table in read_tables(file, request):
                table = with_stated_step(table, config)
                parts += [
                    _part(file, curve, config, remarks) for curve in side_by_side(table, config, remarks)
                ]
    return parts


def _aligned(part: _Part, model: _Part, chosen: bool) -> list[Track]:
    """A part's tracks with their coordinates in the model's order."""
    own, wanted = ([words(name) for name in p.names or ()] for p in (part, model))
    if len(part.inputs) != len(model.inputs):
        raise UserError(f"data.inputs means other columns in {part.source} than in {model.source}.")
    if part.dim == model.dim and (chosen or not own or own == wanted):
        return part.tracks
    if own and sorted(own) == sorted(wanted) and all(own.count(name) == 1 for name in own):
        order = [own.index(name) for name in wanted] + list(range(part.dim, part.dim + len(part.inputs)))
        return [replace(track, points=track.points[:, order]) for track in part.tracks]
    this, that = (", ".join(p.names) if p.names else p.dim for p in (part, model))
    raise UserError(
        f"Coordinates differ: {part.source} has {this}, and {model.source} has {that}. "
        "Choose the same ones with data.columns, or fewer files with data.path."
    )


def _names(parts: list[_Part]) -> list[str]:
    """A name for each track, as short as tells them apart: trial2, or trial2/left."""
    files = Counter(part.file for part in parts)
    stems = {file: file.stem for file in files}
    if len(set(stems.values())) < len(files):
        stems = {file: file.name for file in files}
    names = []
    for part in parts:
        own = [stems[part.file]] * (len(files) > 1) + [part.key] * (files[part.file] > 1)
        names += [
            "/".join(own + list(t.name) * (len(part.tracks) > 1)) or stems[part.file] for t in part.tracks
        ]
    return names if len(set(names)) == len(names) else [f"{name}/{i}" for i, name in enumerate(names)]


def read_recordings(config: RecordingConfig) -> Recordings:
    remarks = Remarks()
    with _reading(config.path):
        files = find_files(config.path, remarks)
    parts = _read_parts(files, config, remarks)
    model = next((part for part in parts if part.names), parts[0])
    tracks = [track for part in parts for track in _aligned(part, model, bool(config.columns))]
    even, dt = evenly_timed(tracks, config, remarks)
    paths = [np.ascontiguousarray(track.points) + 0.0 for track in even]  # -0.0 has other bits than 0
    columns = model.names or (
        list(AXES[: model.dim]) if model.dim <= 3 else [f"x{i + 1}" for i in range(model.dim)]
    )
    still = np.ptp(np.concatenate(paths), axis=0)[: model.dim] == 0
    aliased = too_coarse(tracks, even, bool(config.steps)) if config.steps or config.resample else None
    if still.all():
        raise UserError(
            f"Nothing moves in {config.path}: every point is the same. {aliased or 'Check data.columns.'}"
        )
    for name in np.array(columns)[still]:
        remarks.warn(f"Coordinate {name} never changes. data.columns can leave it out.")
    if aliased:
        remarks.warn(aliased)
    elif not model.inputs:  # thinning a driven record would lose what its input does between the samples
        check_not_too_fine(tracks, [path[:, : model.dim] for path in paths], remarks)
    if model.inputs and config.shift_inputs is None:
        check_inputs_lead(config.path, [track.points for track in tracks], model.dim, remarks)
    notes = list(remarks.notes)
    if len(notes) > MAX_NOTES:
        notes[MAX_NOTES - 1 :] = [
            f"And {len(notes) - MAX_NOTES + 1:,} more notes: preview one file to see its own."
        ]
    units = {part.time_unit for part in parts} - {None}
    return Recordings(
        paths=paths,
        columns=columns,
        inputs=model.inputs,
        names=_names(parts),
        dt=float(dt),
        timed=any(track.step for track in tracks),
        time_unit=units.pop() if len(units) == 1 else None,
        notes=notes,
        warnings=remarks.warnings(),
        files=files,
        measured=[track.measured for track in even],
    )
