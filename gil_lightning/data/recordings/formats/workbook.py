"""Excel workbooks. A sheet is laid out as freely as a text file, so it becomes lines and is read as one."""

import datetime
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from gil_lightning.data.recordings.cells import is_value
from gil_lightning.data.recordings.formats import text
from gil_lightning.data.recordings.formats.request import Request, library, parsing
from gil_lightning.data.recordings.formats.variables import named
from gil_lightning.data.recordings.table import Table, hint, shown
from gil_lightning.utils.errors import UserError

_PLAIN = str.maketrans('\t\r\n"', "    ")


def _spelled(cell: Any) -> str:
    if isinstance(cell, datetime.timedelta):
        return repr(cell.total_seconds())
    return "" if cell is None else cell.translate(_PLAIN) if isinstance(cell, str) else str(cell)


def _lines(sheet: Any, request: Request) -> list[str]:
    sheet.reset_dimensions()  # some programs state them wrongly
    lines = []
    for row in sheet.iter_rows(values_only=True):
        request.unpack(8 * len(row))
        lines.append("\t".join(map(_spelled, row)).rstrip("\t"))
    filled = [line for line in lines if line]
    margin = min((len(line) - len(line.lstrip("\t")) for line in filled), default=0)
    tabs = max((line.count("\t") for line in filled), default=0)
    request.unpack(tabs * len(filled))
    return [line and line[margin:] + "\t" * (tabs - line.count("\t")) for line in lines]


def _check_formulas(source: str, saved: Any, written: Any, request: Request) -> None:
    """Refuses a formula that has no saved value, unless the user has chosen other columns."""
    config, empty = request.config, set()
    for number, row in enumerate(saved.iter_rows(max_row=text.HEAD), 1):
        empty |= {(number, c) for c, cell in enumerate(row) if cell.value is None and cell.data_type == "n"}
    written.reset_dimensions()
    names: dict[int, str] = {}
    for number, row in enumerate(written.iter_rows(max_row=text.HEAD), 1):
        for column, cell in enumerate(row):
            if cell.data_type == "s":
                names[column] = cell.value
            elif cell.data_type == "f" and (number, column) in empty and not _is_footer(row):
                name = names.get(column, cell.column_letter)
                if not config.columns or named(map(str, (*config.columns, *(config.inputs or ()))), name):
                    raise UserError(
                        f"{source}, cell {cell.coordinate}: column {shown(name)} holds formulas without "
                        "saved values. Open and save the file in a spreadsheet program, or choose other "
                        "columns with data.columns."
                    )


def _is_footer(row: Any) -> bool:
    """Whether it holds no number of its own, as a row of totals does not."""
    return not any(cell.data_type in "nd" and cell.value is not None for cell in row)


def _has_numbers(sheet: Any) -> bool:
    sheet.reset_dimensions()
    rows = islice(sheet.iter_rows(values_only=True), text.HEAD)
    return sum(any(is_value(_spelled(cell)) for cell in row if cell is not None) for row in rows) >= 3


def _choose(file: Path, sheets: dict[str, Any], wanted: tuple[str, ...] | None) -> list[str]:
    def listing(names: list[str]) -> str:
        return "".join(f"\n  {hint('variable', name)}" for name in names[:30])

    if wanted and not any("*" in name for name in wanted) and all(named(sheets, name) for name in wanted):
        return [match for name in wanted for match in named(sheets, name)]
    tables = [
        name for name, sheet in sheets.items() if sheet.sheet_state == "visible" and _has_numbers(sheet)
    ]
    if not tables:
        raise UserError(
            f"{file} has no sheet with rows of numbers. Formulas count once Excel has saved their values."
        )
    for name in wanted or ():
        if not named(tables, name):
            raise UserError(f"{file} has no sheet of numbers called {shown(name)}. It has:{listing(tables)}")
    if not wanted and len(tables) > 1:
        raise UserError(
            f"{file} has {len(tables)} sheets of numbers. Choose with data.variable:{listing(tables)}"
            f"\n  {hint('variable', '*')}, if each is a recording"
        )
    return [match for name in wanted or ["*"] for match in named(tables, name)]


def read(file: Path, request: Request) -> list[Table]:
    openpyxl = library("openpyxl", "excel", file)
    with parsing(file, "an Excel workbook"), file.open("rb") as stream:
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        chosen = {
            name: _lines(sheets[name], request) for name in _choose(file, sheets, request.config.variable)
        }
        formulas = openpyxl.load_workbook(stream, read_only=True, keep_links=False)
        for name in chosen:
            _check_formulas(f"{file}[{shown(name)}]", sheets[name], formulas[name], request)
    if len(sheets) > 1:
        request.remarks.note(f"Sheets read: {shown(', '.join(chosen), 80)}.")
    return [
        replace(text.of_lines(f"{file}[{shown(name)}]", lines, request, "\t"), key=shown(name))
        for name, lines in chosen.items()
    ]
