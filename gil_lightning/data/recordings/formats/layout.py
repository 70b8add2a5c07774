"""Where the table lies in a text file, and how it is spelled, judged from its first lines."""

import csv
import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise

from gil_lightning.data.recordings.cells import MISSING, is_number, is_value, number
from gil_lightning.data.recordings.formats.header import find_header, is_header
from gil_lightning.data.recordings.names import is_unit, plain, role
from gil_lightning.data.recordings.table import Heading, Remarks, shown
from gil_lightning.utils.errors import UserError

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
Lines = dict[int, str]  # by line number
Rows = dict[int, list[str]]


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str
    first: int  # the line of the first data row
    width: int
    header: list[Heading] | None


def split(line: str, separator: str) -> list[str]:
    line = line.replace("\t", " ").strip() if separator == " " else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _outline(line: str) -> str:
    """A row without its padding. Numbers that only blanks part become zeros, whatever their decimal mark."""
    line = re.sub(r" *([,;|\t]) *", r"\1", line[:2000].strip(" "))
    parts = line.split()
    tabbed = "\t" in line and all(is_value(cell) for cell in line.split("\t") if cell)
    spaced = len(parts) > 1 and is_value(parts[0]) and all(map(is_number, parts[1:])) and not tabbed
    return " ".join("0" * len(parts) if spaced else re.split(" +", line))


def _separator(lines: list[str]) -> str:
    """Sniffed from the rows that have the usual number of cells, which leaves out titles and totals."""
    alike = defaultdict(list)
    for line in map(_outline, lines):
        alike[tuple(map(line.count, SEPARATORS))].append(line)
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    try:
        return sniffer.sniff("\n".join(max(alike.values(), key=len)[:10]), "".join(SEPARATORS)).delimiter
    except csv.Error:  # one column has no separator
        return ";"


def _first_row(rows: Rows, width: int, numeric: list[int]) -> int | None:
    """The first row of values, or the damaged ones just above it, whose cells must not pass for titles."""
    header = next((line for line, row in rows.items() if is_header(row)), 0)
    if sum(all(map(is_value, row)) for line, row in rows.items() if line < header) < 3:
        rows = {line: row for line, row in rows.items() if line > header}  # numbers above it are settings
    first = None
    for line, row in rows.items():
        cells = [row[c] for c in numeric if c < len(row)]
        values = sum(map(is_value, cells))
        lost = bool(cells) and all(plain(cell) in MISSING for cell in cells) and not all(map(is_unit, cells))
        if len(cells) < len(numeric) and not (values == len(row) > 1):
            first = None
        elif 2 * values > len(numeric):
            return first or line
        elif lost or values:
            first = first or line
        else:
            first = None
    return first


def _decimal(source: str, rows: Rows, numeric: list[int], separator: str, remarks: Remarks) -> str:
    cells = [(line, c, row[c]) for line, row in rows.items() for c in numeric if c < len(row)]
    if not any("," in cell or cell.count(".") > 1 for _, _, cell in cells):
        return "."
    readings = [(number(cell, "."), number(cell, ",")) for _, _, cell in cells]
    points = sum(math.isfinite(a) and math.isinf(b) for a, b in readings)
    commas = sum(math.isfinite(b) and math.isinf(a) for a, b in readings)
    either = [
        cell for cell, pair in zip(cells, readings, strict=True) if "," in cell[2] and sum(pair) < math.inf
    ]
    if points or commas or not either:
        return "," if commas > points else "."
    line, column, cell = either[0]
    if any(c == column and re.fullmatch(r"-?\d+", text) for _, c, text in cells) or separator == ",":
        raise UserError(
            f"{source}, line {line}: the comma in '{cell}' may mark decimals or thousands. "
            "Save the file with decimal points and no thousands marks."
        )
    remarks.warn(f"Took the comma in numbers like '{cell}' for a decimal comma, not a thousands mark.")
    return ","


def _split_at_decimal_commas(rows: list[list[str]]) -> bool:
    """Whether the cells look like halves of numbers such as 3,05: whole, with leading zeros."""
    whole = all(re.fullmatch(r"[-+]?\d*", cell) for row in rows for cell in row)
    return whole and any(re.fullmatch(r"0\d+", cell) for row in rows for cell in row[1::2])


def _header_in_comments(
    texts: list[str], separator: str, width: int, numeric: list[int]
) -> list[Heading] | None:
    """The header that a comment holds, as numpy.savetxt writes it, or None."""
    options = [split(text, s) for text in texts[-3:] for s in (separator, ",", " ") if text.strip()]
    rows = [row for row in options if len(row) == width and {"axis", "time"} & set(map(role, row))]
    header = find_header(rows, width, numeric)
    return header and [Heading(heading.leaf) for heading in header]


def _check_length(names: list[str], data: Rows, used: bool, remarks: Remarks) -> None:
    """Warns of a header that has more names than any row has cells."""
    longest, row = max(map(len, data.values()), default=len(names)), next(iter(data.values()), [])
    if any(names[longest:]):
        pairs = ", ".join(
            f"{shown(n, 20)}: {shown(v, 20)}" for n, v in list(zip(names, row, strict=False))[:8]
        )
        remarks.warn(
            f"The header has {sum(map(bool, names))} names and the rows have {longest} cells, "
            + (f"so names may be shifted. Read as {pairs}. " if used else "so it was not used. ")
            + "Mend the header, or choose by number from 0 with data.columns."
        )


def find_layout(
    source: str, lines: Lines, comments: Lines, remarks: Remarks, known: str | None = None
) -> Layout:
    """The layout of a file's first lines. `known` is the separator of lines made from a sheet."""
    hint = re.match(r'"?sep=([\t;|, ])', next(iter(lines.values())), re.I)
    tail = list(lines.values())[len(lines) // 2 :]
    separator = known or (hint[1] if hint else _separator(tail[-50:]))
    rows = {line: split(text, separator) for line, text in list(lines.items())[bool(hint) :]}
    body = [row for row in rows.values() if any(map(is_value, row))] or [[]]
    body = body[len(body) // 3 :]
    width = Counter(map(len, body)).most_common(1)[0][0]
    numeric = [c for c in range(width) if 4 * sum(is_value(r[c]) for r in body if c < len(r)) > len(body)]
    first = _first_row(rows, width, numeric) if numeric else None
    if first is None:
        raise UserError(
            f"{source} has no rows of numbers up to line {max(lines):,}, if {SEPARATORS[separator]} separate "
            "its columns. A first line such as sep=, names another separator."
        )
    above = [row for line, row in rows.items() if line < first]
    data = {line: row for line, row in rows.items() if line >= first}
    lengths = [len(row) for row in data.values()]
    if separator != " " and lengths[:2] == [max(lengths)] * 2 and lengths == sorted(lengths, reverse=True):
        width = lengths[0]  # rows grow shorter as curves end

    too_long = [split(text.lstrip(" \t#%/"), separator) for line, text in comments.items() if line < first]
    if separator == " " and above:  # `time (s)  x (mm)` names two columns
        above = [split(re.sub(r"\s+(?=[(\[])", "", lines[line]), " ") for line in rows if line < first]
        too_long, above = too_long + above, [row for row in above if len(row) <= width]
    leading = [row[0] for row in data.values()][:10]
    counting = all(map(str.isdecimal, leading)) and all(int(a) < int(b) for a, b in pairwise(leading))
    header = find_header(above, width, numeric, counting)
    if header is None:
        texts = [text.lstrip(" \t#%/") for line, text in comments.items() if line < first]
        header = _header_in_comments(texts + [lines[n] for n in rows if n < first], separator, width, numeric)
    numbers = [str(c) for c in range(width)]
    if header is None and width > 1 and data[first] == ["", *numbers[:-1]]:  # pandas' default names
        header, first = list(map(Heading, data.pop(first))), first + 1
    elif header is None and width > 1 and data[first] == numbers:
        remarks.warn("The first row counts 0, 1, ... and was read as data. If it is a header, use data.rows.")
    if header is None and above and separator != " " and is_header(above[-1]):
        raise UserError(
            f"{source}, line {first} has {width} cells under a header of {sum(map(bool, above[-1]))} names. "
            "Name every column. With decimal commas, separate columns by semicolons and start with the "
            "line sep=;"
        )
    if header:
        _check_length([heading.name for heading in header], data, True, remarks)
    elif too_long and is_header(too_long[-1]):
        _check_length(too_long[-1], data, False, remarks)

    if not hint and separator == "," and header is None and _split_at_decimal_commas(list(data.values())):
        raise UserError(
            f"{source}: its commas may mark decimals or separate columns. Start the file with the line "
            "sep=; for decimal commas, or sep=, for columns."
        )

    decimal = _decimal(source, data, numeric, separator, remarks)
    spelling = "One column" if width == 1 else f"Columns separated by {SEPARATORS[separator]}"
    spelling = "A sheet" if known else spelling + ", with decimal commas" * (decimal == ",")
    remarks.note(f"{spelling}; {'a' if header else 'no'} header; data from line {first}.")
    return Layout(separator, decimal, first, max(width, len(header or ())), header)
