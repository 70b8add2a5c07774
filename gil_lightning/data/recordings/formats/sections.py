"""Text that holds several tables, one below the other, each under its header."""

import re
from itertools import islice, pairwise

from gil_lightning.data.recordings.formats.header import MAX_ROWS, is_header
from gil_lightning.data.recordings.formats.variables import named
from gil_lightning.data.recordings.names import role
from gil_lightning.data.recordings.table import Remarks, hint, shown
from gil_lightning.utils.errors import UserError

_NUMBER = re.compile(r'(?:^|[,;\t| ])"?[-+]?\.?\d')
_SEPARATOR = re.compile(r'["\s]*[,;\t|]["\s]*')


def _is_data(line: str) -> bool:
    return len(_NUMBER.findall(line)) >= 2


def _headers(lines: list[str]) -> list[int]:
    """The first of each table: a line that names axes or starts with time, or repeats the first header."""
    worded = [
        i for i, line in enumerate(lines) if line[:1] not in "0123456789-#%/" and not _NUMBER.search(line)
    ]
    first = next((i for i in worded[:400] if all(map(_is_data, lines[i + 1 : i + 4]))), None)
    verdicts: dict[str, bool] = {}
    found: list[int] = []
    for i in worded:
        if (line := lines[i]) not in verdicts and len(verdicts) < 1000:
            cells = _SEPARATOR.split(line) if _SEPARATOR.search(line) else line.split()
            repeats = first is not None and line == lines[first] and len(set(cells) - {""}) == len(cells) > 1
            verdicts[line] = (
                repeats or is_header(cells) or (len(cells) > 2 and role(cells[0]) in ("time", "frame"))
            )
        if not verdicts.get(line):
            continue
        rows = (k for k in range(found[-1] if found else i, i) if _is_data(lines[k]))
        if not found or len(list(islice(rows, 3))) == 3:  # fewer are settings above the header
            found.append(i)
    return found


def _top(lines: list[str], header: int) -> int:
    """The line at which a table starts, with the titles above its header."""
    top = header
    while header - top < MAX_ROWS and top and not _is_data(lines[top - 1]):
        top -= 1
    return top


def sections(
    source: str, lines: list[str], wanted: tuple[str, ...] | None, remarks: Remarks
) -> dict[str, range]:
    """The lines of each table to read. Tables under the same header are recordings."""
    headers = _headers(lines)
    spans = [range(a, b) for a, b in pairwise([0, *(_top(lines, i) for i in headers[1:]), len(lines)])]
    tables = [(i, span) for i, span in zip(headers, spans, strict=False) if span.stop > i + 1]
    if len(headers) < 2 or not tables:
        return {"": range(len(lines))}
    tops = [next(lines[k] for k in span if lines[k].strip(",;\t| ")) for _, span in tables]
    titles = [_SEPARATOR.split(top.strip('",;\t| '))[0] for top in tops]
    if len(set(titles)) < len(titles):
        titles = [str(k + 1) for k in range(len(tables))]
    found = {shown(title): span for title, (_, span) in zip(titles, tables, strict=True)}
    if wanted and all(named(found, name) for name in wanted):
        return {title: found[title] for name in wanted for title in named(found, name)}
    if not wanted and len({lines[i] for i, _ in tables}) == 1:
        remarks.repair(
            "Repeated headers, each taken to start a recording",
            len(found) - 1,
            f"{source}, line {headers[1] + 1}",
        )
        return found
    choices = [f"\n  {hint('variable', title)}, from line {span.start + 1}" for title, span in found.items()]
    raise UserError(f"{source} holds {len(found)} tables. Choose with data.variable:{''.join(choices[:20])}")
