"""One process at a time in a folder."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from gil_lightning.utils.errors import UserError


class Busy(Exception):
    """Another process holds the folder."""


@contextmanager
def locked(folder: Path, wait: bool = True) -> Iterator[None]:
    """Holds the folder's lock, or raises Busy without `wait`. The system frees it if the process dies."""
    lock = FileLock(folder / ".lock", timeout=-1 if wait else 0, fallback_to_soft=False)
    try:
        lock.acquire()
    except Timeout:
        raise Busy from None
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise
        raise UserError(
            f"{folder} is on a file system without locks (flock). Choose another with out=FOLDER."
        ) from None
    try:
        yield
    finally:
        lock.release()
