"""Writing files so that a crash or a full disk leaves the old content whole."""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

Write = Callable[[Path, bytes], None]


def write_atomically(path: Path, content: bytes | str, durable: bool = True) -> None:
    """Replaces the file in one step. With `durable` it is on the disk by then, and survives a power cut."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with suppress(OSError):  # it is gone, or the folder is read-only
            partial.unlink()


class Writer:
    """Writes files durably and in order on a thread, so that the caller works on while the disk does."""

    def __init__(self) -> None:
        self._thread, self._pending = ThreadPoolExecutor(1), deque[Future[None]]()

    def write(self, path: Path, content: bytes) -> None:
        """Raises the error of an earlier write that has failed."""
        while self._pending and self._pending[0].done():
            self._pending.popleft().result()
        self._pending.append(self._thread.submit(write_atomically, path, content))

    def wait(self) -> None:
        """Returns once every file is on the disk, or raises why one is not."""
        while self._pending:
            self._pending.popleft().result()

    def close(self) -> None:
        self._thread.shutdown()
        self.wait()


def spreadsheet_text(value: Any) -> Any:
    """A CSV cell that no spreadsheet takes for a formula."""
    risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if risky else value
