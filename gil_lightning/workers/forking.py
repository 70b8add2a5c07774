"""When a worker may start as a fork of this process, which saves it seconds of imports."""

import os
from contextlib import suppress
from pathlib import Path

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1"
)
SURVIVES_A_FORK = "jemalloc_bg_thd"  # the thread of PyArrow's allocator, which pandas imports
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
