"""What the last report printed, so that a command typed again need not draw the same figures again."""

import codecs
import hashlib
import io
import json
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout, suppress
from pathlib import Path

from gil_lightning.store.files import write_atomically

FILE = ".last_report.json"
PACKAGE = Path(__file__).parents[1]
REWRITTEN = ("asked.json", "rank_by.json", "tuning")  # by every command, so they count by their content
TERMINAL = ("TERM", "COLORTERM", "NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE")  # which rich reads


class _Captured(io.StringIO):
    """Collects text as it would have been formatted for standard output."""

    def __init__(self) -> None:
        super().__init__()
        self.real = sys.stdout

    def isatty(self) -> bool:
        return self.real.isatty()

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return self.real.encoding


def _stamps(folder: Path, skipped: tuple[str, ...]) -> Iterator[object]:
    """Values that change whenever a file under `folder` is written, added, removed or copied."""
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = sorted(name for name in folders if name not in skipped)
        for name in sorted(name for name in files if name not in skipped):
            with suppress(FileNotFoundError):
                found = os.stat(os.path.join(parent, name))
                yield parent, name, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _key(study: Path, asked: object) -> str:
    files = [*_stamps(study, (FILE, ".lock", "jobs", *REWRITTEN)), *_stamps(PACKAGE, ("__pycache__",))]
    paths = [path for name in REWRITTEN for path in (study / name, *sorted(study.glob(f"{name}/*")))]
    contents = [path.read_bytes() for path in paths if path.is_file()]
    encoding, width = codecs.lookup(sys.stdout.encoding or "utf-8").name, shutil.get_terminal_size().columns
    terminal = sys.stdout.isatty(), encoding, width, *map(os.getenv, TERMINAL)
    return hashlib.sha256(ascii((asked, os.getcwd(), files, contents, terminal)).encode()).hexdigest()


def report_once(study: Path, asked: object, report: Callable[[], None]) -> None:
    """Calls `report`, which writes files and prints. Call it with the study's lock held.

    If `asked`, the study's files and our own are as the last call left them, its text is printed instead.
    """
    with suppress(OSError, ValueError, KeyError, TypeError):
        return print(json.loads((study / FILE).read_bytes())[_key(study, asked)], end="")
    runs = list(_stamps(study / "runs", (".lock",)))
    with redirect_stdout(_Captured()) as printed:
        report()
    print(printed.getvalue(), end="")
    if runs == list(_stamps(study / "runs", (".lock",))):  # or another sweep has finished a run meanwhile
        write_atomically(study / FILE, json.dumps({_key(study, asked): printed.getvalue()}), durable=False)
