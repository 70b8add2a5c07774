"""Parquet files. A cell may be a struct, a list of coordinates, or a list of all points."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gil_lightning.data.recordings.axes import MAX_WIDTH
from gil_lightning.data.recordings.formats.header import find_header
from gil_lightning.data.recordings.formats.request import Request, library, parsing
from gil_lightning.data.recordings.formats.tabulate import headings
from gil_lightning.data.recordings.names import role
from gil_lightning.data.recordings.table import Heading, Table, shown
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.rules import MAX_COORDINATES

_TUPLE = re.compile(r"\('.*', '.*'\)")  # how pandas names a column under a header of several rows


def _size(metadata: Any) -> int:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = (group.column(i) for group in groups for i in range(group.num_columns))
    return sum(max(8 * chunk.num_values, chunk.total_uncompressed_size) for chunk in chunks)


def _series(column: Any, arrow: Any) -> pd.Series | None:
    kind, types = column.type, arrow.types
    if types.is_dictionary(kind):
        return _series(column.cast(kind.value_type), arrow)
    if types.is_decimal(kind):
        column = column.cast(arrow.string()).cast(arrow.float64())
    elif types.is_time(kind):
        column = column.cast(arrow.string())
    elif types.is_nested(kind) or types.is_binary(kind) or types.is_large_binary(kind):
        return None
    return column.to_pandas(date_as_object=False)


def _is_list(column: Any) -> bool:
    return hasattr(column.type, "value_field")


def _lengths(column: Any) -> np.ndarray:
    return column.value_lengths().fill_null(0).to_numpy()


def _is_one_column(name: str) -> bool:
    return role(name) in ("axis", "time", "frame")


def _unrolled(
    file: Path, columns: dict[str, Any], request: Request
) -> tuple[dict[str, Any], np.ndarray | None]:
    """Where a row holds a whole recording in lists: a row for each point instead, and its recording."""
    lists = {name: _lengths(column) for name, column in columns.items() if _is_list(column)}
    ragged = {
        name: n
        for name, n in lists.items()
        if len(set(n) - {0}) > 1
        or n.max() > max(len(n), MAX_COORDINATES)
        or (n.max() > 3 and _is_one_column(name))
    }
    if not ragged:
        return columns, None
    lengths = max(ragged.values(), key=np.sum)
    owner = np.repeat(np.arange(len(lengths)), lengths)
    timed = [name for name, own in lists.items() if np.array_equal(own, lengths)]
    if len(timed) < len(columns):
        request.remarks.note(f"Each row of {file.name} is a recording; only its lists of points are read.")
    return {name: columns[name].flatten() for name in timed}, owner


def _header(header: list[Heading]) -> list[Heading]:
    """Names such as ('nose', 'x') become a header of several rows again."""
    parts = [h.leaf[2:-2].split("', '") if _TUPLE.fullmatch(h.leaf) else [h.leaf] for h in header]
    depth = max(map(len, parts))
    if depth == 1:
        return header
    parts = [[part for part in own if part] or [""] for own in parts]
    rows = [list(row) for row in zip(*(own[:1] * (depth - len(own)) + own for own in parts), strict=True)]
    return find_header(rows, len(header), list(range(len(header)))) or header


def read(file: Path, request: Request) -> list[Table]:
    arrow, parquet = library("pyarrow", "parquet", file), library("pyarrow.parquet", "parquet", file)
    with parsing(file, "a Parquet file"), parquet.ParquetFile(file) as source:
        request.unpack(_size(source.metadata))
        content = source.read(use_threads=False)
        while any(map(arrow.types.is_struct, content.schema.types)):
            content = content.flatten()
        if not content.num_rows:
            raise UserError(f"{file} is empty.")
        named = {name: content[i].combine_chunks() for i, name in enumerate(content.column_names)}
        for index in (source.schema_arrow.pandas_metadata or {}).get("index_columns", ()):
            if isinstance(index, dict) and index["name"]:  # pandas stores a range as its ends and step
                values = index["start"] + index["step"] * np.arange(content.num_rows)
                named.setdefault(str(index["name"]), arrow.array(values))
        named, stacked = _unrolled(file, named, request)
        header: list[Heading] = []
        columns: list[Any] = []
        for name, column in named.items():
            name = "index" if name.startswith("__index_level_") else name
            if not _is_list(column):
                if (series := _series(column, arrow)) is not None:
                    header, columns = [*header, Heading(name)], [*columns, series]
                continue
            lengths, flat = _lengths(column), _series(column.flatten(), arrow)
            if (
                flat is None
                or flat.dtype.kind not in "iuf"
                or not 0 < lengths.max() <= MAX_WIDTH
                or len(set(lengths) - {0}) > 1
            ):
                request.remarks.note(f"Column {shown(name)} is passed over: it holds no lists of numbers.")
                continue
            block = np.full((len(lengths), lengths.max()), np.nan)
            block[lengths > 0] = flat.to_numpy(np.float64).reshape(-1, lengths.max())
            header, columns = header + headings(name, lengths.max()), [*columns, *block.T]
    if not columns:
        raise UserError(f"{file} has no columns of numbers.")
    cells = pd.DataFrame(dict(enumerate(columns)), copy=False)
    if stacked is not None:
        cells.index = pd.Series(stacked).groupby(stacked).cumcount()
    return [Table(str(file), cells, _header(header), unit="row", stacked=stacked)]
