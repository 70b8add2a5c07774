"""Ending a process without unloading torch, which takes a third of a second, and losing nothing by it."""

import atexit
import gc
import io
import os
import sys
from contextlib import suppress
from typing import Any
from weakref import WeakSet

BUFFERED = {io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom}
_files: WeakSet[Any] = WeakSet()  # kept, since the collector lists no frozen object
_is_quick = True
_status: int | None = None


def prepare() -> None:
    """Call it before any library is imported. Threads and the libraries' exit handlers then end first."""
    atexit.register(_leave_at_once)


def in_full() -> None:
    """Says that a user's code runs here, which may leave a file for Python to close."""
    global _is_quick
    _is_quick = False


def flush() -> None:
    """Writes out what waits in open files. Call it before `gc.freeze`, a fork, or a possible kill."""
    sys.stdout.flush()
    _flush_files()


def _flush_files() -> None:
    if not _is_quick:
        _files.update(each for each in gc.get_objects() if type(each) in BUFFERED)
    for file in _files:
        with suppress(OSError, ValueError):  # it is closed
            file.flush()


def leave(status: int) -> None:
    global _status
    _status = status
    _flush_files()
    gc.freeze()  # or Python would take a second to search the libraries' objects
    sys.exit(status)


def _leave_at_once() -> None:
    if _is_quick and _status is not None:
        with suppress(OSError):  # Python then reports it as usual
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(_status)
