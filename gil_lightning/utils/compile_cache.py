"""Where compiled code is kept, and which processor it is for."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core.codegen import get_host_cpu_features

NUMBA: Any = numba.config  # its settings appear at run time


def processor() -> tuple[str, str]:
    """The name and features to compile for: this machine's, or NUMBA_CPU_NAME and NUMBA_CPU_FEATURES."""
    features = get_host_cpu_features() if NUMBA.CPU_FEATURES is None else NUMBA.CPU_FEATURES
    return NUMBA.CPU_NAME or llvm.get_host_cpu_name(), features


def _users_cache() -> Path:
    from platformdirs import user_cache_path  # `make gpu-check` does without it

    return user_cache_path("gil_lightning")


def cache_folder(version: str) -> Path:
    """The cache of this version and processor, so that machines which share a home folder keep apart."""
    key = repr(
        (version, llvm.get_process_triple(), processor(), llvm.get_host_cpu_name(), get_host_cpu_features())
    )
    folder = Path(NUMBA.CACHE_DIR or _users_cache()) / hashlib.sha256(key.encode()).hexdigest()[:16]
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder


@cache
def _folder(sources: tuple[Path, ...]) -> Path:
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources))
    return cache_folder(f"{numba.__version__} {digest.hexdigest()}")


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
