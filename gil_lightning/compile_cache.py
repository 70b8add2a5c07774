"""Where Numba keeps what it compiled."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import numba
from platformdirs import user_cache_path


@cache
def _folder(sources: tuple[Path, ...]) -> Path:
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources))
    digest.update(f"{numba.__version__} {numba.config.CPU_NAME} {numba.config.CPU_FEATURES}".encode())
    folder = Path(numba.config.CACHE_DIR or user_cache_path("gil_lightning")) / digest.hexdigest()[:16]
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def cached_by_source(sources: tuple[Path, ...]) -> Iterator[bool]:
    """Points Numba at a folder named after `sources`, since it misses edits to a callee's file.

    Yields whether that folder can be written.
    """
    folder, before = _folder(sources), numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder)
    try:
        yield os.access(folder, os.W_OK)
    finally:
        numba.config.CACHE_DIR = before
