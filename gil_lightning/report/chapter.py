"""The interface that a report needs for each kind of run."""

from collections.abc import Iterator
from typing import Protocol

from gil_lightning.report.figure import Picture
from gil_lightning.report.panel import Panel
from gil_lightning.report.table import Table
from gil_lightning.report.verdict import Verdict
from gil_lightning.report.view import Stored, View
from gil_lightning.scores import Score
from gil_lightning.store import StoredRun


class Chapter(Protocol):
    """What a report says about the runs of one kind. Each kind's is a module."""

    def panels(self, runs: list[StoredRun], view: View, stored: Stored) -> list[Panel]:
        """The runs grouped by data, each group with its answer."""

    def scores(self, panel: Panel) -> list[Score]: ...

    def verdicts(self, panels: list[Panel], stored: Stored) -> list[Verdict]: ...

    def artifacts(self, panels: list[Panel]) -> Iterator[Picture | Table]:
        """The figures and tables, in the order of the page."""

    def terminal_tables(self, panels: list[Panel]) -> list[Table]: ...

    def plots(self, panel: Panel) -> list[str]:
        """The names of the figures that might show it best, the best first."""
