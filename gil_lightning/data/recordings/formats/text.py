"""A text file as a Table whose rows remember their lines."""

import io
import re
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path

import chardet
import numpy as np
import pandas as pd

from gil_lightning.data.recordings import cells
from gil_lightning.data.recordings.formats import tabulate
from gil_lightning.data.recordings.formats.layout import Layout, find_layout, split
from gil_lightning.data.recordings.formats.request import Request
from gil_lightning.data.recordings.formats.sections import sections
from gil_lightning.data.recordings.table import Table
from gil_lightning.utils.errors import UserError

HEAD = 400  # lines that decide the layout
MAX_LINE = 20_000  # characters
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_COMMENT = (
    r'[ \t"]*(#(?!N/A|[A-Z/0]+[!?]|\d*#*"?[,;\t][\s"]*[-\d])|%|//|```)'  # not #DIV/0!, nor an id like #1
)
_NO_ROW = re.compile(rf'[\s,;|"\x1a]*$|{_COMMENT}')
_SUMMARY = re.compile(r'"?(grand )?(totals?|sum|mean|average)\b', re.I)


def _lines(file: Path) -> list[str]:
    content = file.read_bytes()
    written = content.rstrip(b"\0")  # loggers pad their files
    encoding = chardet.detect(written, max_bytes=len(content) + 1, include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise UserError(f"{file} is not a text file. Save it as CSV, .xlsx, .npy, .mat, HDF5 or Parquet.")
    text = content.decode(encoding, "replace")
    lines = text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    if len(longest := max(lines, key=len)) > MAX_LINE:
        raise UserError(
            f"{file}, line {lines.index(longest) + 1} has over {MAX_LINE:,} characters. "
            "Put each point on a line of its own."
        )
    return lines


def _join_broken_cells(lines: list[str]) -> None:
    """Moves the rest of a quoted cell with a line break in it up to its row's first line."""
    odd = [i for i, line in enumerate(lines) if '"' in line and line.count('"') % 2]
    for a, b in pairwise(odd):
        opens = re.search(r'(^|[,;\t|] ?)"[^",;\t|][^"]*$', lines[a])
        closes = re.match(r'[^"]*"([,;\t|]|$)', lines[b])
        if b - a <= 3 and opens and closes:
            lines[a : b + 1] = [" ".join(lines[a : b + 1]), *[""] * (b - a)]


def _parse(file: str, rows: list[str], numbers: np.ndarray, layout: Layout) -> pd.DataFrame:
    def explain() -> None:
        for line, row in zip(numbers, rows, strict=True):
            if row.count('"') % 2:
                raise UserError(f"{file}, line {line}: a quote is never closed.")
            if any((frame := split(row, layout.separator))[layout.width :]):
                raise UserError(
                    f"{file}, line {line} has {len(frame)} cells, and others have {layout.width}."
                )

    spare = max(layout.width + 1, len(split(rows[0], layout.separator)))  # room for a trailing separator
    try:
        frame = pd.read_csv(
            io.BytesIO("\n".join(rows).encode()),
            sep=r"\s+" if layout.separator == " " else layout.separator,
            decimal=layout.decimal,
            names=range(spare),
            skipinitialspace=True,
            low_memory=False,
        )
    except pd.errors.ParserError:
        explain()
        raise UserError(f"{file}: some rows have more separators than line {numbers[0]}.") from None
    if len(frame) < len(rows) or frame.iloc[:, layout.width :].notna().any(axis=None):
        explain()
    if layout.separator == " " and frame[layout.width - 1].isna().any():  # a missing cell shifts the rest
        for row in np.flatnonzero(frame[layout.width - 1].isna())[:HEAD]:
            short = len(split(rows[row], " ")) < layout.width and frame[layout.width - 1].dtype.kind == "f"
            if short and row < len(rows) - 1 and frame[layout.width - 1].count():
                raise UserError(f"{file}, line {numbers[row]} lacks a cell. Write nan for a missing value.")
    return frame.iloc[:, : layout.width].set_axis(numbers)


def of_lines(
    file: str, lines: list[str], request: Request, separator: str | None = None, offset: int = 0
) -> Table:
    """Lines as a Table. A sheet's `separator` is known. `offset` lines of the file come before."""
    remarks, top = request.remarks, offset + 1
    numbers = np.flatnonzero([not _NO_ROW.match(line) for line in lines]) + top
    if not len(numbers):
        raise UserError(f"{file} is empty.")
    later = (n for n in numbers[HEAD:] if re.search(r"\d", lines[n - top]))  # a track may start with NaNs
    head = {int(n): lines[n - top] for n in (*numbers[:HEAD], *islice(later, 50))}
    comments = {
        n: line for n, line in enumerate(lines[: max(head) - offset], top) if re.match(_COMMENT, line)
    }
    layout = find_layout(file, head, comments, remarks, separator)
    numbers = numbers[numbers >= layout.first]
    if not len(numbers):
        raise UserError(f"{file} has no rows of numbers.")
    if _SUMMARY.match(lines[numbers[-1] - top]) and not _SUMMARY.match(lines[numbers[0] - top]):
        remarks.repair("Summary rows left out", 1, f"{file}, line {numbers[-1]}")
        numbers = numbers[:-1]
    if skipped := numbers[-1] - numbers[0] + 1 - len(numbers):
        remarks.note(f"Blank or comment lines among the rows of {file}, passed over: {skipped:,}.")
    rows = [lines[n - top] for n in numbers.tolist()]
    if len(rows) > 2 and numbers[-1] - offset == len(lines) and not separator:  # no line break ends it
        before, last = (len(split(row, layout.separator)) for row in rows[-2:])
        if (
            last < before
            or rows[-1].count('"') % 2
            or re.search(r"(?:\d[eE]|[,;\t ])[-+]$|\d[eE]$", rows[-1])
        ):
            remarks.warn(
                f"{file} ends in the middle of line {numbers[-1]}, which is left out. It may be truncated: "
                "if it was downloaded, fetch it again."
            )
            rows, numbers = rows[:-1], numbers[:-1]
    table = Table(file, _parse(file, rows, numbers, layout), layout.header, decimal=layout.decimal)
    if not request.config.axes:
        return table
    numeric = [
        cells.numbers(table, c, request.config.missing) for c in table.cells if cells.is_numeric(table, c)
    ]
    return tabulate.of_array(file, np.array(numeric).T, request.config, remarks)


def read(file: Path, request: Request) -> list[Table]:
    lines = _lines(file)
    _join_broken_cells(lines)
    config = request.config
    if config.rows and not config.variable:  # they count through the whole file
        return [of_lines(str(file), lines, request)]
    return [
        replace(of_lines(str(file), lines[span.start : span.stop], request, offset=span.start), key=title)
        for title, span in sections(str(file), lines, config.variable, request.remarks).items()
    ]
