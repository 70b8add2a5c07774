"""Arrays in memory as Tables."""

import numpy as np
import pandas as pd

from gil_lightning.data.recordings.axes import MAX_WIDTH, arranged
from gil_lightning.data.recordings.names import role
from gil_lightning.data.recordings.settings import RecordingConfig
from gil_lightning.data.recordings.table import Heading, Remarks, Table, shown
from gil_lightning.utils.errors import UserError


def _stacked(source: str, array: np.ndarray, header: list[Heading] | None, width: int | None = None) -> Table:
    """A 3-D array as a Table, without the trailing rows whose first `width` columns are NaN."""
    filled = ~np.isnan(array[:, :, :width]).all(axis=2)
    unpadded = np.logical_or.accumulate(filled[:, ::-1], axis=1)[:, ::-1]
    if not unpadded.any():
        raise UserError(f"{source} holds only NaN.")
    trajectory, row = np.nonzero(unpadded)
    return Table(source, pd.DataFrame(array[unpadded], index=row), header, unit="row", stacked=trajectory)


def of_array(source: str, array: np.ndarray, config: RecordingConfig, remarks: Remarks) -> Table:
    if array.dtype.names and array.ndim == 1:
        return of_columns(source, {name: array[name] for name in array.dtype.names})
    if array.dtype.kind not in "iuf" or not array.ndim or not array.size:
        raise UserError(
            f"{source} holds {shown(array.dtype)} of shape {array.shape}: "
            "use real numbers shaped (point, coordinate) or (trajectory, point, coordinate)."
        )
    chosen = any(setting is not None for setting in (config.columns, config.inputs, config.time, config.id))
    array = arranged(source, array, config.axes, remarks, chosen).astype(np.float64, copy=False)
    return Table(source, pd.DataFrame(array), unit="row") if array.ndim < 3 else _stacked(source, array, None)


def headings(name: str, count: int) -> list[Heading]:
    """Names for an array's columns: pos1, pos2, or x1, x2 where they would pass for ids."""
    if count == 1:
        return [Heading(name)]
    stem = name if role(f"{name}1") in (None, "axis") else "x"
    return [Heading(f"{stem}{i + 1}", labels=(name,)) for i in range(count)]


def of_columns(source: str, arrays: dict[str, np.ndarray]) -> Table:
    """Equally long arrays, each one column or several."""
    header, columns = [], []
    for name, array in arrays.items():
        if (
            array.ndim > 2
            or array.dtype.kind not in "biufmMUSO"
            or not array.size
            or array.size > MAX_WIDTH * len(array)
        ):
            raise UserError(f"{source}: {shown(name)}, {shown(array.dtype)} {array.shape}, is not a column.")
        if array.dtype.kind in "SO":
            array = np.strings.decode(array.astype("S"), "utf-8", "replace")
        parts = array.astype(array.dtype.newbyteorder("="), copy=False).reshape(len(array), -1).T
        header += headings(name, len(parts))
        columns += list(parts)
    return Table(source, pd.DataFrame(dict(enumerate(columns))), header, unit="row")


def of_stacks(source: str, arrays: dict[str, np.ndarray]) -> Table:
    """Arrays of (trajectory, point, column). One that has a single trajectory goes with all, as times do."""
    count, length = max(map(len, arrays.values())), next(iter(arrays.values())).shape[1]
    ordered = sorted(arrays.items(), key=lambda item: len(item[1]) < count)
    header = [heading for name, array in ordered for heading in headings(name, array.shape[2])]
    parts = [np.broadcast_to(array, (count, length, array.shape[2])) for _, array in ordered]
    own = sum(array.shape[2] for array in arrays.values() if len(array) == count)
    return _stacked(source, np.concatenate(parts, axis=2, dtype=np.float64), header, own)
