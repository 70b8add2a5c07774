"""Stopping on a signal. The handlers only set a flag, and the work checks it where it can be saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gil_lightning.utils.errors import Stopped

_received: list[int] = []
_deferring: list[tuple[int, ...]] = []  # the open `deferred` blocks


def received() -> int | None:
    """The first signal that is waiting to be acted on, or None."""
    return next(iter(_received), None)


def raise_if_received() -> None:
    """Raises Stopped if a signal is waiting."""
    if (number := received()) is not None:
        raise Stopped(number)


def request_stop(number: int, _frame: Any = None) -> None:
    """A signal handler: it sets the flag inside a `deferred` block, and raises Stopped outside one."""
    if not _deferring:
        raise Stopped(number)
    _received.append(number)


def reset() -> None:
    """In a forked process: leaves its parent's `deferred` blocks, and lets SIGTERM end it."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _deferring.clear()
    _received.clear()


@contextmanager
def deferred(*numbers: int) -> Iterator[None]:
    """Within it, these signals only set the flag. Off the main thread, which gets none, it does nothing."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    _deferring.append(numbers)
    before = {number: signal.signal(number, request_stop) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)  # None: set outside Python
        _deferring.pop()
        if not _deferring:
            _received.clear()
