"""Where Numba keeps what it compiled."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from platformdirs import user_cache_path

NUMBA: Any = numba.config  # its settings appear at run time


@cache
def _folder(sources: tuple[Path, ...]) -> Path:
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources))
    digest.update(f"{numba.__version__} {NUMBA.CPU_NAME} {NUMBA.CPU_FEATURES}".encode())
    folder = Path(NUMBA.CACHE_DIR or user_cache_path("gil_lightning")) / digest.hexdigest()[:16]
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def cached_by_source(sources: tuple[Path, ...]) -> Iterator[bool]:
    """Points Numba at a folder named after `sources`, since it misses edits to a callee's file.

    Yields whether that folder can be written.
    """
    folder, before = _folder(sources), NUMBA.CACHE_DIR
    NUMBA.CACHE_DIR = str(folder)
    try:
        yield os.access(folder, os.W_OK)
    finally:
        NUMBA.CACHE_DIR = before
