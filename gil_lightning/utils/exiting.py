"""Ending our own program as its workers end: without unloading torch, which takes a third of a second."""

import atexit
import gc
import os
import sys
from contextlib import suppress

_is_quick = True
_status: int | None = None


def prepare() -> None:
    """Call it before any library is imported. Threads and the libraries' exit handlers then end first."""
    atexit.register(_leave_at_once)


def in_full() -> None:
    """Says that code runs here, such as a Hydra callback, that may leave a file for Python to close."""
    global _is_quick
    _is_quick = False


def leave(status: int) -> None:
    global _status
    _status = status
    gc.freeze()  # or Python would take a second to search the libraries' objects
    sys.exit(status)


def _leave_at_once() -> None:
    if _is_quick and _status is not None:
        with suppress(OSError):  # Python then reports it as usual
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(_status)
