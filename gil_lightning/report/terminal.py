"""A written report, and what the terminal shows of it."""

from dataclasses import dataclass
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column
from rich.table import Table as RichTable

from gil_lightning.report import contents
from gil_lightning.report.grouping import Panel
from gil_lightning.report.ranking import MOST_WITH_INTERVALS, definition, league_table, score_table
from gil_lightning.report.regression import regression_table
from gil_lightning.report.words import printable


@dataclass(frozen=True)
class Report:
    folder: Path
    files: list[str]  # their names in the folder
    panels: list[Panel]  # what show() prints
    warnings: list[str]

    @property
    def page(self) -> Path:
        return self.folder / "index.html"

    @property
    def plot(self) -> Path:
        """The figure of the leading score against the number of examples, or of a drawing's paths."""
        first = self.panels[0]
        drawn = [f"paths_{first.slug}", "figure5"] if first.is_drawing else []
        names = (
            f"{name}.png" for name in (*drawn, first.score.name, f"regression_{first.score.name}", "dtw")
        )
        return self.folder / next(name for name in names if name in self.files)

    def show(self) -> None:
        console = Console(markup=False, highlight=False, emoji=False)
        if not console.is_terminal:
            console.width = 400  # a log keeps each row on one line

        def safe(text: str) -> str:
            return printable(text).encode(console.encoding, "replace").decode(console.encoding)

        def say(text: str = "", style: str = "") -> None:
            console.print(safe(text), style=style, soft_wrap=True)

        moving, regression = contents.by_kind(self.panels)
        tables = [score_table(panels, score) for score, panels in contents.by_score(moving).items()]
        counting = [panel for panel in moving if panel.counts_examples]
        if any(len(panel.lines) > MOST_WITH_INTERVALS for panel in counting):
            tables.append(league_table(counting))
        if regression:
            tables.append(regression_table(regression))
        for table in tables:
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
        say()
        for data, text in contents.answers(self.panels):
            say(f"{data}: {text}", "bold")
        for text in filter(None, (definition(self.panels), contents.census(self.panels))):
            say(text)
        for warning in self.warnings:
            say(f"Warning: {warning}", "yellow")
        say()
        say(f"Plot:   {self.plot}")
        say(f"Report: {self.page}")
