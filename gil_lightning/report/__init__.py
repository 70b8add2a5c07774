"""Tables, figures and a page from a study's stored files. Never trains, and imports no torch."""

from gil_lightning.report.build import write_report
from gil_lightning.report.terminal import Report

__all__ = ["Report", "write_report"]
