"""A text file as a Table whose rows remember their lines."""

import csv
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
from charset_normalizer import from_path

from gil_lightning.data.recordings.layout import Layout, find_layout, split
from gil_lightning.data.recordings.table import Account, Table
from gil_lightning.errors import UserError

HEAD = 400  # lines that decide the layout
_COMMENT = r"[ \t]*(#(?!N/A|[A-Z/0]+[!?]|#+[,;\t]\s*[-\d])|%|//|```)"  # but no spreadsheet's #DIV/0!
_NO_ROW = re.compile(rf'[\s,;|"\x1a]*$|{_COMMENT}')
_SUMMARY = re.compile(r'"?(grand )?(totals?|sum|mean|average)\b', re.I)


def _lines(file: Path) -> list[str]:
    decoded = from_path(file).best()
    text = "" if decoded is None else str(decoded)
    if decoded is None or text.count("\0", 0, 4096) > 256 or text.startswith(("PK\3\4", "MATLAB 5", "%PDF")):
        raise UserError(f"{file} is not a text file. Save it as CSV, .npy or .npz.")
    return text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n").split("\n")


def _parse(file: Path, rows: list[str], numbers: np.ndarray, layout: Layout) -> pd.DataFrame:
    def too_wide() -> UserError | None:
        for line, row in zip(numbers, rows, strict=True):
            if any((cells := split(row, layout.separator))[layout.width :]):
                return UserError(
                    f"{file}, line {line} has {len(cells)} cells, where others have {layout.width}."
                )
        return None

    spare = max(layout.width + 1, len(split(rows[0], layout.separator)))  # room for a trailing separator
    try:
        cells = pd.read_csv(
            io.BytesIO("\n".join(rows).encode()),
            sep=r"\s+" if layout.separator == " " else layout.separator,
            decimal=layout.decimal,
            names=range(spare),
            skipinitialspace=True,
            float_precision="round_trip",
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        unclosed = [line for line, row in zip(numbers, rows, strict=True) if row.count('"') % 2]
        where = f", line {unclosed[-1]}: a quote is never closed." if unclosed else f": {error}".strip()
        raise too_wide() or UserError(f"{file}{where}") from None
    if cells.iloc[:, layout.width :].notna().any(axis=None) and (refusal := too_wide()):
        raise refusal
    return cells.iloc[:, : layout.width]


def read_text(file: Path, account: Account) -> Table:
    lines = _lines(file)
    numbers = np.flatnonzero([not _NO_ROW.match(line) for line in lines]) + 1
    if not len(numbers):
        raise UserError(f"{file} is empty.")
    head = {int(n): lines[n - 1] for n in numbers[:HEAD]}
    comments = {n: line for n, line in enumerate(lines[: max(head)], 1) if re.match(_COMMENT, line)}
    layout = find_layout(str(file), head, comments, account)
    numbers = numbers[numbers >= layout.first]
    if (
        len(numbers) > 1
        and _SUMMARY.match(lines[numbers[-1] - 1])
        and not _SUMMARY.match(lines[numbers[0] - 1])
    ):
        account.repair("Summary rows left out", 1, f"{file}, line {numbers[-1]}")
        numbers = numbers[:-1]
    if not len(numbers):
        raise UserError(f"{file} has no rows of numbers.")
    if skipped := numbers[-1] - numbers[0] + 1 - len(numbers):
        account.note(f"Blank or comment lines among the rows of {file}, passed over: {skipped:,}.")
    rows = [lines[n - 1] for n in numbers.tolist()]
    cells = _parse(file, rows, numbers, layout)
    if len(cells) < len(rows):
        reader = csv.reader(rows, delimiter=layout.separator, skipinitialspace=True)
        starts = np.array([0, *(reader.line_num for _ in reader)])
        place = f"{file}, line {numbers[starts[np.diff(starts).argmax()]]}"
        account.repair("Line breaks inside quotes, read as part of a cell", len(rows) - len(cells), place)
        numbers = numbers[starts[: len(cells)]]
    return Table(str(file), cells.set_axis(numbers), layout.names, decimal=layout.decimal)
