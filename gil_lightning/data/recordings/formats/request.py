"""What every reader of a format is given, and the errors that they share."""

import importlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from gil_lightning.data.recordings.files import check_size
from gil_lightning.data.recordings.settings import RecordingConfig
from gil_lightning.data.recordings.table import Remarks, shown
from gil_lightning.utils.errors import UserError, installing


@dataclass
class Request:
    config: RecordingConfig
    remarks: Remarks
    unpacked: int = 0  # bytes, of all files so far

    def unpack(self, size: int) -> None:
        """Counts bytes toward the size limit. Call it before anything compressed is read."""
        self.unpacked += size
        check_size(self.config.path, self.unpacked)


def library(name: str, extra: str, file: Path) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise UserError(
            f"Reading {file} needs {name.split('.')[0]}, which is not installed: "
            f"{installing(extra)}, or save the data as CSV."
        ) from None


@contextmanager
def parsing(file: Path, kind: str) -> Iterator[None]:
    """Turns any error that a library raises for a damaged file into a UserError."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and objects, which are not read
            yield
    except (UserError, PermissionError):
        raise
    except Exception as error:
        raise UserError(
            f"{file} is damaged or truncated, or is not {kind}: {shown(error, 120)}. "
            "If it was downloaded, fetch it again."
        ) from None
