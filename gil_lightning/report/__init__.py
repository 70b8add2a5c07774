"""Tables, figures and a page from a study's stored files. Never trains, and imports no torch."""

from gil_lightning.report.build import read_answers, write_report
from gil_lightning.report.terminal import Report
from gil_lightning.report.view import View

__all__ = ["Report", "View", "read_answers", "write_report"]
