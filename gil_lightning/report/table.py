"""A table, and its Markdown, CSV and LaTeX files."""

import csv
import io
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gil_lightning.store.files import spreadsheet_text

LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after \\, a bracket or a star would be read as its argument
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "–": "--",
}


@dataclass(frozen=True)
class Block:
    title: str
    header: list[str]
    rows: list[list[str]]

    def turned(self, corner: str) -> "Block":
        header, *rows = map(list, zip([corner, *self.header[1:]], *self.rows, strict=True))
        return Block(self.title, header, rows)

    def markdown(self) -> str:
        header, *rows = ([markdown_text(cell) for cell in row] for row in (self.header, *self.rows))
        return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))

    def without_empty_columns(self) -> "Block":
        kept = [column for column in zip(self.header, *self.rows, strict=True) if any(column[1:])]
        header, *rows = map(list, zip(*kept, strict=True))
        return Block(self.title, header, rows)


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    caption: str
    blocks: list[Block]  # for reading
    records: Sequence[Mapping[str, object]]  # the same as plain numbers, for the CSV

    def files(self) -> dict[str, bytes | str]:
        return {
            f"{self.name}.md": self.markdown(),
            f"{self.name}.csv": self.csv(),
            f"{self.name}.tex": self.latex(),
        }

    def markdown(self) -> str:
        parts = [f"# {markdown_text(self.title)}", markdown_text(self.caption)]
        for block in self.blocks:
            parts += [f"## {markdown_text(block.title)}"] if block.title else []
            parts.append(block.markdown())
        return "\n\n".join(parts) + "\n"

    def csv(self) -> str:
        text = io.StringIO()
        writer = csv.DictWriter(text, list(dict.fromkeys(key for record in self.records for key in record)))
        writer.writeheader()
        for record in self.records:
            known = {k: v for k, v in record.items() if not (isinstance(v, float) and math.isnan(v))}
            writer.writerow({key: spreadsheet_text(value) for key, value in known.items()})
        return text.getvalue()

    def latex(self) -> str:
        lines = [r"% Needs \usepackage{adjustbox,booktabs}."]
        for block in self.blocks:
            title = f"{self.title}: {block.title}" if block.title else self.title
            header, *rows = (" & ".join(map(latex_text, row)) + r" \\" for row in (block.header, *block.rows))
            lines += [
                r"\begin{table}",
                r"\centering\small",
                rf"\caption{{{latex_text(f'{title}. {self.caption}')}}}",
            ]
            lines.append(r"\begin{adjustbox}{max width=\linewidth}")
            lines += [rf"\begin{{tabular}}{{{'l' * len(block.header)}}}", r"\toprule", header, r"\midrule"]
            lines += [*rows, r"\bottomrule", r"\end{tabular}", r"\end{adjustbox}", r"\end{table}"]
        return "\n".join(lines) + "\n"


def markdown_text(text: str) -> str:
    """The text, escaped for Markdown. An underscore within a word and a lone bracket need no escape."""
    return re.sub(r"[\\`*|<>&$~#]|(?<=\])[(\[:]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def latex_text(text: str) -> str:
    return "".join(LATEX.get(character, character) for character in text)
