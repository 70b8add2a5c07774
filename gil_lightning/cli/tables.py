"""Reading a few named columns as they stand: unlike a recording, they are not repaired or resampled."""

import sys
from pathlib import Path

import numpy as np

from gil_lightning.utils.errors import UserError


def read_columns(file: Path, names: list[str]) -> np.ndarray:
    """A file's named columns, as [trajectory, row, name]. Only a .npy file holds several trajectories."""
    if not file.is_file():
        raise UserError(f"{file} is no file.")
    found = _of_array(file, names) if file.suffix.lower() == ".npy" else _of_table(file, names)[None]
    if not found.size or not np.isfinite(found).all():
        raise UserError(f"{file} needs a finite number for {', '.join(names)} in every row.")
    return found


def _of_array(file: Path, names: list[str]) -> np.ndarray:
    try:
        array = np.load(file, allow_pickle=False).astype(float, casting="same_kind")
    except (ValueError, EOFError, TypeError, AttributeError):
        raise UserError(f"{file} is damaged, or holds no plain numbers.") from None
    array = array[:, None] if array.ndim == 1 and len(names) == 1 else array
    if array.ndim not in (1, 2, 3) or array.shape[-1] != len(names):
        raise UserError(
            f"{file} has the shape {array.shape}, and needs a column for each of {', '.join(names)}."
        )
    return np.array(array, ndmin=3)


def _of_table(file: Path, names: list[str]) -> np.ndarray:
    from gil_lightning.data.recordings.cells import numbers  # pandas takes long to import
    from gil_lightning.data.recordings.formats import Request, read_tables
    from gil_lightning.data.recordings.settings import RecordingConfig
    from gil_lightning.data.recordings.table import Remarks

    table, *others = read_tables(file, Request(RecordingConfig(path=str(file)), remarks := Remarks()))
    if others:
        raise UserError(f"{file} holds {len(others) + 1} tables, and needs one.")
    for warning in remarks.warnings():
        print(f"Warning: {warning}", file=sys.stderr)
    labels = [table.label(column) for column in range(table.cells.shape[1])]
    if table.header and all(labels.count(name) == 1 for name in names):
        columns = [labels.index(name) for name in names]
    elif len(labels) == len(names) and (not table.header or len(names) == 1):
        columns = list(range(len(names)))
    else:
        has = f"the columns {', '.join(labels)}" if table.header else f"{len(labels)} columns and no header"
        raise UserError(f"{file} has {has}, and needs {', '.join(names)}.")
    return np.stack([numbers(table, column) for column in columns], 1)
