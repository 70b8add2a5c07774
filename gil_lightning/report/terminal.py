"""A written report, and what the terminal shows of it."""

from dataclasses import dataclass
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column
from rich.table import Table as RichTable

from gil_lightning.report.chapter import Chapter
from gil_lightning.report.panel import Panel
from gil_lightning.report.verdict import Verdict
from gil_lightning.report.words import printable


@dataclass(frozen=True)
class Report:
    folder: Path
    files: list[str]  # their names in the folder
    contents: dict[Chapter, list[Panel]]  # what show() prints
    verdicts: list[Verdict]
    notes: list[str]
    warnings: list[str]

    @property
    def page(self) -> Path:
        return self.folder / "index.html"

    @property
    def plot(self) -> Path | None:
        """The figure of the leading score against the amount of data, or of a drawing's paths."""
        names = (f"{name}.png" for chapter, own in self.contents.items() for name in chapter.plots(own[0]))
        return next((self.folder / name for name in names if name in self.files), None)

    def show(self) -> None:
        console = Console(markup=False, highlight=False, emoji=False)
        if not console.is_terminal:
            console.width = 400  # a log keeps each row on one line

        def safe(text: str) -> str:
            return printable(text).encode(console.encoding, "replace").decode(console.encoding)

        def say(text: str = "", style: str = "") -> None:
            console.print(safe(text), style=style, soft_wrap=True)

        tables = [table for chapter, own in self.contents.items() for table in chapter.terminal_tables(own)]
        for table in (table for table in tables if table.blocks):
            say()
            say(f"{table.title}. {table.caption}")
            for block in table.blocks:
                columns = (Column(safe(cell), overflow="fold") for cell in block.header)
                grid = RichTable(*columns, box=box.SIMPLE_HEAD, show_edge=False)
                for row in block.rows:
                    grid.add_row(*map(safe, row))
                say()
                say(block.title, "bold")
                console.print(grid)
        for verdict in self.verdicts:
            say()
            say(f"{verdict.data}: {verdict.text}")
            for sentence in verdict.sentences:
                say(f"  {sentence}", "bold")
            for note in filter(None, (*verdict.notes, verdict.advice)):
                say(f"  {note}")
            for command in verdict.commands:
                say(f"    {command}")
        say()
        for note in self.notes:
            say(note)
        for warning in self.warnings:
            say(f"Warning: {warning}", "yellow")
        say()
        if self.contents and "verdict.png" in self.files:
            say(f"Answer: {self.folder / 'verdict.png'}")
        if "standings.tex" in self.files:
            say(f"League: {self.folder / 'standings.png'}")
            say(f"LaTeX:  {self.folder / 'standings.tex'}")
        if self.plot:
            say(f"Plot:   {self.plot}")
        say(f"Report: {self.page}")
