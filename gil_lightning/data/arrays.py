"""Datasets of trajectories that are given in Python."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gil_lightning.data.dataset import Dataset, axis_names, shifted
from gil_lightning.data.pool import Pool, splitter_of
from gil_lightning.data.recordings.marks import far_mark
from gil_lightning.data.recordings.names import role
from gil_lightning.data.sampling import Sampling
from gil_lightning.data.settings import AUTO_SCALE
from gil_lightning.utils import rules
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.rules import FLAG


def _matched(frames: Sequence[Any]) -> list[Any]:
    """DataFrames with their columns in the order of the first."""
    names = list(frames[0].columns)
    for i, frame in enumerate(frames):
        if len({*frame.columns}) != len(frame.columns) or {*frame.columns} != {*names}:
            own, first = (", ".join(map(str, each)) for each in (frame.columns, names))
            raise UserError(
                f"DataFrame {i} has the columns {own}, and the first has {first}. "
                "They are matched by name, so each needs the same names, once each."
            )
    return [frame[names] for frame in frames]


def _frames(paths: Any) -> list[Any]:
    """The DataFrames that `paths` is or holds, matched by column name. Empty for arrays."""
    listed = paths if isinstance(paths, list | tuple) else [paths]
    frames = [path for path in listed if hasattr(path, "columns")]
    if frames and len(frames) < len(listed):
        raise UserError("Give every trajectory as a DataFrame, or none: arrays have no names to match.")
    return _matched(frames) if frames else []


def _untensored(paths: Any) -> Any:
    if isinstance(paths, list | tuple) and paths and hasattr(paths[0], "detach"):
        return [_untensored(path) for path in paths]
    return paths.detach().cpu().numpy() if hasattr(paths, "detach") else paths


def as_paths(paths: Any) -> list[np.ndarray]:
    """One path [point, column], or several, as float64. DataFrames take the first one's order of columns."""
    paths = _frames(paths) or _untensored(paths)
    try:
        listed = (
            paths if isinstance(paths, list | tuple) and np.ndim(paths[0]) == 2 else np.asarray(paths, float)
        )
        several = not isinstance(listed, np.ndarray) or listed.ndim == 3
        found = [np.array(path, float) for path in (listed if several else [listed])]
    except (ValueError, TypeError, IndexError):
        found = []
    if not found or any(path.ndim != 2 or path.shape[1] != found[0].shape[1] for path in found):
        raise UserError(
            "Trajectories must be an array (trajectory, point, coordinate), or a list of arrays "
            "(point, coordinate) with the same coordinates."
        )
    for i, path in enumerate(found):
        if len(path) < 2 or not np.isfinite(path).all():
            raise UserError(f"Trajectory {i} needs two points or more, all finite.")
    return found


def _chosen(key: str, wanted: Sequence[str | int], names: list[str]) -> list[int]:
    """The numbers of the columns that a setting gives by name or by number."""
    known: dict[object, int] = {key: i for i, name in enumerate(names) for key in (i, name)}
    for name in wanted:
        if name not in known:
            raise UserError(f"{key} names {name}, and the trajectories have the columns {', '.join(names)}.")
    return [known[name] for name in wanted]


def _check_no_clock(frames: list[Any], inputs: list[int]) -> None:
    """Refuses a column that is named like a time, a frame or an id, and never falls."""
    for i, name in enumerate(frames[0].columns):
        if i in inputs or role(name) not in ("time", "frame", "id"):
            continue
        if all((np.asarray(f[name])[1:] >= np.asarray(f[name])[:-1]).mean() > 0.9 for f in frames):
            raise UserError(
                f"The column {name} is a time or an id, and would be learned as a coordinate. Choose the "
                "coordinates with columns=[...], give the time step as dt=, and pass a DataFrame for each "
                "recording. Or pass the file's path, which needs none of that."
            )


def named_paths(
    paths: Any, columns: Sequence[str] | None = None, inputs: int | Sequence[str | int] = 0
) -> tuple[list[np.ndarray], list[str], list[str]]:
    """The paths with their inputs last, the names of their coordinates, and those of their inputs.

    Of DataFrames, `columns` and `inputs` choose by name. Of arrays they give names: to the first columns and
    to the last. A number of `inputs` counts the last columns, and a list of numbers chooses columns.
    """
    inputs = [inputs] if isinstance(inputs, str) else inputs
    count = int(inputs) if isinstance(inputs, int | np.integer) else len(inputs)
    listed = [] if isinstance(inputs, int | np.integer) else list(inputs)
    frames = _frames(paths)
    has_names = bool(frames) and all(isinstance(name, str) for name in frames[0].columns)
    if has_names and columns is not None:  # other columns may hold anything
        names = list(frames[0].columns)
        last = _chosen("inputs", listed, names) or range(len(names) - count, len(names))
        kept = [names[i] for i in (*_chosen("columns", columns, names), *last)]
        paths = frames = [frame[kept] for frame in frames]
        listed = []
    elif has_names:
        names = list(frames[0].columns)
        _check_no_clock(frames, _chosen("inputs", listed, names) or [*range(len(names) - count, len(names))])
    found = as_paths(paths)
    width = found[0].shape[1]
    if not 0 <= count < width or (columns is not None and len(columns) != width - count):
        raise UserError(f"The trajectories have {width} columns: one a coordinate, then one an input.")
    names = list(frames[0].columns) if has_names else [str(i) for i in range(width)]
    chooses = has_names or not all(isinstance(name, str) for name in listed)
    last = _chosen("inputs", listed, names) if listed and chooses else list(range(width - count, width))
    order = [i for i in range(width) if i not in last] + last
    if len(order) != width:
        raise UserError("inputs names a column twice.")
    found = [path.take(order, 1) for path in found]
    if has_names:
        return found, [names[i] for i in order[: width - count]], [names[i] for i in last]
    named = [str(name) for name in listed] if listed and not chooses else [f"u{i + 1}" for i in range(count)]
    return found, list(columns or axis_names(width - count)), named


def pool_of(
    paths: Any,
    scale: str = "auto",
    columns: Sequence[str] | None = None,
    inputs: int | Sequence[str | int] = 0,
    dt: float | None = None,
    shift_inputs: bool = False,
) -> Pool:
    """Trajectories in memory, ready to be split. `columns` and `inputs` are those of `named_paths`."""
    paths, columns, driving = named_paths(paths, columns, inputs)
    for name, values in zip(columns + driving, np.concatenate(paths).T, strict=True):
        if (mark := far_mark(values)) is not None:
            raise UserError(
                f"The column {name} holds {mark:.10g}, which marks a lost value. Fill those in, or pass a "
                "file's path: its marks are found, and data.missing=none keeps them."
            )
    if FLAG.check("shift_inputs", shift_inputs):
        paths = [np.c_[path[:, : len(columns)], shifted(path[:, len(columns) :])] for path in paths]
    splitter, scale = splitter_of(paths), AUTO_SCALE.check("scale", scale)
    return Pool(
        paths,
        columns,
        driving,
        splitter,
        scale,
        None if dt is None else rules.POSITIVE.check("dt", float(dt)),
        shift_inputs=shift_inputs,
    )


def from_paths(paths: Any, sampling: Sampling, *args: Any, **settings: Any) -> Dataset:
    """Splits trajectories in memory. The other arguments are those of `pool_of`."""
    return pool_of(paths, *args, **settings).dataset(sampling)
