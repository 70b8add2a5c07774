"""When work may go to a fork of this process, which is spared seconds of imports."""

import os
import pickle
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1"
)
SURVIVES_A_FORK = "jemalloc_bg_thd"  # the thread of PyArrow's allocator, which pandas imports
A = TypeVar("A")
B = TypeVar("B")
_is_allowed = False


def allow() -> None:
    """For our own program to call before it imports NumPy. A user's script or notebook is never forked."""
    global _is_allowed
    os.environ.update(ONE_THREAD)
    _is_allowed = True


def is_safe() -> bool:
    """Whether it is allowed, on Linux, and no other thread runs, such as CUDA's or JAX's in a user's code."""
    with suppress(OSError):
        names = [(task / "comm").read_text().strip() for task in Path("/proc/self/task").iterdir()]
        return _is_allowed and len(names) - names.count(SURVIVES_A_FORK) == 1
    return False


def beside(here: Callable[[], A], there: Callable[[], B]) -> tuple[A, B]:
    """What both return. A fork calls the second meanwhile. If that fails, it is called again here."""
    reading, writing = os.pipe()
    if not (pid := os.fork()):
        try:
            os.close(reading)
            with open(writing, "wb") as pipe:
                pickle.dump(there(), pipe)
        finally:
            os._exit(0)
    os.close(writing)
    try:
        with open(reading, "rb") as pipe:
            first = here()
            with suppress(EOFError, pickle.UnpicklingError):
                return first, pickle.load(pipe)
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
    return first, there()
